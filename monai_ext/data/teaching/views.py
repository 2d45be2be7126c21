"""A teacher's results on several views of one B-scan."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from monai_ext.scan import Scan, Spacing, Surfaces

Teacher = Callable[[Scan], Surfaces]

SPACING = Spacing(3.87, 11.3, origin="given")

# Whether mirrored, and the axial and lateral magnification. A narrower view shows more of BM beside a wide lesion.
VIEWS = ((False, 1.0, 1.0), (True, 1.0, 0.85), (False, 0.9, 0.65), (True, 0.8, 0.6))


class Views(NamedTuple):
    """Each view's result, back on the B-scan's own grid.

    Attributes:
        rows, sigma: (views, K, A-scans). A boundary that the teacher lacks is NaN; a sigma that it lacks is 1.
        no_layers: bool (views, A-scans).
        fluid: bool (views, rows, A-scans), or None if the teacher predicts none.
    """

    rows: np.ndarray
    sigma: np.ndarray
    no_layers: np.ndarray
    fluid: np.ndarray | None

    @property
    def agreed_fluid(self) -> np.ndarray | None:
        """bool (rows, A-scans): fluid in at least half of the views."""
        return None if self.fluid is None else self.fluid.mean(axis=0) >= 0.5


def look(teacher: Teacher, bscan: np.ndarray, names: Sequence[str]) -> Views:
    """Segment a (rows, A-scans) B-scan in each of the `VIEWS`, for the boundaries `names`."""
    rows = np.full((len(VIEWS), len(names), bscan.shape[1]), np.nan, np.float32)
    sigma = np.ones_like(rows)
    no_layers, fluid = [], []
    for view, (mirrored, axial, lateral) in enumerate(VIEWS):
        columns = slice(None, None, -1 if mirrored else 1)
        # The teacher resamples by the spacing that it is told, and maps its result back.
        spacing = Spacing(SPACING.axial * axial, SPACING.lateral * lateral, origin="given")  # type: ignore[operator]
        found = teacher(Scan(np.ascontiguousarray(bscan[None, :, columns]), spacing, pattern="line"))
        for index, name in enumerate(names):
            if name in found.names:
                rows[view, index] = found.boundaries[0, found.names.index(name), columns]
                sigma[view, index] = np.nan_to_num(found.sigma[0, found.names.index(name), columns], nan=1)
        no_layers.append(found.no_layers[0, columns])
        if found.fluid is not None:
            fluid.append(found.fluid[0, :, columns])
    return Views(rows, sigma, np.stack(no_layers), np.stack(fluid) if fluid else None)
