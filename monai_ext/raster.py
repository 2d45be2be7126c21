"""How B-scans lie on the fundus: their pattern and order, and where each A-scan of a volume is.

Points are (x, y) in micrometres, with x to the viewer's right and y toward inferior.
"""

from dataclasses import dataclass, replace

import numpy as np

from monai_ext.scan import Geometry, Orientation, Pattern, Scan

REACH_UM = 250.0
"""A B-scan says nothing about tissue farther from it than this."""

_PARALLEL = 0.02  # Sine of the angle; a raster's lines differ by rounding only.
_SAME_LINE, _SAME_CENTRE = 1e-6, 0.05  # Shares of a B-scan's length.
_USUAL_STEP = 0.25  # A step this far from the median, as a share of it, is a gap.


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
    _, across = _axes(positions)
    centres = positions.mean(axis=1)
    if np.abs((positions[:, 1] - positions[:, 0]) @ across / lengths).max() > _PARALLEL:
        concentric = np.ptp(centres, axis=0).max() < _SAME_CENTRE * lengths[0]
        return Layout("radial" if concentric else "series", as_stored)
    order = np.argsort(centres @ across, kind="stable")
    steps = np.diff(centres[order] @ across)
    if steps.min() < _SAME_LINE * lengths[0]:
        return Layout("series", as_stored)
    # Coordinates are rounded, so the mean is the more exact; a gap must not count in it.
    usual = np.percentile(steps, 50, method="lower")
    return Layout("volume", order, float(steps[np.abs(steps - usual) <= _USUAL_STEP * usual].mean()))


def rescale(positions: np.ndarray, along: float, across: float) -> np.ndarray:
    """Stretch (B-scans, 2, 2) positions by one factor along the first B-scan and by another across it."""
    _, normal = _axes(positions)
    return positions * along + (across - along) * (positions @ normal)[..., None] * normal


def _lengths(positions: np.ndarray) -> np.ndarray:
    return np.linalg.norm(positions[:, 1] - positions[:, 0], axis=1)


def _axes(positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unit vectors along the first B-scan and across it: to superior, or to the right if the B-scan is vertical."""
    x, y = along = (positions[0, 1] - positions[0, 0]) / _lengths(positions)[0]
    return along, np.array([y, -x]) * np.sign(x if abs(x) >= abs(y) else y)


@dataclass(frozen=True, eq=False)
class Lookup:
    """Points as blends of two A-scans on neighbouring B-scans; all arrays have the points' shape.

    Attributes:
        near, far: indices into the flattened (B-scans, A-scans).
        blend: the share of `far`, 0 to 0.5.
        covered: whether the scan reaches the point.
    """

    near: np.ndarray
    far: np.ndarray
    blend: np.ndarray
    covered: np.ndarray

    def sample(self, values: np.ndarray) -> np.ndarray:
        """Interpolate finite (B-scans, A-scans) `values` at the points; 0 where not covered."""
        flat = values.ravel()
        return (flat[self.near] * (1 - self.blend) + flat[self.far] * self.blend) * self.covered


@dataclass(frozen=True, eq=False)
class Grid:
    """Parallel B-scans, in any order and at any distances.

    Attributes:
        ends: (B-scans, 2, 2) first and last A-scan of each B-scan as (x, y).
        width: A-scans per B-scan.
        orientation: how it is known which way is superior.
        knows_right: whether x is known to grow to the viewer's right, so that the eye tells which side is nasal.
    """

    ends: np.ndarray
    width: int
    orientation: Orientation
    knows_right: bool = True

    @classmethod
    def regular(cls, count: int, width: int, lateral: float, step: float, orientation: Orientation) -> Grid:
        """Horizontal B-scans, each `step` farther toward inferior than the one before."""
        x, y = np.meshgrid([0, (width - 1) * lateral], np.arange(count) * step)
        return cls(np.stack([x, y], axis=-1), width, orientation)

    def point(self, bscan: float, ascan: float) -> np.ndarray:
        """The (x, y) of a fractional B-scan and A-scan."""
        line = self.ends[:, 0] + (self.ends[:, 1] - self.ends[:, 0]) * ascan / (self.width - 1)
        return np.array([np.interp(bscan, np.arange(len(line)), axis) for axis in line.T])

    def index(self, point: np.ndarray) -> tuple[float, float]:
        """The fractional (B-scan, A-scan) of `point`. In a shuffled volume the B-scan is the nearest one."""
        along, across = _axes(self.ends)
        offsets = self.offsets()
        order = np.argsort(offsets)
        rank = float(np.interp(point @ across, offsets[order], np.arange(len(order))))
        low, high = order[int(rank)], order[int(np.ceil(rank))]
        bscan = float(low + (high - low) * (rank % 1) if abs(high - low) == 1 else order[round(rank)])
        first, last = self.point(bscan, 0) @ along, self.point(bscan, self.width - 1) @ along
        return bscan, float(np.clip((point @ along - first) / (last - first), 0, 1) * (self.width - 1))

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest (x, y) of any A-scan."""
        return self.ends.min(axis=(0, 1)), self.ends.max(axis=(0, 1))

    def lateral(self) -> np.ndarray:
        """(B-scans,) distance between neighbouring A-scans."""
        return _lengths(self.ends) / (self.width - 1)

    def areas(self) -> np.ndarray:
        """(B-scans,) square micrometres of fundus that one A-scan of each B-scan stands for."""
        low, high = self._strips()
        return (high - low) * self.lateral()

    def areas_within(self, centre: np.ndarray, radius: float) -> np.ndarray:
        """(B-scans, A-scans) the part of each A-scan's area that lies in a circle around the (x, y) `centre`."""
        along, across = _axes(self.ends)
        first, last = ((self.ends - centre) @ along).T
        run = np.linspace(first, last, self.width, axis=1)
        half_chord = np.sqrt(np.clip(radius**2 - run**2, 0, None))
        low, high = (edge[:, None] - centre @ across for edge in self._strips())
        inside = np.minimum(high, half_chord) - np.maximum(low, -half_chord)
        return inside.clip(0) * self.lateral()[:, None]

    def locate(self, x: np.ndarray, y: np.ndarray) -> Lookup:
        """Find the A-scans around each point: the nearest along a B-scan, linear between B-scans."""
        along, across = _axes(self.ends)
        run, offset = x * along[0] + y * along[1], x * across[0] + y * across[1]
        offsets = self.offsets()
        order = np.argsort(offsets)
        lines = offsets[order]
        margins = _margins(lines)
        rank = np.interp(offset, lines, np.arange(len(lines)))
        nearest = np.rint(rank).astype(int)
        other = nearest + np.sign(rank - nearest).astype(int)
        reach = margins[nearest + (offset > lines[nearest])]
        first, last = (self.ends @ along)[order].T

        def ascan_on(line: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            column = np.rint((run - first[line]) * ((self.width - 1) / (last - first))[line]).astype(int)
            inside = np.clip(column, 0, self.width - 1)
            return order[line] * self.width + inside, inside == column

        (near, on_near), (far, on_far) = ascan_on(nearest), ascan_on(other)
        bridged = on_far & (np.abs(lines[other] - lines[nearest]) <= 2 * REACH_UM)
        covered = on_near & (np.abs(offset - lines[nearest]) <= reach + 1e-6)
        return Lookup(near, far, np.abs(rank - nearest) * bridged, covered)

    def offsets(self) -> np.ndarray:
        """(B-scans,) each B-scan's place across the raster."""
        return self.ends.mean(axis=1) @ _axes(self.ends)[1]

    def _strips(self) -> tuple[np.ndarray, np.ndarray]:
        """(B-scans,) the offsets between which each B-scan stands for the fundus."""
        offsets = self.offsets()
        rank = np.argsort(np.argsort(offsets))
        margins = _margins(np.sort(offsets))
        return offsets - margins[rank], offsets + margins[rank + 1]


def _margins(lines: np.ndarray) -> np.ndarray:
    """How far sorted B-scans reach into the gaps between them, and past the first and the last."""
    return np.pad(np.minimum(np.diff(lines) / 2, REACH_UM), 1, mode="edge")


def is_volume(scan: Scan | Geometry) -> bool:
    """Whether the scan is parallel B-scans that cover an area, so that a map of it is real."""
    count, _, width = (scan.geometry if isinstance(scan, Scan) else scan).shape
    if scan.pattern != "volume" or count < 2 or width < 2:
        return False
    if scan.positions is None:
        return True
    layout = find_layout(np.asarray(scan.positions, float), count)
    return layout is not None and layout.pattern == "volume"


def place(scan: Geometry) -> Grid | None:
    """Lay a volume out on the fundus, by its positions or else its spacing; None if it is no volume of known size."""
    if not is_volume(scan):
        return None
    count, _, width = scan.shape
    if scan.positions is not None:
        return Grid(np.asarray(scan.positions, float), width, scan.orientation)
    spacing = scan.spacing
    if spacing.lateral is None or spacing.bscan is None:
        return None
    lateral = -spacing.lateral if scan.ascan_order == "right-first" else spacing.lateral
    step = spacing.bscan if scan.bscan_order == "superior-first" and scan.orientation != "unknown" else -spacing.bscan
    grid = Grid.regular(count, width, lateral, step, scan.orientation)
    return replace(grid, knows_right=scan.ascan_order is not None)
