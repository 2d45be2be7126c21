"""Ophthalmic Tomography DICOM: a file, or the files that a volume is split over."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import nullcontext
from datetime import date
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monai_ext.errors import InputError
from monai_ext.io.format import EYES, Format, Loaders, Series, head
from monai_ext.io.formats._dicom_converted import is_converted, without_stand_ins
from monai_ext.io.formats._dicom_frames import Frame, read_frames, read_pixels
from monai_ext.io.formats._dicom_places import circle_sense, is_ring, line_positions
from monai_ext.io.formats._dicom_sorting import TOMOGRAPHY, frame_numbers, laterality, sort_files, why_no_bscans
from monai_ext.io.formats._facts import device_name, scan_date, site_in, whole_number, words
from monai_ext.io.formats._heidelberg import split_circles
from monai_ext.io.guard import guard
from monai_ext.scan import Pattern

if TYPE_CHECKING:
    from pydicom import Dataset

# Scan Pattern Type (CID 4272). A cube and a raster are left to their frames' places.
_CIRCLES, _CIRCLES_AND_LINES = ("128284", "128285"), ("128286", "128287")
_PATTERNS: dict[str, Pattern] = {
    **dict.fromkeys(("128281", "128283", "128288"), "series"),  # line, cross and grid
    **dict.fromkeys(("128282", "128287"), "radial"),
}
_PATTERN_WORDS: dict[str, Pattern] = {"radial": "radial", "star": "radial", "cross": "series"}


def _pattern_code(header: Dataset) -> str:
    codes = header.get("ScanPatternTypeCodeSequence")
    return str(codes[0].get("CodeValue")) if codes else ""


def _protocol(frame: Frame) -> str:
    """What the header says in words of the scan's pattern and place."""
    regions = frame.get("FrameAnatomy", "AnatomicRegionSequence") or ()
    texts = [frame.header.get(keyword) for keyword in ("SeriesDescription", "ProtocolName")]
    return " ".join(str(text) for text in (*texts, *(region.get("CodeMeaning") for region in regions)) if text)


def _spacing(frame: Frame) -> tuple[float, ...]:
    """Micrometres between rows and between A-scans, or zeros. 1 mm is what converters write if they know nothing."""
    spacing = frame.numbers("PixelMeasures", "PixelSpacing")
    return tuple(1000 * mm for mm in spacing) if len(spacing) == 2 and spacing != (1, 1) else (0, 0)


def _read(files: Sequence[Path]) -> Loaders:
    frames: list[Frame] = []
    for file in files:
        with guard(file) if len(files) > 1 else nullcontext():
            frames += read_frames(file)
    if reason := why_no_bscans(frames[0]):
        raise InputError(f"{reason}; give the tomography file")
    numbers = dict(zip(frames, frame_numbers(frames) or (), strict=False))
    frames.sort(key=lambda frame: numbers.get(frame, 0))
    circles = _circles(frames)
    return {
        name: partial(_read_series, part, numbers, is_circle=part[0] in circles, has_circles=bool(circles))
        for name, part in split_circles("series1", frames, circles.__contains__)
    }


def _circles(frames: list[Frame]) -> set[Frame]:
    code = _pattern_code(frames[0].header)
    rings = {frame for frame in frames if is_ring(frame)}
    if code in _CIRCLES or (not code and not rings and len(frames) == 1 and "circle" in words(_protocol(frames[0]))):
        return set(frames)
    if rings or code not in _CIRCLES_AND_LINES:
        return rings
    # Without places, the lines are those that share a length.
    ((usual, _),) = Counter(map(_spacing, frames)).most_common(1)
    shapes = {frame: frame.get("OphthalmicFrameLocation", "OphthalmicImageOrientation") for frame in frames}
    return {frame for frame in frames if _spacing(frame) != usual or shapes[frame] == "NONLINEAR"}


def _read_series(frames: list[Frame], numbers: dict[Frame, int], *, is_circle: bool, has_circles: bool) -> Series:
    first, header = frames[0], frames[0].header
    site = site_in(_protocol(first))
    pixels = read_pixels(frames)
    axial, lateral = _spacing(first)
    eye = EYES.get(laterality(first))
    layout = {"pattern": "circle", **circle_sense(first, eye)} if is_circle else _lines(frames, lateral)
    series = Series(
        pixels,
        axial,
        lateral,
        eye=eye,
        site="disc" if has_circles and site == "unknown" else site,
        announced=None if has_circles else _announced(frames),
        numbers=[numbers[frame] for frame in frames] if numbers else None,
        device=device_name(header.get("Manufacturer"), header.get("ManufacturerModelName")),
        acquired=_acquired(first),
        series_number=whole_number(header.get("SeriesNumber")),
        frames=[(frame.path, frame.index) for frame in frames],
        **layout,
    )
    return without_stand_ins(series) if is_converted(frames) else series


def _lines(frames: list[Frame], lateral: float) -> dict[str, Any]:
    """How straight B-scans lie, as attributes of `Series`."""
    first = frames[0]
    positions, is_anatomy = line_positions(frames, (lateral or 1) * first.header.Columns)
    between, thickness = (first.get("PixelMeasures", name) for name in ("SpacingBetweenSlices", "SliceThickness"))
    step = between or thickness
    pattern = _PATTERNS.get(code := _pattern_code(first.header))
    if not code and not first.get("OphthalmicFrameLocation", "ReferenceCoordinates"):
        pattern = next((_PATTERN_WORDS[word] for word in sorted(words(_protocol(first)) & {*_PATTERN_WORDS})), None)
    maker = str(first.header.get("Manufacturer") or "heidelberg").lower()
    # Without places, the habit of starting inferiorly is known of Heidelberg only.
    knows_sides = is_anatomy or (positions is None and "heidelberg" in maker)
    return {
        "bscan": 1000 * float(step) if step and step != 1 else None,
        "origin": "estimated" if len(frames) > 1 and positions is None and thickness and not between else "read",
        "pattern": pattern if len(frames) > 1 else None,
        "positions": positions,
        "bscan_order": "inferior-first" if knows_sides else None,
    }


def _announced(frames: list[Frame]) -> int | None:
    """The frames that the per-frame groups, a concatenation or the acquisition's count of files call for."""
    header, files = frames[0].header, len({frame.path for frame in frames})
    total = header.get("InConcatenationTotalNumber") or (header.get("ImagesInAcquisition") if files > 1 else None)
    if total:
        return round(len(frames) * total / files) if total > files and total != len(frames) else None
    return len(header.get("PerFrameFunctionalGroupsSequence") or ()) if files == 1 else None


def _acquired(frame: Frame) -> date | None:
    """Not the content's date, which a converter sets to that of converting."""
    header = frame.header
    taken = (header.get("AcquisitionDateTime"), frame.get("FrameContent", "FrameAcquisitionDateTime"))
    for text in (*taken, *map(header.get, ("AcquisitionDate", "SeriesDate", "StudyDate"))):
        if (found := re.match(r"(\d{4})(\d\d)(\d\d)", str(text))) and found[0] != header.get("PatientBirthDate"):
            return scan_date(*map(int, found.groups()))
    return None


def announces_tomography(path: Path) -> bool:
    """Whether a file's first bytes say that it holds B-scans."""
    return path.is_file() and TOMOGRAPHY.encode() in head(path, 256)


def _has_signature(path: Path) -> bool:
    """Scanners and archives often name DICOM files by number or UID. DICOMDIR only lists them."""
    return path.name.upper() != "DICOMDIR" and head(path, 132)[128:] == b"DICM"


FORMAT = Format(
    (".dcm", ".dicom"), lambda path: _read([path]), has_signature=_has_signature, sort=sort_files, read_joined=_read
)
