"""The values that everything else passes around: a `Scan` goes in and `Surfaces` come out.

Arrays are (B-scans, rows, A-scans) with the vitreous at the top. Rows count from 0 at the centre of the
first pixel. Lengths are micrometres. Missing is NaN in an array and None elsewhere, never 0.
"""

from dataclasses import dataclass, field, fields
from datetime import date
from pathlib import Path
from typing import Any, Literal

import numpy as np

from monai_ext.errors import InputError

Origin = Literal["read", "estimated", "given", "unknown"]
Eye = Literal["left", "right"]
Pattern = Literal["volume", "line", "radial", "circle", "series"]
Site = Literal["macula", "disc", "unknown"]
BscanOrder = Literal["inferior-first", "superior-first"]
AscanOrder = Literal["left-first", "right-first"]
Orientation = Literal["read", "given", "assumed", "unknown"]

ANY_FLUID = ("fluid",)
"""The `lesion_names` of a method or a grader that does not tell kinds of fluid apart."""

PLAUSIBLE_UM = {"axial": (0.5, 25.0), "lateral": (0.5, 150.0), "bscan": (0.5, 2000.0)}
"""The least and the greatest spacing on each axis."""

_DERIVED: Any = None  # The default of an attribute that is filled in from the others.
_SPECTRALIS_ROWS = 496
_SPECTRALIS_AXIAL_UM = (3.85, 3.91)


@dataclass(frozen=True)
class Spacing:
    """Distances in micrometres between rows, A-scans and B-scans; None where unknown."""

    axial: float | None = None
    lateral: float | None = None
    bscan: float | None = None
    origin: Origin = "unknown"

    def __post_init__(self) -> None:
        for axis, (low, high) in PLAUSIBLE_UM.items():
            value = getattr(self, axis)
            if value is not None and not low <= value <= high:
                hint = f"; if that is millimetres, give {value * 1000:g}" if low <= value * 1000 <= high else ""
                raise InputError(
                    f"{axis} spacing {value:g} is implausible: expected {low:g} to {high:g} micrometres{hint}"
                )


@dataclass(frozen=True, eq=False, kw_only=True)
class Placement:
    """How a scan lies in its file and in the eye, and what is in doubt about that.

    Attributes:
        affine: (4, 4) voxel-to-world matrix (RAS) of the file's own voxel grid, in its own unit, if it has one.
        file_axes: with `affine`, `image.transpose(file_axes)` has the axes as the file stores them.
        upside_down: with `affine`, whether the file has the rows in reverse.
        file_order: (B-scans,) the file's index of each B-scan, where reading changed the order.
        site: what the file's protocol says that the scan is centred on.
        bscan_order: which way the B-scans run, unless positions say so; None if not even they or a habit do.
        order_origin: where that comes from. See `Geometry.orientation`.
        ascan_order: without positions, at which side of the fundus image A-scan 0 lies; None if perhaps at neither.
        circle_start: where A-scan 0 of a circle lies, in degrees from temporal through superior; None if unknown.
        circle_turn: 1 if a circle's A-scans go on in that same sense, -1 if against it.
        refused_spacing: the file's (axial, lateral, B-scan) spacings that are implausible, until others are given.
        doubts: causes for review that reading found, such as missing B-scans; each is a short clause with no path.
    """

    affine: np.ndarray | None = None
    file_axes: tuple[int, ...] = (2, 1, 0)
    upside_down: bool = False
    file_order: np.ndarray | None = None
    site: Site = "unknown"
    bscan_order: BscanOrder | None = "inferior-first"
    order_origin: Origin = "unknown"
    ascan_order: AscanOrder | None = "left-first"
    circle_start: float | None = 0.0
    circle_turn: int = 1
    refused_spacing: tuple[float | None, ...] | None = None
    doubts: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Geometry(Placement):
    """All that measuring needs to know of a scan, without its pixels. `Scan` describes the attributes.

    Attributes:
        shape: (B-scans, rows, A-scans).
    """

    shape: tuple[int, int, int]
    spacing: Spacing = field(default_factory=Spacing)
    eye: Eye | None = None
    eye_origin: Origin = "unknown"
    pattern: Pattern = "series"
    positions: np.ndarray | None = None

    @property
    def orientation(self) -> Orientation:
        """How it is known which way is superior.

        Where nothing says so, a scan that is sampled like a Spectralis is taken to run as Heidelberg's exports do.
        Vendors differ, so any other scan's orientation is unknown.
        """
        if self.bscan_order is None:
            return "unknown"
        if self.order_origin == "given":
            return "given"
        if self.order_origin == "read" or self.positions is not None:
            return "read"
        low, high = _SPECTRALIS_AXIAL_UM
        axial = self.spacing.axial
        like_spectralis = self.shape[1] == _SPECTRALIS_ROWS if axial is None else low <= axial <= high
        return "assumed" if self.order_origin == "estimated" or like_spectralis else "unknown"


@dataclass(frozen=True, eq=False)
class Scan(Placement):
    """One acquisition of one eye.

    Attributes:
        image: (B-scans, rows, A-scans) as a viewer shows it: uint8, or float32 in [0, 1].
        pattern: how the B-scans lie. A `volume` is parallel B-scans in order; a `series` has no known layout.
        positions: (B-scans, 2, 2) first and last A-scan of each B-scan as (x, y) on the fundus image, where
            x grows to the viewer's right and y toward inferior; None if the file does not say.
        series: tells apart the scans of one input; empty if it holds one. Never patient data.
        device: the scanner's maker and model, as far as the file says.
        acquired, series_number: the file's own. They are for the tables, never for a scan's report.
        frames: for DICOM, the file and the frame, counted from 0, of each B-scan.
    """

    image: np.ndarray
    spacing: Spacing = field(default_factory=Spacing)
    eye: Eye | None = None
    eye_origin: Origin = "unknown"
    pattern: Pattern = "series"
    positions: np.ndarray | None = None
    source: Path | None = None
    series: str = ""
    device: str | None = None
    acquired: date | None = None
    series_number: int | None = None
    frames: tuple[tuple[Path, int], ...] = ()

    @property
    def geometry(self) -> Geometry:
        """The scan without its pixels, its path and its date."""
        shared = {part.name: getattr(self, part.name) for part in fields(Geometry) if part.name != "shape"}
        return Geometry(self.image.shape, **shared)


@dataclass(frozen=True, eq=False)
class Surfaces:
    """Boundaries on a scan's own grid: a method's result or a grader's labels.

    Attributes:
        boundaries: float32 (B-scans, boundaries, A-scans) rows, top down.
        names: one per boundary.
        sigma: float32 like `boundaries`, a standard deviation in rows; NaN where the method has none.
        reliable: bool (B-scans, A-scans), where all boundaries are.
        fluid: bool (B-scans, rows, A-scans), fluid of any kind; None where fluid is not predicted or labelled.
        boundary_reliable: bool like `boundaries`; by default `reliable` for each. Where the two disagree, doubt wins.
        no_layers: bool (B-scans, A-scans), with nothing to see, as in a blink, the disc or a hole; never reliable.
        lesions: uint8 like `fluid`, 0 or 1 + an index into `lesion_names`; by default `fluid` as one kind.
    """

    boundaries: np.ndarray
    names: tuple[str, ...]
    sigma: np.ndarray
    reliable: np.ndarray
    fluid: np.ndarray | None = None
    boundary_reliable: np.ndarray = _DERIVED
    no_layers: np.ndarray = _DERIVED
    lesions: np.ndarray | None = None
    lesion_names: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        no_layers = np.zeros_like(self.reliable) if self.no_layers is None else self.no_layers
        each = np.ones(self.boundaries.shape, bool) if self.boundary_reliable is None else self.boundary_reliable
        unexplained = ~self.reliable & each.all(axis=1)
        each = each & ~(unexplained | no_layers)[:, None]
        derived = {"no_layers": no_layers, "boundary_reliable": each, "reliable": each.all(axis=1)}
        if self.fluid is None:
            derived.update(lesions=None, lesion_names=())
        elif self.lesions is None or self.lesion_names == ANY_FLUID:
            derived.update(lesions=np.asarray(self.fluid, bool).view(np.uint8), lesion_names=ANY_FLUID)
        for name, value in derived.items():
            object.__setattr__(self, name, value)

    @classmethod
    def from_labels(cls, boundaries: np.ndarray, names: tuple[str, ...], fluid: np.ndarray | None = None) -> Surfaces:
        """Wrap reference boundaries, which have no sigma and count as reliable wherever one is drawn."""
        rows = np.ascontiguousarray(boundaries, dtype=np.float32)
        return cls(rows, tuple(names), np.full_like(rows, np.nan), np.any(np.isfinite(rows), axis=1), fluid)

    @property
    def has_sigma(self) -> bool:
        """Whether there is an uncertainty, and so whether `reliable` was checked."""
        return bool(np.isfinite(self.sigma).any())
