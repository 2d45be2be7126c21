"""What the DICOM objects that we derive from a scan share. They refer to its frames by UID, and name no patient."""

import json
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monai_ext import __version__
from monai_ext.errors import InputError
from monai_ext.io.files import atomic_write
from monai_ext.io.formats._dicom_converted import is_converted
from monai_ext.io.formats._dicom_frames import Frame, read_frames
from monai_ext.io.formats._dicom_sorting import TOMOGRAPHY, laterality
from monai_ext.io.guard import guard
from monai_ext.scan import Scan

if TYPE_CHECKING:
    from pydicom import Dataset

Code = tuple[str, str, str]
"""A coded concept's value, scheme and meaning."""

SOURCE_IMAGE: Code = ("121322", "DCM", "Source Image for Image Processing Operation")
SEGMENTATION: Code = ("113076", "DCM", "Segmentation")
RETINA: Code = ("5665001", "SCT", "Retina")

_PRIVATE_GROUP, _PRIVATE_CREATOR = 0x0063, "octlayers 1"
_UIDS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID")
_LEFT_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber", "ReferringPhysicianName"),
    *("StudyID", "StudyDate", "StudyTime", "ContentDescription", "ContentCreatorName"),
)
_ALWAYS_LOSSY = ("1.2.840.10008.1.2.4.50", "1.2.840.10008.1.2.4.51")
_PERHAPS_LOSSY = ("1.2.840.10008.1.2.4.81", "1.2.840.10008.1.2.4.91", "1.2.840.10008.1.2.4.203")


def is_dicom(scan: Scan) -> bool:
    """Whether the scan was read from DICOM, and so can have DICOM objects derived from it."""
    return bool(scan.frames)


@dataclass(frozen=True)
class Source:
    """The frames that a scan was read from: as their one file stores them, or in the scan's order if in several.

    Attributes:
        bscans: the scan's index of each frame.
    """

    frames: list[Frame]
    bscans: list[int]

    @classmethod
    def of(cls, scan: Scan) -> Source:
        """Raises `InputError` if the scan is not from DICOM, or its files lack the UIDs to refer to."""
        if not is_dicom(scan):
            raise InputError(f"{scan.source or 'array'}: a DICOM Segmentation needs a DICOM scan to refer to")
        files: dict[Path, list[Frame]] = {}
        for path in dict(scan.frames):
            with guard(path):
                files[path] = read_frames(path)
                if missing := [keyword for keyword in _UIDS if not files[path][0].header.get(keyword)]:
                    raise InputError(
                        f"has no {missing[0]}, so a DICOM Segmentation cannot refer to it; export it again"
                    )
        bscans = list(range(len(scan.frames)))
        if len(files) == 1:
            bscans.sort(key=scan.frames.__getitem__)
        return cls([files[path][index] for path, index in map(scan.frames.__getitem__, bscans)], bscans)

    @property
    def header(self) -> Dataset:
        return self.frames[0].header

    @cached_property
    def planes(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The (frames, 3) origins and the (2, 3) axes of the frames, if they are parallel planes in the patient."""
        origins = [frame.numbers("PlanePosition", "ImagePositionPatient") for frame in self.frames]
        cosines = {frame.numbers("PlaneOrientation", "ImageOrientationPatient") for frame in self.frames}
        is_given = {*map(len, origins)} == {3} and [*map(len, cosines)] == [6]
        has_scale = self.header.get("FrameOfReferenceUID") and self.frames[0].numbers("PixelMeasures", "PixelSpacing")
        if not (is_given and has_scale) or is_converted(self.frames):
            return None
        axes = np.reshape(cosines.pop(), (2, 3))
        return (np.array(origins), axes) if len(np.unique(origins @ np.cross(*axes))) == len(origins) else None


def item(**values: Any) -> Dataset:
    from pydicom import Dataset

    dataset = Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def coded(code: Code) -> list[Dataset]:
    return [item(CodeValue=code[0], CodingSchemeDesignator=code[1], CodeMeaning=code[2])]


def decimals(values: Any) -> list[str]:
    """Numbers in the 16 characters that a decimal string allows."""
    return [f"{value + 0.0:.9g}" for value in np.ravel(values)]


def reference(frame: Frame, **more: Any) -> Dataset:
    header = frame.header
    sop_class = header.get("SOPClassUID", TOMOGRAPHY)
    return item(ReferencedSOPClassUID=sop_class, ReferencedSOPInstanceUID=header.SOPInstanceUID, **more)


def segment(number: int, name: str, category: Code, kind: Code) -> Dataset:
    family = coded(("123110", "DCM", "Artificial Intelligence"))
    algorithm = item(AlgorithmName="octlayers", AlgorithmFamilyCodeSequence=family, AlgorithmVersion=__version__)
    return item(
        SegmentNumber=number,
        SegmentLabel=name.replace("\\", "/")[:64],
        SegmentedPropertyCategoryCodeSequence=coded(category),
        SegmentedPropertyTypeCodeSequence=coded(kind),
        SegmentAlgorithmType="AUTOMATIC",
        SegmentAlgorithmName="octlayers",
        SegmentationAlgorithmIdentificationSequence=[algorithm],
    )


def derived_object(source: Source, sop_class: str, *, number: int, label: str, index_by: tuple[str, str]) -> Dataset:
    """All but the pixels, the segments and the functional groups of a segmentation of `source`.

    Args:
        number, label: of the new series.
        index_by: the functional group and the attribute in it that tell the frames apart.
    """
    from pydicom.tag import Tag
    from pydicom.uid import generate_uid

    now, organization = datetime.now(), generate_uid()
    instances = defaultdict(list)
    for frame in {frame.path: frame for frame in source.frames}.values():
        instances[frame.header.SeriesInstanceUID].append(reference(frame))
    group, keyword = index_by
    side = laterality(source.frames[0])
    return item(
        SpecificCharacterSet="ISO_IR 192",
        **dict.fromkeys(_LEFT_EMPTY),
        **{"SOPClassUID": sop_class, "SOPInstanceUID": generate_uid(), "InstanceNumber": 1},
        **{"StudyInstanceUID": source.header.StudyInstanceUID, "SeriesInstanceUID": generate_uid()},
        **{"Modality": "SEG", "SeriesNumber": number, "Laterality": side if side in ("L", "R") else None},
        SeriesDescription=f"{label.capitalize()}, for research use only",
        ContentLabel=label.upper().replace(" ", "_"),
        **{"ContentDate": now.strftime("%Y%m%d"), "ContentTime": now.strftime("%H%M%S")},
        **{"Manufacturer": "octlayers", "ManufacturerModelName": "octlayers"},
        **{"SoftwareVersions": __version__, "DeviceSerialNumber": "none"},
        **{"ImageType": ["DERIVED", "PRIMARY"], "SamplesPerPixel": 1, "PhotometricInterpretation": "MONOCHROME2"},
        **_lossiness(source),
        DimensionOrganizationSequence=[item(DimensionOrganizationUID=organization)],
        DimensionIndexSequence=[
            item(
                DimensionOrganizationUID=organization,
                DimensionIndexPointer=Tag(keyword),
                FunctionalGroupPointer=Tag(f"{group}Sequence"),
            )
        ],
        ReferencedSeriesSequence=[
            item(SeriesInstanceUID=uid, ReferencedInstanceSequence=members) for uid, members in instances.items()
        ],
    )


def _lossiness(source: Source) -> dict[str, Any]:
    """What is derived from a lossy image must say so."""
    for header in (frame.header for frame in source.frames):
        said, syntax = header.get("LossyImageCompression"), header.file_meta.TransferSyntaxUID
        if said == "01" or syntax in _ALWAYS_LOSSY or (syntax in _PERHAPS_LOSSY and not said):
            details = ("LossyImageCompressionRatio", "LossyImageCompressionMethod")
            return {"LossyImageCompression": "01", **{name: header.get(name) for name in details if header.get(name)}}
    return {"LossyImageCompression": "00"}


def note_scan(dataset: Dataset, source: Source, names: tuple[str, ...]) -> None:
    """Keep in a private block what reading the object back as labels needs, and the standard has no place for."""
    note = {"names": names, "bscans": source.bscans}
    dataset.private_block(_PRIVATE_GROUP, _PRIVATE_CREATOR, create=True).add_new(0x01, "UT", json.dumps(note))


def noted_scan(dataset: Dataset) -> dict[str, Any]:
    """The `names` of the boundaries and the scan's index of each frame, `bscans`; empty if not noted."""
    if _PRIVATE_CREATOR not in dataset.private_creators(_PRIVATE_GROUP):
        return {}
    return json.loads(dataset.private_block(_PRIVATE_GROUP, _PRIVATE_CREATOR)[0x01].value)


def save(path: Path, dataset: Dataset) -> None:
    from pydicom.uid import ExplicitVRLittleEndian

    dataset.ensure_file_meta()
    dataset.file_meta.TransferSyntaxUID = ExplicitVRLittleEndian
    with atomic_write(path) as temporary:
        dataset.save_as(temporary, enforce_file_format=True)
