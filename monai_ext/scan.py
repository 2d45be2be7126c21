"""The values that everything else passes around: a `Scan` goes in and `Surfaces` come out.

Arrays are (B-scans, rows, A-scans) with the vitreous at the top. Rows count from 0 at the centre of the
first pixel. Lengths are micrometres. Missing is NaN in an array and None elsewhere, never 0.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np

from monai_ext.errors import InputError

Origin = Literal["read", "estimated", "given", "unknown"]
Eye = Literal["left", "right"]
Pattern = Literal["volume", "line", "radial", "circle", "series"]

_PLAUSIBLE_UM = {"axial": (0.5, 25.0), "lateral": (0.5, 150.0), "bscan": (0.5, 2000.0)}


@dataclass(frozen=True)
class Spacing:
    """Distances in micrometres between rows, A-scans and B-scans; None where unknown."""

    axial: float | None = None
    lateral: float | None = None
    bscan: float | None = None
    origin: Origin = "unknown"

    def __post_init__(self) -> None:
        for axis, (low, high) in _PLAUSIBLE_UM.items():
            value = getattr(self, axis)
            if value is not None and not low <= value <= high:
                hint = f"; if that is millimetres, give {value * 1000:g}" if low <= value * 1000 <= high else ""
                raise InputError(
                    f"{axis} spacing {value:g} is implausible: expected {low:g} to {high:g} micrometres{hint}"
                )


@dataclass(frozen=True, eq=False)
class Scan:
    """One acquisition of one eye.

    Attributes:
        image: (B-scans, rows, A-scans) as a viewer shows it: uint8, or float32 in [0, 1].
        pattern: how the B-scans lie. A `volume` is parallel B-scans in order; a `series` has no known layout.
        positions: (B-scans, 2, 2) first and last A-scan of each B-scan as (x, y) on the fundus image, where
            x grows to the viewer's right and y toward inferior; None if the file does not say.
        series: tells apart the scans of one file; empty if it holds one. Never patient data.
        affine: (4, 4) voxel-to-world matrix (RAS) of the file's own voxel grid, in its own unit, if it has one.
        file_axes: with `affine`, `image.transpose(file_axes)` is the array as the file stores it.
        file_order: (B-scans,) the file's index of each B-scan, where their coordinates changed the order.
    """

    image: np.ndarray
    spacing: Spacing = field(default_factory=Spacing)
    eye: Eye | None = None
    eye_origin: Origin = "unknown"
    pattern: Pattern = "series"
    positions: np.ndarray | None = None
    source: Path | None = None
    series: str = ""
    affine: np.ndarray | None = None
    file_axes: tuple[int, ...] = (2, 1, 0)
    file_order: np.ndarray | None = None


@dataclass(frozen=True, eq=False)
class Surfaces:
    """Boundaries on a scan's own grid: a method's result or a grader's labels.

    Attributes:
        boundaries: float32 (B-scans, boundaries, A-scans) rows, top down.
        names: one per boundary.
        sigma: float32 like `boundaries`, a standard deviation in rows; NaN where the method has none.
        reliable: bool (B-scans, A-scans).
        fluid: bool (B-scans, rows, A-scans), or None where fluid is not predicted or labelled.
    """

    boundaries: np.ndarray
    names: tuple[str, ...]
    sigma: np.ndarray
    reliable: np.ndarray
    fluid: np.ndarray | None = None

    @classmethod
    def from_labels(cls, boundaries: np.ndarray, names: tuple[str, ...], fluid: np.ndarray | None = None) -> "Surfaces":
        """Wrap reference boundaries, which have no sigma and count as reliable wherever one is drawn."""
        rows = np.ascontiguousarray(boundaries, dtype=np.float32)
        return cls(rows, tuple(names), np.full_like(rows, np.nan), np.any(np.isfinite(rows), axis=1), fluid)

    @property
    def has_sigma(self) -> bool:
        """Whether there is an uncertainty, and so whether `reliable` was checked."""
        return bool(np.isfinite(self.sigma).any())
