"""Topcon .fda and .fds files.

The chunks are parsed with oct-converter's layouts. Its readers are not used: they fail under NumPy 2.3 and later.
"""

import io
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.format import Format, Series, check_size, read_array, single
from monai_ext.scan import Eye, Pattern

_HEADER_BYTES = 15
_PATTERNS: dict[int, Pattern] = {1: "circle", 2: "volume", 3: "radial"}
_EYES: dict[bytes, Eye] = {b"\0": "right", b"\1": "left"}


def _chunks(file: BinaryIO) -> dict[bytes, int]:
    """Where the content of each named chunk starts."""
    if not file.read(_HEADER_BYTES).startswith(b"FOCT"):
        raise InputError("is not a Topcon file; export it again")
    starts = {}
    while (length := file.read(1)) != b"\0":
        if not length:
            raise InputError("the file is truncated; copy or export it again")
        name, size = file.read(length[0]), int.from_bytes(file.read(4), "little")
        starts[name] = file.tell()
        file.seek(size, io.SEEK_CUR)
    return starts


def _jpeg_frames(file: BinaryIO, header: Any) -> np.ndarray:
    import cv2
    from PIL import Image

    def decode(data: bytes) -> np.ndarray:
        with Image.open(io.BytesIO(data), formats=("JPEG2000", "JPEG")) as frame:
            if frame.size != (header.width, header.height):
                raise InputError("a B-scan differs in size from the header; export it again")
        # JPEG 2000 is slow, and Pillow would decode it on one core at a time.
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYDEPTH)
        if pixels is None:
            raise InputError("a B-scan is damaged; copy or export the file again")
        return pixels

    check_size(header.number_slices, header.height, header.width)
    frames = [file.read(int.from_bytes(file.read(4), "little")) for _ in range(header.number_slices)]
    with ThreadPoolExecutor() as pool:
        return np.stack(list(pool.map(decode, frames)))


def _read(path: Path) -> Series:
    from oct_converter.readers.binary_structs import fda_binary as layouts

    with path.open("rb") as file:
        starts = _chunks(file)

        def seek(*names: bytes) -> bool:
            """Go to the first of these chunks that the file has."""
            return any(file.seek(starts[name]) for name in names if name in starts)

        if seek(b"@IMG_JPEG"):
            header = layouts.oct_header.parse_stream(file)
            pixels = _jpeg_frames(file, header)
        elif seek(b"@IMG_SCAN_03", b"@IMG_MOT_COMP_03"):
            header = layouts.oct_header_2.parse_stream(file)
            pixels = read_array(path, file.tell(), "<u2", (header.number_slices, header.height, header.width))
        else:
            raise InputError("holds no B-scans that can be read, perhaps only a fundus photograph; export it as DICOM")
        eye = _EYES.get(file.read(1)) if seek(b"@CAPTURE_INFO_02", b"@CAPTURE_INFO") else None
        pattern = _PATTERNS.get(header.scan_mode, "series" if len(pixels) > 1 else "line")
        if pattern == "volume":
            pixels = pixels[::-1]  # stored from superior to inferior
        if seek(b"@PARAM_SCAN_04"):
            field = layouts.param_scan_04_header.parse_stream(file)
        elif seek(b"@PARAM_SCAN_02"):
            field = layouts.param_scan_02_header.parse_stream(file)
        else:
            return Series(pixels, eye=eye, pattern=pattern)
    length = 1000 * field.x_dimension_mm * (np.pi if pattern == "circle" else 1)
    bscan = 1000 * field.y_dimension_mm / len(pixels)
    return Series(pixels, field.z_resolution_um, length / header.width, bscan, "estimated", eye, pattern)


FORMAT = Format((".fda", ".fds"), single(_read))
