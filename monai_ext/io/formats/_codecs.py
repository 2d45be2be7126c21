"""Decoding the compressed frames of DICOM and Topcon files."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from monai_ext.errors import InputError

_END_OF_IMAGE = b"\xff\xd9"
_MOST_THREADS = 16


def decode_frames(frames: Sequence[bytes], codec: str, shape: tuple[int, int]) -> np.ndarray:
    """Decode to (frames, rows, columns), with a last axis for colour, on all cores: JPEG 2000 is slow.

    Args:
        frames: one compressed picture each.
        codec: `jpeg`, `jpegls` or `jpeg2k`.
        shape: the rows and columns that the file's header gives.
    """
    import imagecodecs

    decode = getattr(imagecodecs, f"{codec}_decode")

    def decoded(frame: bytes) -> np.ndarray:
        # Decoders fill in what a cut frame lacks. Bytes after the last marker are padding.
        if _END_OF_IMAGE not in frame.rstrip(b"\0")[-8:]:
            raise InputError("a B-scan is cut short; copy or export the file again")
        pixels = decode(frame)
        if pixels.shape[:2] != shape:
            raise InputError("a B-scan differs in size from the header; export it again")
        return pixels

    first = decoded(frames[0])
    volume = np.empty((len(frames), *first.shape), first.dtype)
    volume[0] = first

    def fill(index: int) -> None:
        volume[index] = decoded(frames[index])

    with ThreadPoolExecutor(min(os.process_cpu_count() or 1, _MOST_THREADS)) as pool:
        list(pool.map(fill, range(1, len(frames))))
    return volume
