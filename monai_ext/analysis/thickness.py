"""Layer thickness per A-scan, and its mean over regions."""

from dataclasses import dataclass

import numpy as np

from monai_ext.analysis.regions import Regions
from monai_ext.anatomy import layers
from monai_ext.scan import Surfaces

MIN_COVERAGE = 0.5
"""A region gets no figure if the scan shows the layer in less of it than this."""

MIN_RELIABLE = 0.5
"""Nor does it if less than this share of what is shown is reliable."""

UM3_PER_MM3 = 1e9


@dataclass(frozen=True, eq=False)
class ThicknessMap:
    """One layer at every A-scan, reliable or not.

    Attributes:
        thickness: (B-scans, A-scans) in rows; NaN where either boundary is missing.
        sigma: like `thickness`, taking the two boundaries' errors as independent.
    """

    thickness: np.ndarray
    sigma: np.ndarray


@dataclass(frozen=True)
class Measurement:
    """One layer in one region; None is a figure that is unknown or withheld."""

    layer: str
    region: str
    thickness_um: float | None
    sigma_um: float | None
    volume_mm3: float | None
    coverage: float
    reliable_fraction: float | None
    thickness_px: float | None
    sigma_px: float | None


def figure(value: float) -> float | None:
    """A plain number without floating-point dust, or None for NaN."""
    return float(f"{value:.6g}") if np.isfinite(value) else None


def thickness_maps(surfaces: Surfaces) -> dict[str, ThicknessMap]:
    """The map of every layer in `anatomy.layers`."""
    rows, sigma = surfaces.boundaries, surfaces.sigma
    return {
        layer: ThicknessMap(rows[:, bottom] - rows[:, top], np.hypot(sigma[:, top], sigma[:, bottom]))
        for layer, (top, bottom) in layers(surfaces.names).items()
    }


def measure(
    layer: str, values: ThicknessMap, reliable: np.ndarray, regions: Regions, axial: float | None
) -> list[Measurement]:
    """Average a layer over the `reliable` (B-scans, A-scans) of each region; `axial` is micrometres per row."""
    present = np.isfinite(values.thickness)
    used = present & reliable
    with_sigma = used & np.isfinite(values.sigma)

    def total(per_ascan: np.ndarray) -> np.ndarray:
        return regions.weights @ per_ascan.ravel().astype(float)

    coverage, measured = total(present), total(used)
    with np.errstate(invalid="ignore"):
        share = measured / coverage
        mean = total(np.where(used, values.thickness, 0)) / measured
        # Neighbouring A-scans err together, so the mean is given the mean sigma, not one shrunk by their count.
        sigma = total(np.where(with_sigma, values.sigma, 0)) / total(with_sigma)
    withheld = (coverage.round(6) < MIN_COVERAGE) | (share.round(6) < MIN_RELIABLE)
    mean[withheld] = sigma[withheld] = np.nan
    scale = axial or np.nan
    volume = mean * scale * coverage * regions.areas / UM3_PER_MM3
    return [
        Measurement(
            layer,
            region,
            thickness_um=figure(mean[i] * scale),
            sigma_um=figure(sigma[i] * scale),
            volume_mm3=figure(volume[i]),
            coverage=round(float(coverage[i]), 6),
            reliable_fraction=figure(share[i]),
            thickness_px=figure(mean[i]),
            sigma_px=figure(sigma[i]),
        )
        for i, region in enumerate(regions.names)
    ]
