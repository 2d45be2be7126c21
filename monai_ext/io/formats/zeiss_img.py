"""Zeiss Cirrus raw exports (.img): bytes without a header, which only the file's name describes.

oct-converter's reader is not used: it assumes one size, and takes any "OS" in a name for the eye.
"""

import re
from pathlib import Path

from monai_ext.errors import InputError
from monai_ext.io.format import Format, Series, read_array, single
from monai_ext.io.formats._names import eye_in_name

_ROWS = 1024
_DEPTH_UM, _FIELD_UM = 2000, 6000
_CUBES = {512 * 128 * _ROWS: (512, 128), 200 * 200 * _ROWS: (200, 200)}


def _read(path: Path) -> Series:
    if "flowcube" in path.name.lower():
        raise InputError("is OCT angiography flow, not structural B-scans; give the cube_z or cube_raw file")
    if re.search("_(lslo|iris|noise|hidef)$", path.stem, re.IGNORECASE):
        raise InputError("is a localizer or another extra of a Cirrus export, not its cube; give the cube_z file")
    size = path.stat().st_size
    named = re.search(r"Cube[ _]?(\d+)x(\d+)", path.name, re.IGNORECASE)
    width, count = map(int, named.groups()) if named else _CUBES.get(size, (0, 0))
    if size != count * _ROWS * width:
        raise InputError(
            f"{size:,} bytes is not the size of a Cirrus cube{' of that name' if named else ''}; "
            "copy it again, and keep the name that it was exported with"
        )
    pixels = read_array(path, 0, "u1", (count, _ROWS, width))[:, ::-1, ::-1]  # stored turned by 180 degrees
    lateral, bscan = (_FIELD_UM / width, _FIELD_UM / count) if (width, count) in _CUBES.values() else (None, None)
    return Series(pixels, _DEPTH_UM / _ROWS, lateral, bscan, "estimated", eye_in_name(path))


FORMAT = Format((".img",), single(_read))
