"""Heyex XML exports: one XML file beside a picture for each B-scan.

eyepy's reader is not used, as it joins all series of a file and calls an unrecorded eye left.
"""

from functools import partial
from pathlib import Path, PureWindowsPath
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.format import EYES, Format, Loaders, Series, head
from monai_ext.io.formats._heidelberg import split_circles, stored_labels
from monai_ext.io.formats.picture import read_pictures
from monai_ext.scan import Surfaces

_CONTEXT = "OphthalmicAcquisitionContext"


def _root(path: Path) -> Element:
    # A stray byte in a patient's name must not stop the parser.
    return ElementTree.fromstring(path.read_text(encoding="utf-8-sig", errors="replace"))


def _picture(path: Path, url: str | None) -> Path:
    """The URL is a path on the exporting computer; the picture now lies beside the XML file."""
    return path.parent / PureWindowsPath(url or "").name


def _number(image: Element, field: str) -> float:
    return float(image.findtext(f"{_CONTEXT}/{field}") or "nan")


def _is_circle(image: Element) -> bool:
    return image.find(f"{_CONTEXT}/Center") is not None


def _positions(images: list[Element]) -> np.ndarray:
    ends = [_number(image, f"{end}/Coord/{axis}") for image in images for end in ("Start", "End") for axis in "XY"]
    return 1000 * np.reshape(ends, (-1, 2, 2))


def _all_series(path: Path) -> dict[str, tuple[Element, list[Element]]]:
    found: dict[str, tuple[Element, list[Element]]] = {}
    for number, series in enumerate(_root(path).iterfind("BODY/Patient/Study/Series"), 1):
        images = [image for image in series.iterfind("Image") if image.findtext("ImageType/Type") == "OCT"]
        found |= {name: (series, part) for name, part in split_circles(f"series{number}", images, _is_circle)}
    if not found:
        raise InputError("is not a Heyex XML export with a series in it; export the scan from Heyex as XML")
    return found


def _read_series(path: Path, series: Element, images: list[Element]) -> Series:
    if not images:
        raise InputError("this series holds only fundus or localizer images, not B-scans")
    files = [_picture(path, image.findtext("ImageData/ExamURL")) for image in images]
    if missing := sum(not file.is_file() for file in files):
        raise InputError(f"{missing} of its {len(files)} B-scan pictures are missing; keep them beside the XML file")
    return Series(
        read_pictures(files),
        axial=1000 * _number(images[0], "ScaleY"),
        lateral=1000 * _number(images[0], "ScaleX"),
        eye=EYES.get(series.findtext("Laterality") or images[0].findtext("Laterality") or ""),
        pattern="circle" if _is_circle(images[0]) else None,
        positions=_positions(images),
    )


def _read(path: Path) -> Loaders:
    return {name: partial(_read_series, path, *parts) for name, parts in _all_series(path).items()}


def _read_labels(path: Path, ascans: int | None) -> list[Surfaces]:
    scans = [images for _, images in _all_series(path).values() if images]
    if len(scans) != 1:
        raise InputError(f"holds {len(scans)} scans; export one per file to use their labels")
    lines = [
        {
            line.findtext("Name", ""): np.array(line.findtext("Array", "").split(), float)
            for line in image.iterfind("Segmentation/SegLine")
        }
        for image in scans[0]
    ]
    return [stored_labels(lines, _positions(scans[0]), int(_number(scans[0][0], "Width")))]


def _companions(path: Path) -> list[Path]:
    return [_picture(path, url.text) for url in _root(path).iter("ExamURL") if url.text]


FORMAT = Format((".xml",), _read, _read_labels, lambda path: b"<HEDX" in head(path, 4096), _companions)
