"""heightmap.dcm: the boundaries of a DICOM scan as a DICOM Height Map Segmentation (PS3.3 A.91)."""

import os
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from monai_ext.io.exports import dicom_common as common
from monai_ext.io.exports.dicom_common import Code, Source, coded, decimals, item
from monai_ext.io.guard import guard
from monai_ext.scan import Scan, Surfaces

if TYPE_CHECKING:
    from pydicom import Dataset

HEIGHT_MAP_STORAGE = "1.2.840.10008.5.1.4.1.1.66.8"
TOP_EDGE = 0.5
"""Heights count from the top edge of a frame, which is this far above the centre of its first row."""

_ABSENT = -1.0
_STRUCTURE = ("91723000", "SCT", "Anatomical Structure")
# CID 4273
_SURFACES: dict[str, Code] = {
    "ILM": ("280677004", "SCT", "ILM - Internal limiting membrane"),
    "RNFL-GCL": ("128289", "DCM", "Outer surface of RNFL"),
    "IPL-INL": ("128291", "DCM", "Outer surface of IPL"),
    "INL-OPL": ("128292", "DCM", "Outer surface of INL"),
    "OPL-ONL": ("128293", "DCM", "Outer surface of OPL"),
    "ELM": ("76710003", "SCT", "ELM - External limiting membrane"),
    "IS-OS": ("128295", "DCM", "Surface between Inner and Outer Segments of the photoreceptors"),
    "OS-RPE": ("128297", "DCM", "Anterior surface of the RPE"),
    "BM": ("128300", "DCM", "Outer surface of the BM"),
}


def save_height_map(
    path: str | os.PathLike[str], scan: Scan, surfaces: Surfaces, *, source: Source | None = None
) -> None:
    """Write a float frame per boundary, with a row per source frame. One that is missing or outside is padding.

    Raises:
        InputError: if the scan is not from DICOM, or its file lacks the UIDs to refer to.
    """
    from pydicom.uid import generate_uid

    source = source or Source.of(scan)
    heights = surfaces.boundaries[source.bscans].transpose(1, 0, 2) + TOP_EDGE
    heights = np.where((heights >= 0) & (heights <= scan.image.shape[1]), heights, _ABSENT).astype("<f4")
    numbers = range(1, len(heights) + 1)
    with guard(source.frames[0].path):
        index_by = ("SegmentIdentification", "ReferencedSegmentNumber")
        dataset = common.derived_object(
            source, HEIGHT_MAP_STORAGE, number=1001, label="retinal surfaces", index_by=index_by
        )
        dataset.update(
            item(
                FrameOfReferenceUID=source.header.get("FrameOfReferenceUID") or generate_uid(),
                PositionReferenceIndicator=None,
                SegmentationType="HEIGHTMAP",
                SegmentSequence=[
                    common.segment(number, name, _STRUCTURE, _SURFACES.get(name, common.RETINA))
                    for number, name in zip(numbers, surfaces.names, strict=True)
                ],
                SharedFunctionalGroupsSequence=[_shared_groups(scan, source)],
                PerFrameFunctionalGroupsSequence=[
                    item(
                        SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
                        FrameContentSequence=[item(DimensionIndexValues=number)],
                    )
                    for number in numbers
                ],
                **{"NumberOfFrames": len(heights), "Rows": heights.shape[1], "Columns": heights.shape[2]},
                **{"BitsAllocated": 32, "FloatPixelData": heights.tobytes()},
                **{"FloatPixelPaddingValue": _ABSENT, "FloatPixelPaddingRangeLimit": _ABSENT},
            )
        )
    common.note_scan(dataset, source, surfaces.names)
    common.save(Path(path), dataset)


def _shared_groups(scan: Scan, source: Source) -> Dataset:
    images, purpose = [], coded(common.SOURCE_IMAGE)
    for _, run in groupby(source.frames, lambda frame: frame.path):
        frames = list(run)
        images.append(common.reference(frames[0], PurposeOfReferenceCodeSequence=purpose))
        if "NumberOfFrames" in frames[0].header:
            images[-1].ReferencedFrameNumber = [frame.index + 1 for frame in frames]
    spacing = scan.spacing
    groups = item(
        DerivationImageSequence=[item(SourceImageSequence=images, DerivationCodeSequence=coded(common.SEGMENTATION))],
        RealWorldValueMappingSequence=[_depth_scale(spacing.axial, scan.image.shape[1])],
        PixelMeasuresSequence=[item()],
    )
    if spacing.lateral and (spacing.bscan or len(source.frames) == 1):
        groups.PixelMeasuresSequence[0].PixelSpacing = decimals(np.array([spacing.bscan or 0, spacing.lateral]) / 1000)
    if source.planes and len(source.frames) > 1:
        origins, (along, down) = source.planes
        steps = np.diff(origins, axis=0)
        step = np.linalg.norm(steps[0])
        if np.allclose(steps, steps[0], atol=0.01 * step):  # Only then are the rows a plane of even pixels.
            top = origins[0] - TOP_EDGE * down * source.frames[0].numbers("PixelMeasures", "PixelSpacing")[0]
            across = np.cross(along, down)
            across *= np.sign(across @ steps[0])
            groups.PlanePositionSequence = [item(ImagePositionPatient=decimals(top))]
            groups.PlaneOrientationSequence = [item(ImageOrientationPatient=decimals([along, across]))]
    return groups


def _depth_scale(axial_um: float | None, rows: int) -> Dataset:
    unit = ("mm", "UCUM", "mm") if axial_um else ("{pixels}", "UCUM", "pixels")
    return item(
        LUTLabel="DEPTH",
        LUTExplanation="Depth below the top of the source frame",
        MeasurementUnitsCodeSequence=coded(unit),
        DoubleFloatRealWorldValueFirstValueMapped=0.0,
        DoubleFloatRealWorldValueLastValueMapped=float(rows),
        RealWorldValueIntercept=0.0,
        RealWorldValueSlope=axial_um / 1000 if axial_um else 1.0,
    )
