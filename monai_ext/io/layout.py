"""How B-scans lie on the fundus, worked out from the coordinates of their ends."""

from dataclasses import dataclass

import numpy as np

from monai_ext.scan import Pattern

_PARALLEL = 0.02  # sine of the angle; a raster's lines differ by rounding only


@dataclass(frozen=True, eq=False)
class Layout:
    """The pattern of a series, the file index of each B-scan in scan order, and a volume's usual step."""

    pattern: Pattern
    order: np.ndarray
    step: float | None = None


def find_layout(positions: np.ndarray | None, count: int) -> Layout | None:
    """Classify `count` B-scans by their (B-scans, 2, 2) ends; None if those are absent or placeholders.

    A volume is ordered from inferior to superior, or from left to right if its B-scans are vertical.
    Other patterns keep the file's order.
    """
    if positions is None or not np.isfinite(positions).all():
        return None
    lengths = _lengths(positions)
    if not lengths.all() or (count > 1 and (positions == positions[0]).all()):
        return None
    as_stored = np.arange(count)
    if count == 1:
        return Layout("line", as_stored)
    across = _across(positions)
    centres = positions.mean(axis=1)
    if np.abs((positions[:, 1] - positions[:, 0]) @ across / lengths).max() > _PARALLEL:
        concentric = np.ptp(centres, axis=0).max() < 0.05 * lengths[0]
        return Layout("radial" if concentric else "series", as_stored)
    order = np.argsort(centres @ across, kind="stable")
    steps = np.diff(centres[order] @ across)
    if steps.min() < 1e-6 * lengths[0]:  # repeats of one line
        return Layout("series", as_stored)
    # Coordinates are rounded, so the mean is the more exact; a gap must not count in it.
    usual = np.percentile(steps, 50, method="lower")
    return Layout("volume", order, float(steps[np.abs(steps - usual) <= 0.25 * usual].mean()))


def rescale(positions: np.ndarray, along: float, across: float) -> np.ndarray:
    """Stretch (B-scans, 2, 2) positions by one factor along the first B-scan and by another across it."""
    normal = _across(positions)
    return positions * along + (across - along) * (positions @ normal)[..., None] * normal


def _lengths(positions: np.ndarray) -> np.ndarray:
    return np.linalg.norm(positions[:, 1] - positions[:, 0], axis=1)


def _across(positions: np.ndarray) -> np.ndarray:
    """The unit normal of the first B-scan that points to superior, or to the right if the B-scan is vertical."""
    x, y = (positions[0, 1] - positions[0, 0]) / _lengths(positions)[0]
    return np.array([y, -x]) * np.sign(x if abs(x) >= abs(y) else y)
