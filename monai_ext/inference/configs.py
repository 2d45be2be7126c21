"""A bundle's configs as plain data: reading one and looking through it, without running any of it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from monai_ext.errors import InputError


def read_config(path: Path) -> dict[str, Any]:
    """A JSON file of a bundle's `configs` folder."""
    try:
        config = json.loads(path.read_bytes())
    except FileNotFoundError, ValueError, RecursionError:
        config = None
    if not isinstance(config, dict):
        raise InputError(f"{path}: missing, or not a JSON object; restore it from the bundle or the training run")
    return config


def texts(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Every string in a config, or a part of one, with the key that it stands under."""
    if isinstance(value, str):
        yield key, value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from texts(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from texts(item, key)


def references(value: Any) -> set[str]:
    """The ids that a config, or a part of one, refers to, such as `network_def` or `train::dataset`."""
    linked = (text.replace("#", "::") for _, text in texts(value) if text.startswith(("@", "$")))
    return {name for text in linked for name in re.findall(r"@(\w+(?:::\w+)?)", text)}
