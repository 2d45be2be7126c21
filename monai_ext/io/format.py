"""What a file format provides. Each module in `formats` defines one `FORMAT` and is found by itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from monai_ext.errors import InputError
from monai_ext.scan import Eye, Origin, Pattern, Surfaces

MAX_VOXELS = 2**30
MAX_SIDE = 2**14

EYES: dict[str, Eye] = {"OD": "right", "R": "right", "OS": "left", "L": "left"}


@dataclass(frozen=True, eq=False)
class Series:
    """One acquisition as its file has it: not yet scaled, ordered or checked.

    Attributes:
        pixels: (B-scans, rows, A-scans) of any real dtype.
        axial, lateral, bscan: spacing in micrometres; None or 0 where the file has none.
        origin: where that spacing comes from.
        pattern: None leaves it to `positions`; without them, several B-scans are a volume.
        positions: as in `Scan`, but of the B-scans' outer edges. Without `lateral` they only give the order.
        affine, file_axes: as in `Scan`.
    """

    pixels: np.ndarray
    axial: float | None = None
    lateral: float | None = None
    bscan: float | None = None
    origin: Origin = "read"
    eye: Eye | None = None
    pattern: Pattern | None = None
    positions: np.ndarray | None = None
    affine: np.ndarray | None = None
    file_axes: tuple[int, ...] = (2, 1, 0)


Loaders = Mapping[str, Callable[[], Series]]
"""A loader for each series of a file, by name, so that one can fail and leave the others."""


@dataclass(frozen=True)
class Format:
    """A file format. Its functions raise `InputError` without the file's name, which the caller adds.

    Attributes:
        suffixes: lower case, with the dot.
        read: lists a file's series.
        read_labels: reads each grader's boundaries, given a file and the scan's width if known.
        is_scan: tells scans from strays with the same suffix when a folder is searched.
        companions: lists the other files that a file refers to.
        has_signature: recognises a file whose suffix says nothing.
    """

    suffixes: tuple[str, ...]
    read: Callable[[Path], Loaders]
    read_labels: Callable[[Path, int | None], list[Surfaces]] | None = None
    is_scan: Callable[[Path], bool] = lambda path: True
    companions: Callable[[Path], Sequence[Path]] = lambda path: ()
    has_signature: Callable[[Path], bool] = lambda path: False


def single(read: Callable[[Path], Series]) -> Callable[[Path], Loaders]:
    """Adapt the reader of a format that holds one series per file."""
    return lambda path: {"": partial(read, path)}


def check_size(*shape: int) -> None:
    """Refuse a shape that is empty or past the limits. Call it with a header's numbers, before reading pixels."""
    size = " x ".join(map(str, shape))
    if min(shape) < 1:
        raise InputError(f"holds no image (its size is {size}); export it again")
    if max(shape) > MAX_SIDE or np.prod(shape, dtype=float) > MAX_VOXELS:
        raise InputError(
            f"a size of {size} is past the limit of {MAX_SIDE:,} per axis and {MAX_VOXELS:,} pixels; "
            "export it again if it is damaged, or else split it"
        )


def read_array(path: Path, offset: int, dtype: str, shape: tuple[int, ...]) -> np.ndarray:
    """Read an array stored uncompressed at byte `offset`, once it is known to fit in the limits and the file."""
    check_size(*shape)
    count = int(np.prod(shape))
    if offset + count * np.dtype(dtype).itemsize > path.stat().st_size:
        raise InputError("the file is truncated; copy or export it again")
    return np.fromfile(path, dtype, count, offset=offset).reshape(shape)


def head(path: Path, size: int) -> bytes:
    """The first `size` bytes of a file."""
    with path.open("rb") as file:
        return file.read(size)
