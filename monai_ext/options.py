"""Options as users type them, on the command line, in a config or in Python."""

import math
import re
from typing import Any

from monai_ext.errors import InputError
from monai_ext.scan import BscanOrder, Eye, Spacing

EYES: dict[str, Eye] = {
    **dict.fromkeys(("left", "l", "os", "le", "lefteye"), "left"),
    **dict.fromkeys(("right", "r", "od", "re", "righteye"), "right"),
}
_ORDERS: dict[str, BscanOrder] = {"inferiorfirst": "inferior-first", "superiorfirst": "superior-first"}


def _letters(value: Any) -> str:
    return re.sub(r"[\s._-]", "", str(value).lower())


def _numbers(value: Any, counts: range, expected: str) -> list[Any]:
    parts: Any = re.split(r"\s*,\s*", value.strip()) if isinstance(value, str) else value
    try:
        numbers = [None if part is None else float(part) for part in (parts if hasattr(parts, "__len__") else [parts])]
    except TypeError, ValueError:
        numbers = []
    if len(numbers) not in counts or not all(number is None or math.isfinite(number) for number in numbers):
        raise InputError(f"cannot read {value!r}: expected {expected}")
    return numbers


def parse_spacing(value: Any) -> Spacing | None:
    """A `Spacing` from one to three micrometre values: axial, lateral, between B-scans."""
    if value is None or isinstance(value, Spacing):
        return value
    numbers = _numbers(value, range(1, 4), "a spacing AXIAL[,LATERAL[,BSCAN]] in micrometres, such as 3.87,11.3,120")
    if isinstance(value, str) and re.fullmatch(r"[1-9],[1-9]\d", value.strip()) and numbers[1] > 40:
        raise InputError(
            f"spacing {value} may be one number with a decimal comma; write {value.replace(',', '.')} or {value}.0"
        )
    axial, lateral, bscan = (*numbers, None, None)[:3]
    return Spacing(axial, lateral, bscan, "given")


def parse_eye(value: Any) -> Eye | None:
    """`left` or `right`, also from OS, OD, L and R."""
    if value is not None and _letters(value) not in EYES:
        raise InputError(f"unknown eye {value!r}: give left or right")
    return None if value is None else EYES[_letters(value)]


def parse_bscan_order(value: Any) -> BscanOrder | None:
    """Which way a volume's B-scans run, for files that do not say."""
    if value is not None and _letters(value) not in _ORDERS:
        raise InputError(f"unknown B-scan order {value!r}: give inferior-first or superior-first")
    return None if value is None else _ORDERS[_letters(value)]


def parse_fovea(value: Any) -> tuple[float, float] | None:
    """The fovea's B-scan and A-scan, counted from 0."""
    if value is None:
        return None
    bscan, ascan = _numbers(value, range(2, 3), "the fovea as BSCAN,ASCAN counted from 0, such as 24,256")
    return bscan, ascan
