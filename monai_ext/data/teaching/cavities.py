"""Leading the inner boundaries round cysts. A teacher that is unsure draws them straight through."""

from collections.abc import Mapping

import numpy as np
from scipy import ndimage

from monai_ext.analysis.gaps import runs

_INSIDE_ROWS = 5  # A line crosses a cavity if this much fluid lies on both sides of it.
_SEPTUM_ASCANS = 7
_ROOF_SHARE = 0.25
_INL_ROWS = 14
_OUTER_NUCLEAR_ROWS = 3

# Rows beneath a cavity's floor. The other boundaries always pass above it.
_BENEATH = {"INL-OPL": 0.0, "OPL-ONL": 1.5}


def way_round(cysts: np.ndarray, lines: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """For each (A-scans,) line, the rows that avoid the bool (rows, A-scans) `cysts`; NaN where it crosses none.

    The OPL passes above a cavity if it nearly does already, or if there is room for the INL there. Otherwise it
    passes beneath, which is where Duke's graders draw it.
    """
    cysts = ndimage.grey_closing(cysts, (1, _SEPTUM_ASCANS))
    depth = np.arange(len(cysts))[:, None]
    roofs = np.maximum.accumulate(np.where(cysts, -1, depth)) + 0.5
    floors = np.minimum.accumulate(np.where(cysts, len(cysts), depth)[::-1])[::-1] - 0.5
    detours = {}
    for name, rows in lines.items():
        at = np.rint(np.nan_to_num(rows)).astype(int).clip(0, len(cysts) - 1), np.arange(len(rows))
        roof, floor = roofs[at], floors[at]
        crossings = runs((np.minimum(rows - roof, floor - rows) > _INSIDE_ROWS)[None])[0]
        detours[name] = np.where(crossings > 0, roof, np.nan)
        if name not in _BENEATH or "IPL-INL" not in lines:
            continue
        beneath = np.minimum(floor + _BENEATH[name], lines["IS-OS"] - _OUTER_NUCLEAR_ROWS)
        for number in range(1, crossings.max() + 1):
            here = crossings == number
            near_roof = np.median((rows - roof)[here] / (floor - roof)[here]) < _ROOF_SHARE
            if not near_roof and np.median((roof - lines["IPL-INL"])[here]) < _INL_ROWS:
                detours[name][here] = beneath[here]
    return detours
