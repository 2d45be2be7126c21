"""Pixel values as a viewer shows them. Every source ends in 8 bits, so one picture has one form."""

import numpy as np

from monai_ext.errors import InputError

INVALID = 1e38
"""Heidelberg marks a missing pixel or boundary with a float above this."""

_OVERSHOOT = 1.25  # interpolation and filters push floats a little past their nominal range


def to_display(pixels: np.ndarray) -> np.ndarray:
    """Scale (B-scans, rows, A-scans) of any real dtype to uint8; NaN, inf and the invalid marker become 0.

    White is the first of 1, 255 and the 10-, 12- and 16-bit maxima that holds the data. Data that is
    larger, or clearly negative (decibels, z-scores), is stretched from its minimum to its maximum.
    """
    if pixels.dtype.kind not in "buif":
        raise InputError(f"holds {pixels.dtype.name} values, not intensities; save real numbers")
    if pixels.dtype == np.uint8:
        return np.require(np.asarray(pixels), requirements=["C", "W"])
    low, high = np.inf, -np.inf
    for bscan in pixels:  # one at a time, to keep the temporaries small
        values = bscan.astype(np.float32)
        valid = np.abs(values) < INVALID
        low, high = float(values.min(initial=low, where=valid)), float(values.max(initial=high, where=valid))
    gain, offset = _scale(low, high, _OVERSHOOT if pixels.dtype.kind == "f" else 1)
    image = np.empty(pixels.shape, np.uint8)
    for bscan, out in zip(pixels, image, strict=True):
        values = bscan.astype(np.float32)
        values[~(np.abs(values) < INVALID)] = np.nan
        out[...] = np.fmin(np.fmax(values * gain + offset, 0), 255)
    return image


def _scale(low: float, high: float, slack: float) -> tuple[float, float]:
    """Gain and offset that take values in [low, high] to 8 bits once the fraction is cut off."""
    if low < high and (low < (1 - _OVERSHOOT) * high or high > 65535 * slack):
        gain = 255 / (high - low)
        return gain, 0.5 - low * gain
    if high <= slack:
        return 255, 0.5
    if high <= 255 * slack:
        return 1, 0.5
    # Dropping the low bits undoes both ways of widening 8 bits: times 256 and times 257.
    return 256 / next((full for full in (2**10, 2**12) if high < full), 2**16), 0


def fourth_root(intensity: np.ndarray) -> np.ndarray:
    """Heidelberg's display of raw intensity in [0, 1], as uint8 of the same shape; invalid pixels become 0."""
    valid = np.where((intensity > 0) & (intensity <= 1), intensity, 0)
    return (np.sqrt(np.sqrt(valid)) * 255 + 0.5).astype(np.uint8)


def to_grey(colour: np.ndarray) -> np.ndarray:
    """Reduce (..., rows, A-scans, 3 or 4) to one channel. Lines drawn in colour pass; a colour picture does not."""
    red, green, blue = np.moveaxis(colour[..., :3], -1, 0)
    low, high = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    if np.mean(high - low > high.max() / 8) > 0.25:
        raise InputError("is a colour picture, such as a fundus photograph, not a B-scan; export B-scans in grey")
    return low
