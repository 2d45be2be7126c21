"""One module per file format. A new module with a `FORMAT` needs no registration."""

import importlib
import pkgutil
from functools import cache
from pathlib import Path

from monai_ext.io.format import Format


@cache
def all_formats() -> dict[str, Format]:
    """Each known suffix and its format."""
    names = [module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_")]
    formats = [importlib.import_module(f"{__name__}.{name}").FORMAT for name in names]
    return {suffix: found for found in formats for suffix in found.suffixes}


def known_suffix(path: Path) -> str:
    """The suffix by which a format knows `path`, in lower case; empty if none does."""
    return next((suffix for suffix in all_formats() if path.name.lower().endswith(suffix)), "")


def format_of(path: Path) -> Format | None:
    """The format of a file, by its suffix or else by its first bytes."""
    if suffix := known_suffix(path):
        return all_formats()[suffix]
    try:
        return next((found for found in all_formats().values() if found.has_signature(path)), None)
    except OSError:
        return None
