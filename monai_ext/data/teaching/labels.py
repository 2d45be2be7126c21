"""A scan's model labels: the teacher's lines, checked against the pixels and against what is known of the scan."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy import ndimage

from monai_ext.data.teaching.lines import DOUBT_RANGE, fit_lines
from monai_ext.data.teaching.views import SPACING, Teacher, Views, look
from monai_ext.inference import guess_axial_scale
from monai_ext.scan import Scan

UNKNOWN = -1.0

# Brightness, from the vitreous at 0 to the RPE at 1.
_FLUID_BRIGHTNESS, _TISSUE_BRIGHTNESS = 0.17, 0.35
_LEAST_ELLIPSOID_CONTRAST = 0.1

_OEDEMA_REACH = 40  # A-scans from found fluid, within which a teacher may have missed small cysts.
_DETACHED_ROWS = 19  # No outer segments are this long.
_LEAST_TISSUE_ROWS = 70  # Of retina and choroid together.


class ModelLabels(NamedTuple):
    """One B-scan at `SPACING` with its labels, as `BScans` describes them; `fluid` is None if nothing says."""

    image: np.ndarray
    boundaries: np.ndarray
    fluid: np.ndarray | None
    hidden: np.ndarray
    doubt: np.ndarray


def label_scan(
    teacher: Teacher, scan: Scan, names: Sequence[str], *, lesions: Mapping[str, np.ndarray], dry: bool = False
) -> Iterator[ModelLabels]:
    """Label each B-scan with the boundaries `names`.

    Args:
        lesions: drawn bool masks like the scan's image, by kind.
        dry: the scan is known to hold no fluid.
    """
    size = _size_at_spacing(teacher, scan)
    for index, bscan in enumerate(scan.image):
        image = np.array(Image.fromarray(bscan).resize(size, Image.Resampling.BILINEAR))
        drawn = {
            kind: np.array(Image.fromarray(mask[index]).resize(size, Image.Resampling.NEAREST))
            for kind, mask in lesions.items()
        }
        yield _label_bscan(look(teacher, image, names), image, list(names), drawn, dry)


def _size_at_spacing(teacher: Teacher, scan: Scan) -> tuple[int, int]:
    """A-scans and rows. A scan of unknown spacing is labelled at the scale at which it would be segmented."""
    count, rows, width = scan.image.shape
    if scan.spacing.axial:
        axial = scan.spacing.axial / SPACING.axial  # type: ignore[operator]
    else:
        axial = guess_axial_scale(teacher(Scan(scan.image[count // 2, None])))
    lateral = (scan.spacing.lateral or SPACING.lateral) / SPACING.lateral  # type: ignore[operator]
    return round(width * lateral), round(rows * axial)


def _label_bscan(
    views: Views, image: np.ndarray, names: list[str], drawn: Mapping[str, np.ndarray], dry: bool
) -> ModelLabels:
    rows, doubt = fit_lines(views, names, drawn, None if dry else drawn.get("IRF", views.agreed_fluid))
    outlined = np.any([mask.any(axis=0) for mask in drawn.values()], axis=0)
    unseen = (views.no_layers.mean(axis=0) >= 0.5) & ~outlined
    rows[:, unseen] = np.nan
    line = dict(zip(names, rows, strict=True))
    brightness = _brightness(image, np.median(views.rows, axis=0))
    # A teacher also gives up on retina that is merely strange to it, so the pixels must show that tissue is missing.
    hidden = unseen & ((brightness > _TISSUE_BRIGHTNESS).sum(axis=0) < _LEAST_TISSUE_ROWS)
    if "IS-OS" in names:
        doubt[names.index("IS-OS"), _ellipsoid_is_gone(brightness, line["IS-OS"])] = DOUBT_RANGE[1]

    fluid: np.ndarray | None = None
    if dry:
        fluid = np.zeros(image.shape)
    elif outlines := [drawn[kind] for kind in ("IRF", "SRF") if kind in drawn]:
        fluid = np.any(outlines, axis=0).astype(float)
    elif views.fluid is not None:
        fluid = _agreed_fluid(views.fluid, brightness, line)
    return ModelLabels(image, rows, fluid, hidden, doubt)


def _brightness(image: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The smoothed image, scaled from the vitreous at 0 to the retina's brightest band at 1."""
    smoothed = ndimage.gaussian_filter(image.astype(np.float32), (0.8, 1.5))
    depth = np.arange(len(image))[:, None]
    top, bottom = np.fmin.reduce(rows), np.fmax.reduce(rows)
    vitreous = smoothed[(depth > top - 25) & (depth < top - 5)]
    low = np.median(vitreous) if vitreous.size else smoothed.min()
    high = np.median(smoothed.max(axis=0, where=(depth >= top) & (depth <= bottom), initial=0))
    return (smoothed - low) / max(high - low, 1e-3)


def _ellipsoid_is_gone(brightness: np.ndarray, is_os: np.ndarray) -> np.ndarray:
    """(A-scans,) where no bright band starts at the IS-OS line. A shadow dims the RPE too, and so does not count."""

    def band(first: int, last: int) -> np.ndarray:
        rows = np.rint(np.nan_to_num(is_os)).astype(int) + np.arange(first, last + 1)[:, None]
        return np.take_along_axis(brightness, rows.clip(0, len(brightness) - 1), axis=0)

    step = band(0, 2).max(axis=0) - band(-7, -3).min(axis=0)
    contrast = step / np.maximum(band(0, 20).max(axis=0), 0.2)
    return ndimage.median_filter(contrast, 15) < _LEAST_ELLIPSOID_CONTRAST


def _agreed_fluid(found: np.ndarray, brightness: np.ndarray, line: Mapping[str, np.ndarray]) -> np.ndarray:
    """Fluid where the views and the pixels both say so, none where neither does, and `UNKNOWN` elsewhere."""
    depth = np.arange(len(brightness))[:, None]
    dark = brightness < _FLUID_BRIGHTNESS
    rows = np.stack(list(line.values()))
    vitreous = depth < np.fmin.reduce(rows) + 3
    beneath = depth > line.get("OS-RPE", np.fmax.reduce(rows))
    sure = found.all(axis=0)
    if "IS-OS" in line and "OS-RPE" in line:
        detached = line["OS-RPE"] - line["IS-OS"] > _DETACHED_ROWS
        sure |= detached & (depth > line["IS-OS"] + 5) & (brightness < _TISSUE_BRIGHTNESS)
    swollen = ndimage.maximum_filter1d(sure.any(axis=0), 2 * _OEDEMA_REACH + 1)
    dim = dark | (swollen & (brightness < _TISSUE_BRIGHTNESS))
    possible = ndimage.binary_dilation(found.any(axis=0) | sure, iterations=2) | (dim & ~vitreous)
    return np.select([beneath, sure & dark, possible], [0, 1, UNKNOWN], 0)
