"""How a scan and its results are shown, alike in the overlay and in the report."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np

from monai_ext.anatomy import BOUNDARIES

FLUID_COLOUR = "#2f9bff"
UNRELIABLE_COLOUR = "#ff3b30"

_PALETTE = ("#ffd23f", "#4fe3c1", "#ff8fc7", "#9be564", "#c49bff", "#f5f5f5", "#ff9f45", "#6fd8ff", "#ff6f91")


def boundary_colours(names: Sequence[str]) -> list[str]:
    """One colour per boundary; a standard boundary has the same one in every bundle."""
    standard = {name: colour for name, colour in zip(BOUNDARIES, _PALETTE, strict=True) if name in names}
    spare = cycle([colour for colour in _PALETTE if colour not in standard.values()] or _PALETTE)
    return [standard.get(name) or next(spare) for name in names]


def grey_levels(image: np.ndarray) -> np.ndarray:
    """A uint8 or [0, 1] float image as uint8."""
    if image.dtype == np.uint8:
        return image
    return np.rint(np.nan_to_num(image).clip(0, 1) * 255).astype(np.uint8)
