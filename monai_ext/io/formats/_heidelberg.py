"""What Heidelberg's three formats share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.display import INVALID
from monai_ext.io.layout import find_layout
from monai_ext.scan import Surfaces

T = TypeVar("T")

# Heidelberg names an inner boundary after the layer above it.
_BOUNDARIES = {
    "ILM": "ILM",
    "RNFL": "RNFL-GCL",
    "IPL": "IPL-INL",
    "INL": "INL-OPL",
    "OPL": "OPL-ONL",
    "ELM": "ELM",
    "PR1": "IS-OS",
    "RPE": "OS-RPE",
    "BM": "BM",
}


def stored_labels(lines: Sequence[Mapping[str, np.ndarray]], positions: np.ndarray | None, width: int) -> Surfaces:
    """Gather each B-scan's (A-scans,) lines, by Heidelberg's names, into the standard boundaries in scan order."""
    missing = np.full(width, np.nan)
    rows = np.array([[bscan.get(name, missing) for name in _BOUNDARIES] for bscan in lines])
    rows[(rows <= 0) | (rows > INVALID)] = np.nan
    drawn = np.isfinite(rows).any(axis=(0, 2))
    if not drawn.any():
        raise InputError("holds no layer boundaries; segment the scan in Heyex and export it again")
    if layout := find_layout(positions, len(rows)):
        rows = rows[layout.order]
    names = tuple(name for name, keep in zip(_BOUNDARIES.values(), drawn, strict=True) if keep)
    return Surfaces.from_labels(rows[:, drawn], names)


def split_circles(name: str, bscans: Sequence[T], is_circle: Callable[[T], bool]) -> Iterator[tuple[str, list[T]]]:
    """Part an optic disc series into its lines and each of its circles, which have spacings of their own."""
    circles = [bscan for bscan in bscans if is_circle(bscan)]
    if len(circles) < len(bscans) or not bscans:
        yield name, [bscan for bscan in bscans if not is_circle(bscan)]
    for number, circle in enumerate(circles, 1):
        yield (name if len(bscans) == 1 else f"{name}-circle{number}"), [circle]
