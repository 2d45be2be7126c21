"""segmentation.dcm: the label map of a DICOM scan as a DICOM Label Map Segmentation."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from monai_ext.io.exports import dicom_common as common
from monai_ext.io.exports.dicom_common import Source, coded, decimals, item
from monai_ext.io.exports.label_maps import label_map, label_names
from monai_ext.io.guard import guard
from monai_ext.scan import Scan, Surfaces

if TYPE_CHECKING:
    from pydicom import Dataset

LABEL_MAP_STORAGE = "1.2.840.10008.5.1.4.1.1.66.7"

_BACKGROUND = ("125040", "DCM", "Background")
_TISSUE = ("85756007", "SCT", "Tissue")
_ABNORMAL, _OEDEMA = ("49755003", "SCT", "Morphologically abnormal structure"), ("79654002", "SCT", "Edema")


def save_dicom_seg(path: str | os.PathLike[str], scan: Scan, surfaces: Surfaces) -> None:
    """Write the segments of `label_map`, each frame referring to its source frame.

    Raises:
        InputError: if the scan is not from DICOM, or its file lacks the UIDs to refer to.
    """
    write_dicom_seg(Path(path), label_map(surfaces, scan.image.shape[1]), scan, surfaces, Source.of(scan))


def write_dicom_seg(path: Path, labels: np.ndarray, scan: Scan, surfaces: Surfaces, source: Source) -> None:
    """`save_dicom_seg`, for a `label_map` and a `Source` that are at hand."""
    labels = labels.transpose(scan.file_axes).T  # as the source's frames lie
    with guard(source.frames[0].path):
        index_by = (
            ("PlanePosition", "ImagePositionPatient") if source.planes else ("FrameContent", "InStackPositionNumber")
        )
        dataset = common.derived_object(
            source, LABEL_MAP_STORAGE, number=1000, label="retinal layers", index_by=index_by
        )
        dataset.update(
            item(
                **{"SegmentationType": "LABELMAP", "SegmentsOverlap": "NO", "SegmentSequence": _segments(surfaces)},
                **{"NumberOfFrames": len(labels), "Rows": labels.shape[1], "Columns": labels.shape[2]},
                **{"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7, "PixelRepresentation": 0},
                PresentationLUTShape="IDENTITY",
            )
        )
        dataset.add_new("PixelPaddingValue", "US", 0)
        dataset.add_new("PixelData", "OB", b"".join(labels[index].tobytes() for index in source.bscans))
        _describe_frames(dataset, source)
    common.note_scan(dataset, source, surfaces.names)
    common.save(path, dataset)


def _describe_frames(dataset: Dataset, source: Source) -> None:
    purpose, derivation = coded(common.SOURCE_IMAGE), coded(common.SEGMENTATION)
    dataset.SharedFunctionalGroupsSequence, dataset.PerFrameFunctionalGroupsSequence = [item()], []
    for frame in source.frames:
        image = common.reference(frame, SpatialLocationsPreserved="YES", PurposeOfReferenceCodeSequence=purpose)
        if "NumberOfFrames" in frame.header:
            image.ReferencedFrameNumber = frame.index + 1
        origin = item(SourceImageSequence=[image], DerivationCodeSequence=derivation)
        dataset.PerFrameFunctionalGroupsSequence.append(item(DerivationImageSequence=[origin]))
    if source.planes:
        _place(dataset, source, *source.planes)
        return
    # Without a frame of reference, the frames are tied to their source frames only.
    dataset.PatientOrientation = source.header.get("PatientOrientation")
    for number, groups in enumerate(dataset.PerFrameFunctionalGroupsSequence, 1):
        groups.FrameContentSequence = [item(StackID="1", InStackPositionNumber=number, DimensionIndexValues=number)]


def _place(dataset: Dataset, source: Source, origins: np.ndarray, axes: np.ndarray) -> None:
    first = source.frames[0]
    dataset.FrameOfReferenceUID, dataset.PositionReferenceIndicator = source.header.FrameOfReferenceUID, None
    heights = origins @ np.cross(*axes[::-1])
    steps = np.diff(np.sort(heights))
    measures = item(PixelSpacing=decimals(first.numbers("PixelMeasures", "PixelSpacing")))
    thickness = first.get("PixelMeasures", "SliceThickness") or (steps.min() if len(steps) else None)
    measures.SliceThickness = thickness and decimals(float(thickness))
    if len(steps) and np.allclose(steps, steps.mean(), rtol=0.01):
        measures.SpacingBetweenSlices = decimals(steps.mean())
    (shared,) = dataset.SharedFunctionalGroupsSequence
    shared.PixelMeasuresSequence = [measures]
    shared.PlaneOrientationSequence = [item(ImageOrientationPatient=decimals(axes))]
    ranks = heights.argsort().argsort().tolist()
    for groups, origin, rank in zip(dataset.PerFrameFunctionalGroupsSequence, origins, ranks, strict=True):
        groups.PlanePositionSequence = [item(ImagePositionPatient=decimals(origin))]
        groups.FrameContentSequence = [item(DimensionIndexValues=rank + 1)]


def _segments(surfaces: Surfaces) -> list[Dataset]:
    segments = [common.segment(0, "Background", _BACKGROUND, _BACKGROUND)]
    for number, name in enumerate(label_names(surfaces), 1):
        category, kind = (_TISSUE, common.RETINA) if number < len(surfaces.names) else (_ABNORMAL, _OEDEMA)
        segments.append(common.segment(number, name, category, kind))
    return segments
