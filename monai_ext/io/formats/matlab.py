"""The MATLAB layouts of the public data sets: Duke DME, Duke AMD and JHU's labels. Their indices are 1-based."""

from pathlib import Path

import numpy as np

from monai_ext.anatomy import BOUNDARIES, DUKE_BOUNDARIES
from monai_ext.errors import InputError
from monai_ext.io.format import MAX_SIDE, Format, Series, check_size, single
from monai_ext.io.formats.heidelberg_vol import scan_order
from monai_ext.scan import Surfaces

# The variable that marks a data set: B-scans in a whole volume, and the published spacing in micrometres.
_PUBLISHED = {"manualLayers1": (61, 3.87, 11.3, 123.0), "layerMaps": (100, 3.24, 6.7, 67.0)}
_AMD_BOUNDARIES = ("ILM", "OS-RPE", "BM")
_JHU_SLOTS, _JHU_UNUSED = 11, [2, 10]
_SAMPLES_PER_KNOT = 100


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    from scipy.io import whosmat

    try:
        return {name: shape for name, shape, _ in whosmat(path)}
    except NotImplementedError:
        raise InputError("is a MATLAB 7.3 file; save it again with the option -v7") from None


def _load(path: Path, *names: str) -> dict[str, np.ndarray]:
    """Those of the named variables that the file has, each with at least three axes."""
    from scipy.io import loadmat

    shapes = _shapes(path)
    present = [name for name in names if name in shapes]
    for name in present:
        check_size(*shapes[name])
    data = loadmat(path, variable_names=present)
    return {name: np.atleast_3d(data[name]) for name in present}


def _read(path: Path) -> Series:
    shapes = _shapes(path)
    if "images" not in shapes:
        raise InputError("holds no variable named images; give a Duke scan, or save the array as .npy")
    pixels = _load(path, "images")["images"].transpose(2, 0, 1)
    for marker, (count, axial, lateral, bscan) in _PUBLISHED.items():
        if marker in shapes:
            # A selection of the B-scans need not be evenly spaced.
            return Series(
                pixels, axial, lateral, bscan, "estimated", pattern="volume" if len(pixels) == count else "series"
            )
    return Series(pixels)


def _rows(one_based: np.ndarray) -> np.ndarray:
    return np.where(one_based > 0, one_based - 1.0, np.nan)


def _read_labels(path: Path, ascans: int | None) -> list[Surfaces]:
    duke = [f"manual{kind}{grader}" for kind in ("Layers", "Fluid") for grader in "12"]
    data = _load(path, *duke, "layerMaps", "control_pts", "bd_pts")
    if "manualLayers1" in data:
        return [_duke_grader(data, grader) for grader in "12" if f"manualLayers{grader}" in data]
    if "layerMaps" in data:
        return [Surfaces.from_labels(_rows(data["layerMaps"].transpose(0, 2, 1)), _AMD_BOUNDARIES)]
    if "control_pts" in data or "bd_pts" in data:
        return [_jhu(path, data, ascans)]
    raise InputError("holds no labels: expected manualLayers1, layerMaps, control_pts or bd_pts")


def _duke_grader(data: dict[str, np.ndarray], grader: str) -> Surfaces:
    fluid = data.get(f"manualFluid{grader}")
    return Surfaces.from_labels(
        _rows(data[f"manualLayers{grader}"].transpose(2, 0, 1)),
        DUKE_BOUNDARIES,
        None if fluid is None else np.ascontiguousarray(fluid.transpose(2, 0, 1) > 0),
    )


def _jhu(path: Path, data: dict[str, np.ndarray], ascans: int | None) -> Surfaces:
    # The labels follow the .vol file, which the download keeps in a folder named vol.
    places = (path.with_suffix(".vol"), path.resolve().parent.parent / "vol" / f"{path.stem}.vol")
    order, width = next((scan_order(place) for place in places if place.is_file()), (None, None))
    if "control_pts" in data:
        cells = data["control_pts"][..., 0]
        last_knot = max((points[:, 0].max() for points in cells.flat if points.size), default=1)
        width = ascans or width or min(round(last_knot), MAX_SIDE)
        rows = np.array([[_spline(points, width) for points in bscan] for bscan in cells])
    else:
        rows = _rows(data["bd_pts"].transpose(1, 2, 0))
    if rows.shape[1] in (_JHU_SLOTS - 1, _JHU_SLOTS):  # MATLAB drops a last slot that was never filled
        rows = rows[:, [slot for slot in range(_JHU_SLOTS) if slot not in _JHU_UNUSED]]
    if rows.shape[1] != len(BOUNDARIES):
        raise InputError(f"holds {rows.shape[1]} boundaries; expected JHU's {len(BOUNDARIES)} in {_JHU_SLOTS} slots")
    if order is not None:
        if len(order) != len(rows):
            raise InputError(f"labels {len(rows)} B-scans, but the .vol of that name has {len(order)}; check the pair")
        rows = rows[order]
    return Surfaces.from_labels(np.where(np.isnan(rows), np.nan, np.fmax.accumulate(rows, axis=1)), BOUNDARIES)


def _spline(points: np.ndarray, width: int) -> np.ndarray:
    """(width,) rows through 1-based (x, y) points, as JHU's tool draws them: a spline over the knot index."""
    from scipy.interpolate import CubicSpline

    if points.size < 4:
        return np.full(width, np.nan)
    knots = points[np.argsort(points[:, 0], kind="stable")] - 1.0
    steps = np.linspace(0, len(knots) - 1, _SAMPLES_PER_KNOT * (len(knots) - 1) + 1)
    x, y = CubicSpline(np.arange(len(knots)), knots, bc_type="natural")(steps).T
    return np.interp(np.arange(width), np.maximum.accumulate(x), y)


FORMAT = Format((".mat",), single(_read), _read_labels, is_scan=lambda path: "images" in _shapes(path))
