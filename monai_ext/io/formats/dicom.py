"""Ophthalmic Tomography DICOM."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.display import to_display, to_grey
from monai_ext.io.format import EYES, Format, Series, check_size, head, single
from monai_ext.io.layout import find_layout

if TYPE_CHECKING:
    from pydicom import Dataset

_STORAGE = "1.2.840.10008.5.1.4.1.1."
_NOT_BSCANS = {
    _STORAGE + "77.1.5.1": "a fundus photograph or localizer image",
    _STORAGE + "77.1.5.2": "a fundus photograph or localizer image",
    _STORAGE + "77.1.5.5": "a wide-field fundus photograph",
    _STORAGE + "77.1.5.6": "a wide-field fundus photograph",
    _STORAGE + "77.1.5.7": "an en face OCT or OCT angiography image",
    _STORAGE + "77.1.5.8": "OCT angiography flow",
}
_TOMOGRAPHY = _STORAGE + "77.1.5.4"
_OBFUSCATED = "Zeiss has obfuscated its pixel data, which holds no readable B-scans; export it as .img or plain DICOM"


def frame_count(dataset: "Dataset") -> int:
    """The number of frames, which a single-frame image leaves out."""
    return int(dataset.get("NumberOfFrames") or 1)


def frame_values(dataset: "Dataset", group: str, keyword: str) -> list[Any] | None:
    """An attribute per frame, from its functional groups, the shared ones or the top level; None if one lacks it."""

    def in_groups(groups: "Dataset") -> Any:
        return groups[group][0].get(keyword) if groups.get(group) else None

    shared = dataset.get("SharedFunctionalGroupsSequence")
    default = (in_groups(shared[0]) if shared else None) or dataset.get(keyword)
    count = frame_count(dataset)
    frames = dataset.get("PerFrameFunctionalGroupsSequence") or []
    values = [in_groups(frame) or default for frame in frames] if len(frames) == count else [default] * count
    return values if all(values) else None


def _first(dataset: "Dataset", group: str, keyword: str) -> Any:
    values = frame_values(dataset, group, keyword)
    return values[0] if values else None


def _check_bscans(dataset: "Dataset") -> None:
    sop_class = dataset.get("SOPClassUID")
    if sop_class in _NOT_BSCANS:
        raise InputError(f"is {_NOT_BSCANS[sop_class]}, not structural B-scans; give the tomography file")
    if sop_class != _TOMOGRAPHY and dataset.get("Modality") != "OPT":
        raise InputError("is DICOM, but not Ophthalmic Tomography B-scans; give the tomography file")
    if "LOCALIZER" in dataset.get("ImageType", ()):
        raise InputError("is a localizer image, not B-scans; give the tomography file")
    if _first(dataset, "OphthalmicFrameLocationSequence", "OphthalmicImageOrientation") == "TRANSVERSE":
        raise InputError("is an en face image, not B-scans; give the tomography file")


def _pixels(path: Path, dataset: "Dataset") -> np.ndarray:
    from pydicom.pixels import apply_color_lut, get_decoder, pixel_array

    shape = (frame_count(dataset), dataset.get("Rows") or 0, dataset.get("Columns") or 0)
    check_size(*shape)
    syntax = dataset.file_meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available:
        raise InputError(f"its compression ({syntax.name}) needs a decoder; run: pip install 'pylibjpeg[all]'")
    try:
        pixels = pixel_array(path)
    except Exception:
        if "ZEISS" in str(dataset.get("Manufacturer")).upper() and syntax.is_compressed:
            raise InputError(_OBFUSCATED) from None
        raise
    photometric = dataset.get("PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        pixels = to_grey(apply_color_lut(pixels, dataset))
    elif dataset.get("SamplesPerPixel", 1) > 1:
        pixels = to_grey(pixels)
    pixels = pixels.reshape(shape)
    return to_display(2**dataset.BitsStored - 1 - pixels if photometric == "MONOCHROME1" else pixels)


def _on_localizer(points: list[Any] | None, width_um: float) -> np.ndarray | None:
    """Positions from (row, column) pairs on the localizer, whose scale follows from a B-scan's length."""
    if not points:
        return None
    ends = np.array([(pairs[1::-1], pairs[:-3:-1]) for pairs in map(list, points)], float)
    length = np.linalg.norm(ends[0, 1] - ends[0, 0])
    return ends * width_um / length if length else None


def _in_patient(dataset: "Dataset", width_um: float) -> np.ndarray | None:
    """Positions from patient coordinates: facing the eye, the patient's left (+x) is right, and the head (+z) is up."""
    origins = frame_values(dataset, "PlanePositionSequence", "ImagePositionPatient")
    cosines = frame_values(dataset, "PlaneOrientationSequence", "ImageOrientationPatient")
    if not origins or not cosines:
        return None
    along, down = np.array(cosines, float).reshape(-1, 2, 3).transpose(1, 0, 2)
    starts = 1000 * np.array(origins, float)
    # Depth that does not run front to back is no anatomy, but the distances between the planes still hold.
    view = [(1, 0, 0), (0, 0, -1)] if abs(down[0, 1]) > 0.7 else [along[0], np.cross(down[0], along[0])]
    return np.stack([starts, starts + width_um * along], axis=1) @ np.transpose(view)


def _is_circle(points: list[Any] | None) -> bool:
    """Whether the A-scans' places on the localizer end about where they start."""
    if not points or len(points[0]) <= 4:
        return False
    path = np.reshape(points[0], (-1, 2))
    return bool(np.linalg.norm(path[-1] - path[0]) < 0.25 * np.ptp(path, axis=0).max())


def _read(path: Path) -> Series:
    from pydicom import dcmread

    dataset = dcmread(path, stop_before_pixels=True)
    _check_bscans(dataset)
    pixels = _pixels(path, dataset)
    count, _, width = pixels.shape
    measures = "PixelMeasuresSequence"
    spacing = _first(dataset, measures, "PixelSpacing")
    # 1 mm is what converters write where they know nothing.
    axial, lateral = (1000 * float(mm) for mm in spacing) if spacing and list(spacing) != [1, 1] else (0.0, 0.0)
    points = frame_values(dataset, "OphthalmicFrameLocationSequence", "ReferenceCoordinates")
    circle = _is_circle(points)
    width_um = (lateral or 1) * width
    candidates = () if circle else (_in_patient(dataset, width_um), _on_localizer(points, width_um))
    # The localizer comes last and wins: exporters fill in patient coordinates without measuring them.
    positions = next((ends for ends in reversed(candidates) if find_layout(ends, count)), None)
    between = _first(dataset, measures, "SpacingBetweenSlices")
    thickness = _first(dataset, measures, "SliceThickness")
    step = between or thickness
    side = _first(dataset, "FrameAnatomySequence", "FrameLaterality")
    return Series(
        pixels,
        axial,
        lateral,
        bscan=1000 * float(step) if step and step != 1 else None,
        origin="estimated" if count > 1 and positions is None and thickness and not between else "read",
        eye=EYES.get(dataset.get("ImageLaterality") or dataset.get("Laterality") or side or ""),
        pattern="circle" if circle else None,
        positions=positions,
    )


def _has_signature(path: Path) -> bool:
    """Scanners and archives often name DICOM files by number or UID. DICOMDIR only lists them."""
    return path.name.upper() != "DICOMDIR" and head(path, 132)[128:] == b"DICM"


FORMAT = Format((".dcm", ".dicom"), single(_read), has_signature=_has_signature)
