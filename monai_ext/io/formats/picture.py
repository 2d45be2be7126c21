"""PNG, JPEG, BMP and TIFF pictures, alone or as a stack. Their dots per inch are no spacing and are ignored."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.display import to_display, to_grey
from monai_ext.io.format import Format, Series, check_size, single
from monai_ext.io.guard import guard

_GREY_MODES = ("L", "I", "F", "I;16", "I;16B", "I;16L")
_SMALLEST_LOCALIZER = 384


def _pages(path: Path) -> Iterator[np.ndarray]:
    """Each page of a file as (rows, A-scans)."""
    if path.suffix.lower() in (".tif", ".tiff"):
        import tifffile

        with tifffile.TiffFile(path) as tiff:
            pages = [page.aspage() for page in tiff.pages if not page.aspage().is_reduced]
            _check_complete(tiff)
            # Pillow has no 64-bit samples, and tifffile alone has no LZW or JPEG decoder.
            if all(page.bitspersample == 64 and page.ndim == 2 for page in pages):
                for page in pages:
                    check_size(len(pages), *page.shape)
                    yield page.asarray()
                return
    from PIL import Image, ImageSequence

    try:
        picture = Image.open(path, formats=("PNG", "JPEG", "BMP", "TIFF"))
    except Image.DecompressionBombError:
        raise InputError("its size is past the limit for one picture; export it again if it is damaged") from None
    with picture:
        count = getattr(picture, "n_frames", 1)
        for frame in ImageSequence.Iterator(picture):
            check_size(count, frame.height, frame.width)
            yield np.array(frame) if frame.mode in _GREY_MODES else to_grey(np.asarray(frame.convert("RGB")))


def _check_complete(tiff: Any) -> None:
    """Refuse a TIFF whose last page points to another: both libraries would return the pages before the cut."""
    tiff.filehandle.seek(tiff.pages.next_page_offset)
    if tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize):
        raise InputError("the file is truncated; copy or export it again")


def _is_en_face(page: np.ndarray) -> bool:
    """Whether a grey picture is a view of the fundus: square, with neither dark vitreous nor layers."""
    side = len(page)
    if page.shape[1] != side or side < _SMALLEST_LOCALIZER:
        return False
    block = side // 64
    coarse = to_display(page[None])[0, : 64 * block, : 64 * block].reshape(64, block, 64, block).mean(axis=(1, 3))
    centre = coarse[10:-10, 10:-10]  # clear of a round mask
    dark, bright = np.percentile(centre, [10, 90])
    down, along = (np.mean(np.diff(centre, axis=axis) ** 2) for axis in (0, 1))
    return bool(dark > 0.28 * bright and down < 1.5 * along)


def read_pictures(files: Sequence[Path]) -> np.ndarray:
    """Read all pages of `files`, in order, as (B-scans, rows, A-scans)."""
    pages: list[np.ndarray] = []
    for file in files:
        with guard(file) if len(files) > 1 else nullcontext():
            for page in _pages(file):
                if pages and page.shape != pages[0].shape:
                    raise InputError(
                        f"a picture of {page.shape} follows ones of {pages[0].shape}; keep one scan's B-scans only"
                    )
                check_size(max(len(files), len(pages) + 1), *page.shape)
                pages.append(page)
    if len({page.dtype for page in pages}) > 1:
        pages = [to_display(page[None])[0] for page in pages]
    return np.stack(pages)


def read_stack(files: Sequence[Path]) -> Series:
    """Read pictures that nothing describes as the B-scans of one scan."""
    pixels = read_pictures(files)
    if len(pixels) == 1 and _is_en_face(pixels[0]):
        raise InputError("looks like a fundus or localizer image, not a B-scan; give the B-scans instead")
    return Series(pixels)


FORMAT = Format((".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff"), single(lambda path: read_stack([path])))
