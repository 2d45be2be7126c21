"""Keeps what libraries say about a file away from the user: their messages quote headers, and so patients."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from monai_ext.errors import InputError

_LOGGERS = ("eyepy", "highdicom", "nibabel.global", "PIL", "pydicom", "pylibjpeg", "tifffile")


@contextmanager
def guard(path: Path) -> Iterator[None]:
    """Silence the libraries, and turn any error into an `InputError` that names `path` and quotes none of it."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        for logger in map(logging.getLogger, _LOGGERS):
            stack.callback(logger.setLevel, logger.level)
            logger.setLevel(logging.CRITICAL + 1)
        try:
            yield
        except Exception as error:
            raise InputError(f"{path.name or path}: {_reason(error)}") from None


def _reason(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, ImportError):
        if (error.name or "").startswith("oct_converter"):
            return "this format needs oct-converter; run: pip install oct-converter"
        return f"a library for this format does not load ({error}); repair the installation"
    if isinstance(error, MemoryError):
        return "there is not enough memory to read it; close other programs or split the scan"
    if isinstance(error, FileNotFoundError):
        return "no such file or folder; check the path"
    if isinstance(error, PermissionError):
        return "permission denied; make it readable"
    return f"the file is damaged or not what its suffix says ({type(error).__name__}); copy or export it again"
