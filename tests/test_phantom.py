import numpy as np
import pytest

from monai_ext.anatomy import DUKE_BOUNDARIES
from monai_ext.data.phantom import make_phantom
from monai_ext.errors import InputError
from monai_ext.scan import Spacing


@pytest.mark.parametrize("seed", range(12))
def test_any_shape_keeps_an_ordered_retina_in_frame(seed):
    rng = np.random.default_rng(seed)
    shape = (int(rng.integers(1, 5)), int(rng.integers(32, 260)), int(rng.integers(16, 130)))
    spacing = (rng.uniform(2, 5), rng.uniform(5, 30), 120) if seed % 2 else None
    scan, truth = make_phantom(shape=shape, spacing=spacing, drusen=seed % 4, cysts=seed % 3, seed=seed)
    assert (scan.image.shape, scan.image.dtype, truth.names) == (shape, np.uint8, DUKE_BOUNDARIES)
    assert truth.boundaries.min() > 0 and truth.boundaries.max() < shape[1] - 1
    assert (np.diff(truth.boundaries, axis=1) > 0).all()
    assert truth.fluid.any() == bool(seed % 3)
    bscan, row, ascan = np.nonzero(truth.fluid)
    assert ((row > truth.boundaries[bscan, 2, ascan]) & (row < truth.boundaries[bscan, 5, ascan])).all()


def test_the_default_field_is_six_millimetres_with_a_pit_at_the_fovea():
    scan, truth = make_phantom(shape=(13, 160, 61), fovea_um=(500, 1000))
    assert scan.spacing == Spacing(3.87, 100, 500, "given")
    retina = (truth.boundaries[:, -1] - truth.boundaries[:, 0]) * 3.87
    assert np.unravel_index(retina.argmin(), retina.shape) == (4, 35)
    assert 190 < retina.min() < 250 and 300 < retina.max() < 380


@pytest.mark.parametrize("boundary", [0, 5])
def test_the_picture_has_its_edges_on_the_boundaries(boundary):
    scan, truth = make_phantom(shape=(1, 200, 128), spacing=(3.87, 40), noise=0)
    rise = np.diff(scan.image[0].astype(float), axis=0)
    midway = np.arange(len(rise))[:, None] + 0.5
    weight = np.clip(rise, 0, None) * (np.abs(midway - truth.boundaries[0, boundary]) < 2.5)
    error = (weight * midway).sum(axis=0) / weight.sum(axis=0) - truth.boundaries[0, boundary]
    assert abs(error.mean()) < 0.25


@pytest.mark.parametrize(("eye", "nasal", "temporal"), [("right", -1, 0), ("left", 0, -1)])
def test_the_rnfl_is_thick_on_the_nasal_side(eye, nasal, temporal):
    _, truth = make_phantom(shape=(1, 160, 64), eye=eye)
    rnfl = truth.boundaries[0, 1] - truth.boundaries[0, 0]
    assert rnfl[nasal] > 2 * rnfl[temporal]


def test_drusen_lift_the_rpe_off_a_smooth_bm():
    _, truth = make_phantom(shape=(1, 200, 128), spacing=(3.87, 12), drusen=2)
    rpe = (truth.boundaries[0, -1] - truth.boundaries[0, -2]) * 3.87
    assert rpe.min() == pytest.approx(27, abs=0.01) and rpe.max() > 44
    assert np.abs(np.diff(truth.boundaries[0, -1], 2)).max() < 0.01


def test_the_seed_fixes_the_image():
    first, again, other = (make_phantom(shape=(2, 64, 32), seed=seed)[0].image for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()


@pytest.mark.parametrize("options", [{"shape": (496, 512)}, {"shape": (0, 64, 64)}, {"eye": "OD"}])
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        make_phantom(**options)
