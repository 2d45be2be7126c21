"""Bioptigen .OCT files.

They are parsed with oct-converter's layouts. Its reader is not used: it fills a truncated frame with repeated pixels.
"""

from pathlib import Path

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.format import Format, Series, check_size, head, read_array, single
from monai_ext.io.formats._names import eye_in_name
from monai_ext.scan import Pattern

_PATTERNS: dict[int, Pattern] = {1: "volume", 3: "radial"}


def _read(path: Path) -> Series:
    from oct_converter.readers.binary_structs import boct_binary as layouts

    if b"FRAMECOUNT" not in head(path, 256):
        raise InputError("is not a Bioptigen file; if it is from an Optovue scanner, export it as DICOM")
    header = layouts.bioptigen_oct_header_struct.parse_file(path)
    count, width, rows = header.framecount.value, header.linecount.value, header.linelength.value
    check_size(count, rows, width)
    if header.dopplerflag.value:
        raise InputError("is a Doppler scan; export structural B-scans")
    frames = layouts.bioptigen_file_structure.parse_file(path).data
    pixels = np.stack([read_array(path, frame.image.offset, "<u2", (width, rows)).T for frame in frames])
    # Where each line was scanned several times, the file does not say which frames belong together.
    pattern = _PATTERNS.get(header.scantype.value, "series") if header.frames.value <= 1 else "series"
    # No axial spacing: the header's depth does not say whether it is in air or tissue, nor how many rows it spans.
    return Series(
        pixels,
        lateral=1000 * (header.azscanlength if pattern == "volume" else header.scanlength).value / width,
        bscan=1000 * header.elscanlength.value / count,
        origin="estimated",
        eye=eye_in_name(path),
        pattern=pattern if count > 1 else "line",
    )


FORMAT = Format((".oct",), single(_read))
