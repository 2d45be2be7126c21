"""What Heidelberg's three formats share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date, timedelta

import numpy as np

from monai_ext.io.display import INVALID
from monai_ext.io.format import Lines
from monai_ext.io.formats._facts import scan_date

DEVICE = "Heidelberg Spectralis"
NO_BSCANS = "this series holds only fundus or localizer images, not B-scans"

# Heidelberg names an inner boundary after the layer above it. Its binary files give each a number.
_BOUNDARIES = {
    ("ILM", 0): "ILM",
    ("RNFL", 2): "RNFL-GCL",
    ("IPL", 4): "IPL-INL",
    ("INL", 5): "INL-OPL",
    ("OPL", 6): "OPL-ONL",
    ("ELM", 8): "ELM",
    ("PR1", 14): "IS-OS",
    ("RPE", 16): "OS-RPE",
    ("BM", 1): "BM",
}
_TICKS_PER_DAY = 86400 * 10**7


def standard_lines(bscans: Sequence[Mapping[str, np.ndarray] | Mapping[int, np.ndarray]], width: int) -> Lines:
    """Gather each B-scan's (A-scans,) lines, which go by Heidelberg's names or numbers."""
    lines = {}
    for keys, name in _BOUNDARIES.items():
        rows = np.full((len(bscans), width), np.nan)
        for row, stored in zip(rows, bscans, strict=True):
            for key, values in stored.items():
                if key in keys and len(values) == width:
                    row[:] = values
        lines[name] = np.where((rows > 0) & (rows < INVALID), rows, np.nan)
    return lines


def windows_date(ticks: int) -> date | None:
    """The date of a time counted in 100 ns from 1601."""
    day = date(1601, 1, 1) + timedelta(min(ticks // _TICKS_PER_DAY, 10**6))
    return scan_date(day.year, day.month, day.day)


def split_circles[T](name: str, bscans: Sequence[T], is_circle: Callable[[T], bool]) -> Iterator[tuple[str, list[T]]]:
    """Part an optic disc series into its lines and each of its circles, which have spacings of their own."""
    circles = [bscan for bscan in bscans if is_circle(bscan)]
    if len(circles) < len(bscans) or not bscans:
        yield name, [bscan for bscan in bscans if not is_circle(bscan)]
    for number, circle in enumerate(circles, 1):
        yield (name if len(bscans) == 1 else f"{name}-circle{number}"), [circle]
