"""Heidelberg raw exports (.vol): volume, line, radial and circle scans."""

from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.display import INVALID, fourth_root
from monai_ext.io.format import EYES, Format, Series, check_size, read_array, single
from monai_ext.io.formats._heidelberg import stored_labels
from monai_ext.io.layout import find_layout
from monai_ext.scan import Pattern, Surfaces

_PATTERNS: dict[int, Pattern] = {2: "circle", 5: "radial"}
_FILE_FIELDS = {"size_x", "size_y", "n_bscans", "size_x_slo", "size_y_slo", "scale_x", "scale_y", "distance"}
_FILE_FIELDS |= {"scan_position", "scan_pattern"}
_BSCAN_FIELDS = {"bscan_hdr_size", "start_x", "start_y", "end_x", "end_y", "num_seg", "seg_offset"}


def _only(fields: Sequence[Any], wanted: Collection[str], until: str) -> Any:
    """eyepy's layout with all but the wanted fields skipped: it cannot parse a patient ID with an accent."""
    import construct

    before = takewhile(lambda field: field.name != until, fields)
    return construct.Struct(*(field if field.name in wanted else construct.Padding(field.sizeof()) for field in before))


def _headers(path: Path) -> tuple[Any, list[Any]]:
    """The file's header, and each B-scan's with its byte `offset`."""
    from eyepy.io.he.vol_reader import bscan_format, vol_format

    bscan_header = _only(bscan_format.subcons, _BSCAN_FIELDS, until="quality")
    with path.open("rb") as file:
        header = _only(vol_format.subcons, _FILE_FIELDS, until="localizer").parse_stream(file)
        check_size(header.n_bscans, header.size_y, header.size_x)
        offset = file.tell() + header.size_x_slo * header.size_y_slo
        bscans = []
        for _ in range(header.n_bscans):
            if offset + 4 * header.size_x * header.size_y > path.stat().st_size:
                raise InputError("the file is truncated; copy or export it again")
            file.seek(offset)
            bscan = bscan_header.parse_stream(file)
            bscan.offset = offset
            bscans.append(bscan)
            offset += bscan.bscan_hdr_size + 4 * header.size_x * header.size_y
    return header, bscans


def _positions(header: Any, bscans: Sequence[Any]) -> np.ndarray | None:
    if _PATTERNS.get(header.scan_pattern) == "circle":  # its "end" is the centre
        return None
    return 1000 * np.array([[(bscan.start_x, bscan.start_y), (bscan.end_x, bscan.end_y)] for bscan in bscans])


def scan_order(path: Path) -> tuple[np.ndarray, int]:
    """The file index of each B-scan in scan order, and the number of A-scans: what labels for this file need."""
    header, bscans = _headers(path)
    layout = find_layout(_positions(header, bscans), len(bscans))
    return layout.order if layout else np.arange(len(bscans)), header.size_x


def _read(path: Path) -> Series:
    header, bscans = _headers(path)
    shape = (header.size_y, header.size_x)
    starts = [bscan.offset + bscan.bscan_hdr_size for bscan in bscans]
    sample = read_array(path, starts[len(starts) // 2], "<f4", shape)
    # Some converters store display values, which would otherwise all count as invalid.
    is_raw = np.mean((sample > 1) & (sample < INVALID)) < 0.25
    frames = (read_array(path, start, "<f4", shape) for start in starts)
    return Series(
        np.stack([fourth_root(frame) if is_raw else frame for frame in frames]),
        axial=1000 * header.scale_y,
        lateral=1000 * header.scale_x,
        bscan=1000 * header.distance,
        eye=EYES.get(header.scan_position.strip()),
        pattern=_PATTERNS.get(header.scan_pattern),
        positions=_positions(header, bscans),
    )


def _read_labels(path: Path, ascans: int | None) -> list[Surfaces]:
    from eyepy.io.he.vol_reader import SEG_MAPPING

    header, bscans = _headers(path)
    lines = [
        {
            name: read_array(path, bscan.offset + bscan.seg_offset + 4 * slot * header.size_x, "<f4", (header.size_x,))
            for name, slot in SEG_MAPPING.items()
            if slot < bscan.num_seg
        }
        for bscan in bscans
    ]
    return [stored_labels(lines, _positions(header, bscans), header.size_x)]


FORMAT = Format((".vol",), single(_read), _read_labels)
