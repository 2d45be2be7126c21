"""The frames of a DICOM file: what its header says of each, and their pixels."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.display import to_grey
from monai_ext.io.format import TRUNCATED, check_size, cut_short
from monai_ext.io.formats._codecs import decode_frames

if TYPE_CHECKING:
    from pydicom import Dataset

_OBFUSCATED = "Zeiss has obfuscated its pixel data, which holds no readable B-scans; export it as .img or plain DICOM"


@dataclass(frozen=True, eq=False)
class Frame:
    """One frame of a file, counted from 0.

    Attributes:
        groups: its own functional groups, and then those that all frames share.
    """

    path: Path
    header: Dataset
    index: int
    groups: tuple[Dataset, ...]

    def get(self, group: str, keyword: str) -> Any:
        """An attribute from a functional group such as `PixelMeasures`, or else from the top level."""
        for groups in self.groups:
            if (items := groups.get(f"{group}Sequence")) and (value := items[0].get(keyword)) not in (None, ""):
                return value
        return self.header.get(keyword)

    def numbers(self, group: str, keyword: str) -> tuple[float, ...]:
        """Likewise for an attribute of several numbers; empty if it is absent."""
        values = self.get(group, keyword)
        return tuple(map(float, values)) if hasattr(values, "__len__") else ()


def read_frames(path: Path) -> list[Frame]:
    from pydicom import dcmread

    header = dcmread(path, stop_before_pixels=True)
    count = int(header.get("NumberOfFrames") or 1)
    check_size(count)
    shared = tuple(header.get("SharedFunctionalGroupsSequence") or ())[:1]
    own = header.get("PerFrameFunctionalGroupsSequence") or ()
    return [Frame(path, header, i, (own[i], *shared) if len(own) >= count else shared) for i in range(count)]


def read_pixels(frames: list[Frame]) -> np.ndarray:
    """(frames, rows, columns) in grey, of frames from any files."""
    check_size(len(frames), frames[0].header.get("Rows") or 0, frames[0].header.get("Columns") or 0)
    wanted: dict[Path, list[int]] = {}
    for frame in frames:
        wanted.setdefault(frame.path, []).append(frame.index)
    arrays = {path: _file_pixels(path, indices) for path, indices in wanted.items()}
    if len(arrays) == 1:
        return arrays[frames[0].path]
    remaining = {path: iter(array) for path, array in arrays.items()}
    return np.stack([next(remaining[frame.path]) for frame in frames])


def _file_pixels(path: Path, indices: list[int]) -> np.ndarray:
    from pydicom import dcmread
    from pydicom.pixels import apply_color_lut

    dataset = dcmread(path)
    if "PixelData" not in dataset and "FloatPixelData" not in dataset:
        raise InputError(TRUNCATED)
    try:
        pixels = _decoded(dataset, indices)
    except Exception:
        if "ZEISS" in str(dataset.get("Manufacturer")).upper() and dataset.file_meta.TransferSyntaxUID.is_compressed:
            raise InputError(_OBFUSCATED) from None
        raise
    photometric = dataset.get("PhotometricInterpretation")
    if photometric == "PALETTE COLOR":
        return to_grey(apply_color_lut(pixels, dataset))
    if pixels.ndim == 4:
        return to_grey(pixels)
    return 2**dataset.BitsStored - 1 - pixels if photometric == "MONOCHROME1" else pixels


def _decoded(dataset: Dataset, indices: list[int]) -> np.ndarray:
    from pydicom import uid
    from pydicom.encaps import generate_frames
    from pydicom.pixels import pixel_array

    syntax = dataset.file_meta.TransferSyntaxUID
    count, shape = int(dataset.get("NumberOfFrames") or 1), (dataset.Rows, dataset.Columns)
    check_size(count, *shape)
    codecs = {
        "jpeg": uid.JPEGTransferSyntaxes,
        "jpegls": uid.JPEGLSTransferSyntaxes,
        "jpeg2k": uid.JPEG2000TransferSyntaxes,
    }
    for codec, syntaxes in codecs.items():
        if syntax in syntaxes:
            frames = list(generate_frames(dataset.PixelData, number_of_frames=count))
            if len(frames) < count:
                raise cut_short(len(frames), count)
            return decode_frames([frames[index] for index in indices], codec, shape)
    if syntax not in (*uid.UncompressedTransferSyntaxes, uid.RLELossless):
        raise InputError("its compression is not supported; export it uncompressed, or as JPEG 2000")
    frame_bytes = dataset.Rows * dataset.Columns * dataset.BitsAllocated // 8
    if not syntax.is_compressed and (held := len(dataset.get("PixelData", b"")) // frame_bytes) in range(1, count):
        raise cut_short(held, count)
    pixels = pixel_array(dataset, allow_excess_frames=False)
    pixels = pixels.reshape(count, *shape, *([-1] if dataset.get("SamplesPerPixel", 1) > 1 else []))
    return pixels if indices == list(range(count)) else pixels[indices]
