"""One B-scan with its results drawn on it."""

import os

import numpy as np
from PIL import Image, ImageColor, ImageDraw

from monai_ext.errors import InputError
from monai_ext.io import atomic_write
from monai_ext.report.style import FLUID_COLOUR, UNRELIABLE_COLOUR, boundary_colours, grey_levels
from monai_ext.scan import Scan, Surfaces

_BAR_ROWS = 6


def draw_overlay(image_2d: np.ndarray, surfaces: Surfaces, index: int) -> Image.Image:
    """Draw B-scan `index` of `surfaces` on its (rows, A-scans) image, uint8 or float in [0, 1].

    Returns:
        An RGB picture of the same size with the boundaries, the outline of fluid, and a red bar along the
        bottom edge under unreliable A-scans.
    """
    width = surfaces.boundaries.shape[2]
    if image_2d.ndim != 2 or image_2d.shape[1] != width:
        raise InputError(f"an image of shape {image_2d.shape} is not one B-scan of {width} A-scans")
    rows = len(image_2d)
    picture = Image.fromarray(grey_levels(image_2d)).convert("RGB")
    if surfaces.fluid is not None and surfaces.fluid[index].any():
        picture.paste(ImageColor.getrgb(FLUID_COLOUR), mask=Image.fromarray(_outline(surfaces.fluid[index])))
    draw = ImageDraw.Draw(picture)
    for line, colour in zip(surfaces.boundaries[index], boundary_colours(surfaces.names), strict=True):
        points = np.column_stack([np.arange(width), np.rint(line).clip(-1, rows)])
        for start, stop in _runs(np.isfinite(line)):
            draw.line([*points[start], *points[start:stop].ravel().tolist()], fill=colour)
    for start, stop in _runs(~surfaces.reliable[index]):
        draw.rectangle((start, rows - _BAR_ROWS, stop - 1, rows - 1), fill=UNRELIABLE_COLOUR)
    return picture


def write_overlay(path: str | os.PathLike[str], scan: Scan, surfaces: Surfaces) -> None:
    """Write the overlay of the central B-scan as a PNG."""
    index = len(scan.image) // 2
    with atomic_write(path) as temporary:
        # Speckle hardly compresses, so trying harder only costs time.
        draw_overlay(scan.image[index], surfaces, index).save(temporary, "PNG", compress_level=1)


def _runs(mask: np.ndarray) -> list[list[int]]:
    """The [start, stop) of each run of True."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def _outline(mask: np.ndarray) -> np.ndarray:
    around = np.pad(mask, 1)
    return mask & ~(around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:])
