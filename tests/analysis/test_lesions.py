import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from monai_ext.analysis import analyse
from monai_ext.scan import Scan, Spacing, Surfaces


def with_block_of_fluid(slab):
    scan, surfaces = slab(lambda x, y: 300)
    fluid = np.zeros(scan.image.shape, bool)
    fluid[30:34, 40:60, 60:70] = True
    return scan, replace(surfaces, fluid=fluid)


def test_fluid_is_counted_by_voxel_and_split_by_reliability(slab):
    scan, surfaces = with_block_of_fluid(slab)
    surfaces.reliable[30] = False
    summary = analyse(scan, surfaces).summary()
    per_bscan = 100 * (20 * 4) * (10 * 50) / 1e9
    assert summary["fluid_volume_mm3"] == pytest.approx(3 * per_bscan)
    assert summary["fluid_left_out_mm3"] == pytest.approx(per_bscan)
    assert summary["fluid_px"] == 600 and summary["drusen_volume_mm3"] is None


def test_a_series_has_a_fluid_area_and_no_volume(slab):
    scan, surfaces = with_block_of_fluid(slab)
    fluid = analyse(replace(scan, pattern="series"), surfaces).fluid
    assert fluid.volume_mm3 is None and fluid.area_mm2 == pytest.approx(4 / 65 * 0.08 * 0.5, rel=1e-4)


def test_an_unreliable_scan_has_no_fluid_figure_rather_than_zero(slab):
    scan, surfaces = with_block_of_fluid(slab)
    surfaces.reliable[:] = False
    assert analyse(scan, surfaces).fluid.volume_mm3 is None


@pytest.mark.parametrize("radius", [600, 3000])
def test_a_dome_under_the_rpe_has_its_analytic_volume(slab, radius):
    scan, surfaces = slab(lambda x, y: 26 + 90 * np.clip(1 - (x**2 + y**2) / radius**2, 0, None))
    drusen = analyse(scan, replace(surfaces, names=("OS-RPE", "BM"))).drusen
    assert drusen.volume_mm3 == pytest.approx(np.pi / 2 * radius**2 * 90 / 1e9, rel=0.01)


def test_a_rough_healthy_rpe_has_no_drusen(slab):
    scan, surfaces = slab(lambda x, y: 26 + np.random.default_rng(0).normal(0, 2.5, x.shape))
    assert analyse(scan, replace(surfaces, names=("OS-RPE", "BM"))).drusen.volume_mm3 == 0


@pytest.mark.skipif("OCT_DATA" not in os.environ, reason="needs the real data")
def test_the_bonn_reference_has_a_plausible_drusen_volume():
    reference = np.load(Path(os.environ["OCT_DATA"]) / "bonn_drusen" / "reference.npz")
    surfaces = Surfaces.from_labels(reference["boundaries"], tuple(map(str, reference["names"])))
    scan = Scan(np.zeros((49, 496, 512), np.uint8), Spacing(3.872, 11.182, 89.5, "given"), pattern="volume")
    assert 0.02 < analyse(scan, surfaces).drusen.volume_mm3 < 0.5
