"""NIfTI-1 and NIfTI-2."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.io.display import to_grey
from monai_ext.io.format import Format, Series, single
from monai_ext.io.grid import grid_series, grid_shape

AXES_NOTE = "octlayers axes "
"""Starts the description of files that we write, followed by the digits of `Scan.file_axes`."""

_UNIT_UM = {"meter": 1e6, "mm": 1e3, "micron": 1.0}


def _read(path: Path) -> Series:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    shape = grid_shape(image.shape)
    voxels = np.asarray(image.dataobj).reshape(shape)
    if voxels.dtype.names:
        voxels = to_grey(np.stack([voxels[channel] for channel in "RGB"], axis=-1))
    note = re.match(AXES_NOTE + "([012]{3})", image.header["descrip"].item().decode("latin-1"))
    return grid_series(
        voxels,
        # By way of text, so that the float32 nearest to 0.00387 comes back as 0.00387.
        [float(str(step)) for step in image.header.get_zooms()],
        _UNIT_UM.get(image.header.get_xyzt_units()[0]),
        image.affine,
        tuple(map(int, note[1])) if note else None,
    )


FORMAT = Format((".nii", ".nii.gz"), single(_read))
