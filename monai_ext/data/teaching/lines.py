"""One smooth line for each boundary, from what the views agree on and what lesion outlines imply."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.linalg import solveh_banded

from monai_ext.data.teaching.cavities import way_round
from monai_ext.data.teaching.views import Views

AGREED_ROWS = 1.5
"""Views agree where they lie this close to their median on average."""

SURE_SIGMA = 5.0
"""Rows; agreement means little where the teacher's own sigma is larger."""

DOUBT_RANGE = (0.7, 7.0)
"""Rows. Without the floor, sigma would be learnt from a model's agreement with itself."""

_DOUBT_PER_SIGMA = 0.55
_BRIDGED_DOUBT, _DOUBT_PER_ASCAN = 1.5, 0.015
_LEAST_AGREED = 16  # A-scans
_OUTLINE_WEIGHT = 3.0
_LEAST_LESION_ROWS = 5

# In A-scans: how far each fit smooths, and how far from an agreed position it is still used.
_LINE_STIFFNESS, _LINE_REACH = 1.5, 60
_MEMBRANE_STIFFNESS, _MEMBRANE_REACH = 7.0, 180
_WALL_STIFFNESS, _WALL_TOLERANCE_ROWS = 30.0, 5.0
_END_REACH = 12
_BEND_ASCANS, _CAVITY_DOUBT = 5, 2.5

# A teacher's BM errs upward under a raised RPE, so it counts less there and wherever it lies above the fit.
_RAISED_ROWS, _CLIMB_ROWS, _SUSPECT_WEIGHT = 3.0, 0.5, 0.1
_PLAIN_DOUBT = 1.2  # Rows. A BM that shows this clearly is believed whatever its shape: the macula may be a dome.


class Limit(NamedTuple):
    """A boundary that runs above or below a lesion, usually `gap` rows away; `tight` if it always hugs it."""

    boundary: str
    above: bool
    gap: float
    tight: bool = False


_LIMITS = {
    "IRF": [Limit("IS-OS", above=False, gap=5)],
    "SRF": [Limit("IS-OS", above=True, gap=7), Limit("OS-RPE", above=False, gap=1)],
    "subretinal_matter": [Limit("IS-OS", above=True, gap=1), Limit("BM", above=False, gap=0)],
    "rpe_elevation": [Limit("OS-RPE", above=True, gap=1), Limit("BM", above=False, gap=0.5, tight=True)],
}


def fit_lines(
    views: Views, names: Sequence[str], lesions: Mapping[str, np.ndarray], cysts: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Ordered rows and their doubt, both (K, A-scans); rows are NaN where too little is agreed on.

    Args:
        lesions: drawn bool (rows, A-scans) masks by kind.
        cysts: a mask like those, drawn or found, that the inner boundaries must not cross.
    """
    rows = np.median(views.rows, axis=0).astype(float)
    spread = np.abs(views.rows - rows).mean(axis=0)
    sigma = np.median(views.sigma, axis=0)
    agreed = (spread < AGREED_ROWS) & (sigma < SURE_SIGMA) & ~views.no_layers.any(axis=0)
    weight = np.where(agreed, 1 / (1 + spread**2), 0)
    doubt = np.hypot(_DOUBT_PER_SIGMA * sigma, spread)
    for kind, mask in lesions.items():
        for limit in _LIMITS[kind]:
            if limit.boundary in names:
                index = names.index(limit.boundary)
                _obey(limit, mask, rows[index], weight[index], doubt[index])

    inner = range(1, names.index("IS-OS")) if "IS-OS" in names else range(0)
    if inner and cysts is not None:
        detours = way_round(cysts, dict(zip(names, rows, strict=True)))
        for index in inner:
            _take_detour(detours[names[index]], rows[index], weight[index], doubt[index])

    lines = np.full_like(rows, np.nan)
    for index, name in enumerate(names):
        if name == "BM":
            rpe = rows[names.index("OS-RPE")] if "OS-RPE" in names else rows[index]
            lines[index], doubt[index] = _membrane(rows[index], rpe, weight[index], doubt[index])
        elif index not in inner:
            lines[index] = _line(rows[index], weight[index])
    for index in inner:
        # As a share of the depth, so that a bridged stretch follows the retina's shape.
        top, depth = lines[0], np.maximum(lines[inner.stop] - lines[0], 1)
        share = (rows[index] - top) / depth
        lines[index] = top + depth * _line(share, weight[index] * np.isfinite(share)).clip(0, 1)
    ordered = np.where(np.isnan(lines), np.nan, np.fmax.accumulate(lines, axis=0))
    return ordered, np.nan_to_num(doubt).clip(*DOUBT_RANGE)


def _obey(limit: Limit, mask: np.ndarray, rows: np.ndarray, weight: np.ndarray, doubt: np.ndarray) -> None:
    """Move one boundary's (A-scans,) `rows` out of a drawn lesion, in place, and give those positions weight."""
    height = mask.sum(axis=0)
    # An outline is rounded at its ends, where it parts from the boundaries.
    solid = ndimage.binary_erosion(height >= _LEAST_LESION_ROWS, iterations=2)
    if limit.above:
        edge = mask.argmax(axis=0) - 0.5
        inside, expected = rows > edge + _LEAST_LESION_ROWS, edge - limit.gap
    else:
        edge = len(mask) - 0.5 - mask[::-1].argmax(axis=0)
        inside, expected = rows < edge - _LEAST_LESION_ROWS, edge + limit.gap
    moved = solid & (inside | limit.tight)
    rows[moved] = expected[moved]
    weight[moved] = _OUTLINE_WEIGHT if limit.tight else 1
    doubt[moved] = 1 if limit.tight else _BRIDGED_DOUBT + 0.3 * limit.gap


def _take_detour(detour: np.ndarray, rows: np.ndarray, weight: np.ndarray, doubt: np.ndarray) -> None:
    """Move (A-scans,) `rows` to `detour` where that is finite, in place, and leave room for the bends."""
    moved = np.isfinite(detour)
    weight[ndimage.binary_dilation(moved, iterations=_BEND_ASCANS)] = 0
    rows[moved], weight[moved], doubt[moved] = detour[moved], _SUSPECT_WEIGHT, _CAVITY_DOUBT


def _line(values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Follow the agreed positions closely, and join them straight across the gaps."""
    agreed = np.flatnonzero(weight)
    if len(agreed) < _LEAST_AGREED:
        return np.full(len(values), np.nan)
    joined = np.interp(np.arange(len(values)), agreed, values[agreed])
    # Within a gap the views' median is a better guide than a chord, once its jumps are smoothed away.
    guide = ndimage.median_filter(np.where(np.isfinite(values) & (weight == 0), values, joined), 31, mode="nearest")
    line = smooth(np.where(weight > 0, values, guide), np.maximum(weight, 0.002), _LINE_STIFFNESS)
    return np.where(_within_reach(weight, _LINE_REACH), line, np.nan)


def _membrane(
    rows: np.ndarray, rpe: np.ndarray, weight: np.ndarray, doubt: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """BM and its doubt. It bends only slowly, so stretches that climb off the eye's wall are dropped and bridged."""
    if np.count_nonzero(weight) < _LEAST_AGREED:
        return np.full(len(rows), np.nan), doubt
    drawn = weight >= _OUTLINE_WEIGHT
    thickness = np.nan_to_num(rows - rpe)
    raised = ndimage.maximum_filter1d(thickness, 5) > np.percentile(thickness[weight > 0], 25) + _RAISED_ROWS
    believed = drawn | (~raised & (doubt < _PLAIN_DOUBT))
    weight = weight * np.where(raised & ~drawn, _SUSPECT_WEIGHT, 1)
    bowl = _bowl(rows, weight)
    rows, kept = rows - bowl, weight
    for _ in range(8):
        climb = smooth(rows, kept, _WALL_STIFFNESS) - rows
        kept = weight * (believed | (climb < _WALL_TOLERANCE_ROWS))
    line = smooth(rows, kept, _MEMBRANE_STIFFNESS)
    for _ in range(4):
        climbs = ~believed & (line - rows > _CLIMB_ROWS)
        line = smooth(rows, kept * np.where(climbs, _SUSPECT_WEIGHT, 1), _MEMBRANE_STIFFNESS)
    # A cubic bridge would carry a slip at either end of a wide gap far into it.
    gap = ndimage.distance_transform_edt(kept == 0)
    wall = smooth(rows, kept, _WALL_STIFFNESS)
    line = bowl + smooth(np.where(kept > 0, line, wall), np.where(kept > 0, 1, 0.02), _MEMBRANE_STIFFNESS / 2)
    doubt = np.where(kept > 0, doubt, _BRIDGED_DOUBT + _DOUBT_PER_ASCAN * gap)
    return np.where(_within_reach(kept, _MEMBRANE_REACH), line, np.nan), doubt


def _bowl(rows: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The eye's own curve as a parabola. A stiff spline would take the sides of a myopic eye for climbs."""
    x, known = np.linspace(-1, 1, len(rows)), weight > 0
    curvature = np.polyfit(x[known], rows[known], 2, w=np.sqrt(weight[known]))[0]
    return min(curvature, 0) * x**2


def _within_reach(weight: np.ndarray, reach: int) -> np.ndarray:
    """Where a fit rests on positions with weight: near one, and hardly beyond the first and the last."""
    known = weight > 0
    enclosed = np.logical_or.accumulate(known) & np.logical_or.accumulate(known[::-1])[::-1]
    return ndimage.distance_transform_edt(~known) <= np.where(enclosed, reach, _END_REACH)


def smooth(values: np.ndarray, weight: np.ndarray, stiffness: float) -> np.ndarray:
    """A discrete smoothing spline (Whittaker's) that averages over about `stiffness` positions of weight 1."""
    ones = np.ones(len(values) - 2)
    bands = np.zeros((3, len(values)))
    bands[0], bands[1, :-1], bands[2, :-2] = np.convolve(ones, [1, 4, 1]), np.convolve(ones, [-2, -2]), ones
    bands *= stiffness**4
    bands[0] += weight + 1e-9
    return solveh_banded(bands, np.where(weight > 0, weight * values, 0), lower=True)
