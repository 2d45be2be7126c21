"""The MATLAB layouts of the public data sets."""

from pathlib import Path

import numpy as np

from monai_ext.anatomy import DUKE_BOUNDARIES
from monai_ext.scan import Scan, Spacing, Surfaces


def read_scan(path: Path | str) -> Scan:
    """Read a Duke DME scan."""
    from scipy.io import loadmat

    image = np.ascontiguousarray(loadmat(path, variable_names=["images"])["images"].transpose(2, 0, 1), np.uint8)
    whole = len(image) == 61
    spacing = Spacing(3.87, 11.3, 123.0 if whole else None, "estimated")
    return Scan(image, spacing, pattern="volume" if whole else "series", source=Path(path))


def read_labels(path: Path | str, *, ascans: int | None = None) -> list[Surfaces]:
    """Read each grader's Duke DME labels."""
    from scipy.io import loadmat

    data = loadmat(path, variable_names=[f"manual{kind}{n}" for kind in ("Layers", "Fluid") for n in "12"])
    return [
        Surfaces.from_labels(
            data[f"manualLayers{n}"].transpose(2, 0, 1) - 1,
            DUKE_BOUNDARIES,
            np.ascontiguousarray(data[f"manualFluid{n}"].transpose(2, 0, 1) > 0) if f"manualFluid{n}" in data else None,
        )
        for n in "12"
    ]
