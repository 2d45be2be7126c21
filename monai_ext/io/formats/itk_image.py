"""NRRD and MetaImage, with attached or detached data."""

import re
from pathlib import Path

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.display import to_grey
from monai_ext.io.format import Format, Series, head, single
from monai_ext.io.grid import grid_series, grid_shape

_UNIT_UM = {"m": 1e6, "cm": 1e4, "mm": 1e3, "um": 1.0, "µm": 1.0, "μm": 1.0, "micron": 1.0, "microns": 1.0}
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0, 1.0])


def _field(path: Path, pattern: str) -> str:
    """A header value that ITK does not pass on; empty if absent."""
    found = re.search(pattern, head(path, 2**16).decode("utf-8", errors="replace"), re.MULTILINE)
    return found[1].strip() if found else ""


def _companions(path: Path) -> list[Path]:
    name = _field(path, r"^(?:data ?file:|ElementDataFile *=)(.+)")
    if name.startswith("LIST") or "%" in name:
        raise InputError("its data is spread over several files; save it as one .nrrd or .mha")
    return [path.parent / name] if name and name.upper() != "LOCAL" else []


def _read(path: Path) -> Series:
    if not all(file.is_file() for file in _companions(path)):
        raise InputError("the data file that it names is missing; keep it beside the header")
    import itk

    io = (itk.NrrdImageIO if path.suffix.lower() in (".nrrd", ".nhdr") else itk.MetaImageIO).New()
    io.SetFileName(str(path))
    io.ReadImageInformation()
    axes = range(io.GetNumberOfDimensions())
    shape = grid_shape([io.GetDimensions(axis) for axis in axes])
    channels = io.GetNumberOfComponents()
    if channels not in (1, 3, 4):
        raise InputError(f"has {channels} values per voxel; save one B-scan or one volume per file")
    voxels = itk.array_from_image(itk.imread(str(path), imageio=io))
    voxels = (voxels if channels == 1 else to_grey(voxels)).reshape(shape[::-1]).T
    affine = np.eye(4)
    for axis in axes[:3]:
        direction = np.array(io.GetDirection(axis))[:3]
        affine[: len(direction), axis] = direction * io.GetSpacing(axis)
        affine[axis, 3] = io.GetOrigin(axis)
    unit = _UNIT_UM.get(_field(path, r'^(?:space )?units: *"([^"]*)"'))
    return grid_series(voxels, [io.GetSpacing(axis) for axis in axes], unit, _LPS_TO_RAS @ affine)


FORMAT = Format((".nrrd", ".nhdr", ".mha", ".mhd"), single(_read), companions=_companions)
