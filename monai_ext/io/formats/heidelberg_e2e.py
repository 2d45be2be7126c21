"""Heidelberg E2E files, which hold any number of series of either eye.

The records are parsed with eyepy's layouts. Its reader is not used: it refuses radial and circle scans
and discards the spacing.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.display import fourth_root
from monai_ext.io.format import EYES, Format, Loaders, Series, check_size, head, read_array
from monai_ext.io.formats._heidelberg import split_circles

_UM_PER_DEGREE = 289.6  # in an eye of average length
_MULTIPLE = b"E2EMultipleVolumeFile"  # starts a 64-byte prefix that the file's offsets do not count
_RECORD_HEADER = 60
_IMAGE, _GEOMETRY = 0x40000000, 10004
_EYE_AT = {3: 4, 11: 14}  # record type: the byte that holds "L" or "R"
_BSCAN_PIXELS = 0x02200201
_CIRCLE = 2


@cache
def _display_table() -> np.ndarray:
    """The display value of each 16-bit code: an unsigned float with 6 bits of exponent and 10 of mantissa."""
    exponent, mantissa = np.divmod(np.arange(2**16), 2**10)
    return fourth_root(np.ldexp(1 + mantissa / 2**10, exponent - 63))


def _records(file: BinaryIO, base: int) -> Iterator[Any]:
    """The entries in use of every directory, which are chained from the last to the first."""
    from eyepy.io.he.e2e_format import folderheader_format, header_format, version_format

    file.seek(base + version_format.sizeof())
    position, seen = header_format.parse_stream(file).current, {0}
    while position not in seen:
        seen.add(position)
        file.seek(base + position)
        directory = header_format.parse_stream(file)
        entries = (folderheader_format.parse_stream(file) for _ in range(directory.num_entries))
        yield from (entry for entry in entries if entry.start > entry.pos)
        position = directory.prev


def _read(path: Path) -> Loaders:
    from construct import ConstructError
    from eyepy.io.he.e2e_format import type10004_format

    base = 64 if head(path, len(_MULTIPLE)) == _MULTIPLE else 0
    images: dict[tuple[int, ...], list[tuple[int, int]]] = defaultdict(list)
    geometry: dict[tuple[int, ...], Any] = {}
    eyes: dict[tuple[int, ...], str] = {}
    key: tuple[int, ...]
    with path.open("rb") as file:
        for record in sorted(_records(file, base), key=lambda record: record.slice_id):
            key, start = (record.patient_id, record.study_id, record.series_id), base + record.start + _RECORD_HEADER
            file.seek(start)
            if record.type == _IMAGE:
                bscans = images[key]
                kind = file.read(8)[4:]
                # A record past the end of the file may be a B-scan: its series must fail, not come out shorter.
                if len(kind) < 4 or int.from_bytes(kind, "little") == _BSCAN_PIXELS:
                    bscans.append((record.slice_id, start))
            elif record.type == _GEOMETRY:
                try:
                    geometry[*key, record.slice_id] = type10004_format.parse(file.read(min(record.size, 1024)))
                except (ConstructError, OverflowError):
                    continue  # the series is read without spacing
            elif record.type in _EYE_AT:
                file.seek(start + _EYE_AT[record.type])
                if (side := file.read(1).decode("latin-1")) in EYES:
                    eyes[key] = side
    if not images:
        raise InputError("holds no images; export the scan again")
    loaders = {}
    for number, key in enumerate(sorted(images), 1):
        placed = [(start, geometry.get((*key, index))) for index, start in images[key]]
        for name, part in split_circles(f"series{number}", placed, lambda bscan: _is_circle(bscan[1])):
            loaders[name] = partial(_read_series, path, part, eyes.get(key, ""))
    return loaders


def _is_circle(geometry: Any) -> bool:
    return geometry is not None and geometry.scan_pattern == _CIRCLE


def _read_series(path: Path, bscans: list[tuple[int, Any]], side: str) -> Series:
    if not bscans:
        raise InputError("this series holds only fundus or localizer images, not B-scans")
    frames = []
    for start, _ in bscans:
        rows, width = read_array(path, start + 12, "<u4", (2,)).tolist()
        check_size(len(bscans), rows, width)
        frames.append(_display_table()[read_array(path, start + 20, "<u2", (rows, width))])
    pixels, places = np.stack(frames), [place for _, place in bscans]
    if any(place is None for place in places):
        return Series(pixels, eye=EYES.get(side), pattern="series" if len(places) > 1 else None)
    first = places[0]
    ends = _UM_PER_DEGREE * np.array([[(at.start_x, at.start_y), (at.end_x, at.end_y)] for at in places])
    if circle := _is_circle(first):
        length = 2 * np.pi * _UM_PER_DEGREE * np.hypot(first.start_x - first.center_x, first.start_y - first.center_y)
    else:
        length = np.linalg.norm(ends[0, 1] - ends[0, 0])
    return Series(
        pixels,
        axial=1000 * first.scale_y,
        lateral=float(length) / pixels.shape[2],
        origin="estimated",
        eye=EYES.get(side),
        pattern="circle" if circle else None,
        positions=None if circle else ends,
    )


FORMAT = Format((".e2e",), _read)
