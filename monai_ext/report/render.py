"""Filling in the HTML templates."""

import math
import os
from functools import cache
from typing import Any

import jinja2

from monai_ext import __version__
from monai_ext.io import atomic_write


def number(value: Any) -> float | None:
    """A table cell as a number, whether it is one or was read back as text; None if it is empty."""
    return None if value is None or value == "" or math.isnan(float(value)) else float(value)


def _formatted(value: Any, spec: str) -> str:
    figure = number(value)
    return "\N{EN DASH}" if figure is None else format(figure, spec)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("monai_ext.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["figure"] = _formatted
    environment.globals["version"] = __version__
    return environment


def write_page(path: str | os.PathLike[str], template: str, **values: Any) -> None:
    """Render `template` to `path`, atomically. Every value is escaped."""
    # A file name that is not valid UTF-8 must not lose the page.
    with atomic_write(path) as temporary, temporary.open("w", encoding="utf-8", errors="replace") as file:
        file.writelines(_environment().get_template(template).generate(values))
