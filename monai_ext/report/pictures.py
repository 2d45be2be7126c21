"""bscans.zip: a scan's B-scans as JPEGs, so that its pages can be made again, and drawn on, without the scan.

`full/N.jpg` is B-scan N at its own size. `page/N.jpg` is a smaller copy, only where the full one is too large for
the report. The archive's comment gives the version of this layout.
"""

import base64
import io
import json
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from monai_ext.io.files import atomic_write
from monai_ext.report.budget import picture_bytes
from monai_ext.report.style import grey_levels

PICTURES = "bscans.zip"

_VERSION = b"octlayers pictures 1"
_FULL_QUALITY = 85
_PAGE_QUALITIES = (65, 40)
_REPORT_PICTURE = re.compile(rb'<img src="(?:data:image/jpeg;base64,([^"]*))?"')
_REPORT_DATA = re.compile(rb'<script id="data" type="application/json">([^<]*)')


@dataclass(frozen=True)
class Pictures:
    """Reads a bscans.zip. A picture that is missing or damaged is empty: the figures do not depend on it."""

    path: Path | None

    def for_page(self, indices: Iterable[int]) -> list[bytes]:
        """The JPEGs of these B-scans, each within its share of a report."""
        return self._read([(f"page/{index}.jpg", f"full/{index}.jpg") for index in indices])

    def jpeg(self, index: int) -> bytes:
        """The best JPEG of one B-scan."""
        return self._read([(f"full/{index}.jpg",)])[0]

    def bscan(self, index: int, shape: tuple[int, ...]) -> np.ndarray:
        """One uint8 B-scan of a scan of `shape` (B-scans, rows, A-scans); black if it has no picture."""
        _, rows, width = shape
        jpeg = self.jpeg(index)
        return np.asarray(_decode(jpeg).resize((width, rows))) if jpeg else np.zeros((rows, width), np.uint8)

    def _read(self, choices: list[tuple[str, ...]]) -> list[bytes]:
        """For each choice, the first of its members that the archive holds."""
        try:
            with zipfile.ZipFile(self.path or "") as archive:
                held = set(archive.namelist())
                return [next((archive.read(name) for name in names if name in held), b"") for names in choices]
        except FileNotFoundError, zipfile.BadZipFile:
            return [b""] * len(choices)


def write_pictures(path: str | os.PathLike[str], image: np.ndarray) -> None:
    """Encode a (B-scans, rows, A-scans) image, uint8 or float in [0, 1], one B-scan at a time."""
    count, _, width = image.shape
    pictures = (Image.fromarray(grey_levels(bscan)) for bscan in image)
    entries = ((index, picture, _encode(picture, _FULL_QUALITY)) for index, picture in enumerate(pictures))
    _store(path, entries, picture_bytes(count, width))


def recover_pictures(path: str | os.PathLike[str], report: str | os.PathLike[str]) -> dict[str, Any]:
    """Write the pictures that a report.html holds, which is the only place where 0.1.0 kept them.

    Returns:
        The report's other data, such as `rows` and `width`. It is empty, and nothing is written, if the file is
        no report.
    """
    html = Path(report).read_bytes()
    found = _REPORT_DATA.search(html)
    if found is None:
        return {}
    data = json.loads(found[1])
    jpegs = map(base64.b64decode, _REPORT_PICTURE.findall(html))
    entries = ((index, _decode(jpeg), jpeg) for index, jpeg in zip(data["shown"], jpegs, strict=False) if jpeg)
    _store(path, entries, picture_bytes(data["shown"][-1] + 1, data["width"]))
    return data


def _store(path: str | os.PathLike[str], entries: Iterable[tuple[int, Image.Image, bytes]], budget: int) -> None:
    """Write each (index, picture, its JPEG), with a copy of at most `budget` bytes where one is needed."""
    with atomic_write(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.comment = _VERSION
        level = 0  # B-scans are alike, so each starts at the level that the last one needed
        for index, picture, jpeg in entries:
            # A ZipInfo has a fixed date, so the same scan gives the same file.
            archive.writestr(zipfile.ZipInfo(f"full/{index}.jpg"), jpeg)
            if len(jpeg) > budget:
                smaller, level = _shrink(picture, budget, level)
                archive.writestr(zipfile.ZipInfo(f"page/{index}.jpg"), smaller)


def _shrink(picture: Image.Image, budget: int, first_level: int) -> tuple[bytes, int]:
    """The best JPEG from `first_level` on that fits `budget` bytes, and its level."""
    levels = list(_levels(*picture.size))
    for level in range(min(first_level, len(levels) - 1), len(levels)):
        factors, quality = levels[level]
        jpeg = _encode(picture.reduce(factors), quality)
        if len(jpeg) <= budget:
            break
    return jpeg, level


def _levels(width: int, rows: int) -> Iterator[tuple[tuple[int, int], int]]:
    """The factors (across, down) by which to shrink, and the JPEG quality; best first."""
    across = down = 1
    while across <= width or down <= rows:
        for quality in _PAGE_QUALITIES:
            yield (across, down), quality
        if width / across >= rows / down:
            across *= 2
        else:
            down *= 2


def _encode(picture: Image.Image, quality: int) -> bytes:
    buffer = io.BytesIO()
    picture.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()


def _decode(jpeg: bytes) -> Image.Image:
    return Image.open(io.BytesIO(jpeg), formats=["JPEG"])
