import numpy as np
import pytest
import torch
from monai.data import MetaTensor
from monai.transforms import Compose, Invertd, NormalizeIntensity
from monai.utils import GridSampleMode
from scipy import ndimage

from monai_ext import transforms as T
from monai_ext.data.phantom import make_phantom
from monai_ext.transforms.augment.noise import ARTEFACTS
from monai_ext.transforms.warp import blur, fill_missing, stretch

RANDOM = sorted(name for name in T.__all__ if name.startswith("Rand") and f"{name}d" in T.__all__)
RANDOM = [name for name in RANDOM if name not in ("RandBScanTransform", "RandOCTNoise")]
ACTIVE_OPTIONS = {"RandGeometry": {"tilt": 0.3}, "RandIntensity": {"gamma": 2}}


@pytest.fixture
def sample(small_phantom):
    scan, truth = small_phantom
    return {
        "image": torch.tensor(scan.image) / 255,
        "boundaries": torch.tensor(truth.boundaries),
        "fluid": torch.tensor(truth.fluid).float(),
    }


def step_image(rows, height):
    """Dark above each A-scan's row and bright below it, so the column sum gives the row back."""
    return (torch.arange(height)[:, None] + 0.5 - rows).clamp(0, 1)


def edge_of(image):
    return image.shape[1] - 0.5 - image.sum(1, keepdim=True)


@pytest.mark.parametrize("name", RANDOM)
def test_random_transforms_are_seedable_keep_order_and_leave_their_input(name, sample):
    options = ACTIVE_OPTIONS.get(name, {})
    sample["boundaries"][:, 2, 40:60] = torch.nan
    before = {key: value.clone() for key, value in sample.items()}
    first, again, *others = (getattr(T, f"{name}d")(**options).set_random_state(s)(sample) for s in (1, 1, 2, 3, 4))
    torch.testing.assert_close(first, again, equal_nan=True)
    torch.testing.assert_close(sample, before, equal_nan=True)
    assert not all(torch.equal(first["image"], other["image"]) for other in others)
    assert first["image"].isfinite().all()
    assert first["boundaries"][:, 2, 40:60].isnan().all()
    assert not (first["boundaries"].diff(dim=1) < -1e-3).any()


@pytest.mark.parametrize("seed", range(8))
def test_geometry_moves_a_boundary_with_its_edge(seed):
    rows = 100 + 8 * torch.sin(torch.arange(240) / 25).view(1, 1, -1)
    move = T.RandGeometry(
        size=(80, 64), flip=0.5, axial_zoom=(0.8, 1.4), lateral_zoom=(0.7, 2), rotate=0.2, shear=0.1, tilt=0.3,
        curve=10, ripple=5, jitter=2, translate=5, anchor="retina",
    )  # fmt: skip
    labels = rows.clone()
    labels[..., :65] = labels[..., -65:] = torch.nan  # Keeps the crop clear of the frame's black edge.
    moved = move.set_random_state(seed)(step_image(rows, 200), labels)
    assert (edge_of(moved.image) - moved.boundaries).abs().nan_to_num().max() < 0.15
    assert moved.boundaries.isfinite().float().mean() > 0.4


@pytest.mark.parametrize("seed", range(8))
def test_stretch_moves_a_boundary_with_its_edge(seed):
    generator = torch.Generator().manual_seed(seed)
    top = torch.tensor([60.0, 90.0]).view(1, 2, 1).expand(1, 2, 16)
    extra = torch.rand(1, 2, 16, generator=generator) * 20 - 6
    rows = torch.tensor([50.0, 70.0, 85.0, 100.0, 130.0])[seed % 5].expand(1, 1, 16)
    moved = stretch(T.BScans.of(step_image(rows, 160), rows), top, top + 20, extra)
    assert (edge_of(moved.image) - moved.boundaries).abs().max() < 0.2


def test_drusen_lift_the_rpe_and_leave_bm(sample):
    lifted = T.RandDrusend().set_random_state(0)(sample)["boundaries"]
    torch.testing.assert_close(lifted[:, -1], sample["boundaries"][:, -1], atol=1e-3, rtol=0)
    assert (sample["boundaries"][:, -2] - lifted[:, -2]).max() > 5


def test_cysts_are_dark_labelled_and_inside_the_retina(sample):
    del sample["fluid"]
    edited = T.RandCysts().set_random_state(0)(**sample)
    retina = (edited.y > edited.boundaries[:, :1]) & (edited.y < edited.boundaries[:, -1:])
    fluid = edited.fluid > 0.5
    assert fluid.sum() > 100
    assert not (fluid & ~retina).any()
    assert edited.image[fluid].mean() < 0.7 * edited.image[retina & ~fluid].mean()


@pytest.mark.parametrize("seed", range(4))
def test_a_central_cyst_is_fluid_above_both_opl_boundaries(sample, seed):
    del sample["fluid"]
    edited = T.RandCentralCyst().set_random_state(seed)(**sample)
    torch.testing.assert_close(edited.boundaries[:, 5:], sample["boundaries"][:, 5:], atol=1e-3, rtol=0)
    height, column = (edited.boundaries[:, 3] - edited.boundaries[:, 2]).max(1)
    assert (height > 25).all()
    middle = edited.boundaries[:, 2:4].mean(1).round().long().clamp(min=0)
    assert all(edited.fluid[index, middle[index, x], x] == 1 for index, x in enumerate(column))


def test_a_fovea_parts_the_inner_layers_and_adds_no_fluid(sample):
    rows = torch.tensor([60.0, 68, 86, 94, 102, 122, 130, 138]).view(1, -1, 1).expand(3, -1, 160)
    edited = T.RandFovea().set_random_state(0)(sample["image"], rows)
    assert ((edited.boundaries[:, 4] - edited.boundaries[:, 0]).amin(1) < 8).all()
    assert (edited.boundaries[:, 0].amax(1) > 65).all()
    torch.testing.assert_close(edited.boundaries[:, 6:], rows[:, 6:], atol=1e-3, rtol=0)
    assert not edited.fluid.any()


def test_mirror_images_follow_the_batch_with_their_labels(sample):
    doubled = T.AddMirroredd()(sample)
    for key, value in sample.items():
        assert torch.equal(doubled[key][:3], value)
        assert np.array_equal(doubled[key][3:], np.flip(value.numpy(), 2))


@pytest.mark.parametrize("name", RANDOM)
def test_editing_in_place_gives_the_same_result(name, sample):
    options = {} if name == "RandGeometry" else {"prob": 0.6}
    transform = getattr(T, f"{name}d")(**options)
    expected = transform.set_random_state(3)(sample)
    found = transform.set_random_state(3)({**{key: value.clone() for key, value in sample.items()}, "in_place": True})
    torch.testing.assert_close({key: found[key] for key in expected}, expected, equal_nan=True)


def test_an_edit_skips_data_without_its_boundaries(sample):
    edited = T.RandCysts(names=["ILM", "BM"])(sample["image"], sample["boundaries"][:, [0, -1]])
    assert torch.equal(edited.image, sample["image"])


def test_blur_and_fill_agree_with_scipy_and_numpy():
    values = torch.rand(2, 3, 40, generator=torch.Generator().manual_seed(0))
    expected = ndimage.gaussian_filter1d(values.numpy(), 2.0, mode="nearest", radius=6)
    np.testing.assert_allclose(blur(values, 2.0, 2), expected, atol=1e-5)
    known = values[0, 0] > 0.6
    filled = fill_missing(values.masked_fill(~known, torch.nan), 0)[1, 2]
    np.testing.assert_allclose(filled, np.interp(np.arange(40), np.flatnonzero(known), values[1, 2, known]), atol=1e-5)


def test_outline_finds_bm_and_flattening_levels_it(sample):
    outline = T.EstimateOutline()(sample["image"])
    assert (outline[:, 1] - sample["boundaries"][:, -1]).abs().mean() < 3
    flat = T.Flattend(boundary_keys="boundaries")(sample)
    assert flat["image"].shape == (3, 224, 160)
    assert (flat["boundaries"][:, -1] - (223 - 16)).abs().mean() < 3


def test_flattening_round_trips_through_monai(sample):
    pipeline = Compose([T.Flattend(boundary_keys="boundaries", rows=128)])
    flat = pipeline(sample)
    back = pipeline.inverse(flat)
    assert (back["boundaries"] - sample["boundaries"]).abs().max() < 0.01
    flat["pred"] = MetaTensor(flat["boundaries"].as_tensor() + 1)
    inverted = Invertd("pred", pipeline, orig_keys="boundaries")(flat)["pred"]
    assert (inverted - sample["boundaries"] - 1).abs().max() < 0.01

    ramp = torch.arange(200.0).view(1, -1, 1).expand(3, -1, 160)
    flatten = T.Flatten()
    restored = flatten.inverse(flatten(ramp, sample["boundaries"][:, [0, -1]]))
    rows = sample["boundaries"].round().long()
    assert (restored.as_tensor().gather(1, rows) - rows).abs().max() < 0.01


def test_a_retina_thicker_than_the_crop_is_not_cut(sample):
    flat = T.Flattend(boundary_keys="boundaries", rows=48)(sample)
    assert flat["image"].shape[1] > 48
    assert flat["boundaries"].min() > 0


def test_shadow_compensation_lifts_a_shadow():
    image = torch.zeros(1, 100, 60)
    image[:, 20:80] = 0.6
    image[:, 30:, 20:40] *= 0.7
    lifted = T.CompensateShadows()(image).numpy()
    assert lifted[0, 50, 30] == pytest.approx(lifted[0, 50, 5], rel=0.01)
    assert lifted[0, 50, 5] == pytest.approx((1 / 30) ** 0.25, rel=1e-3)


def test_white_padding_goes_and_saturated_retina_stays():
    image = torch.full((1, 100, 120), 0.2)
    wedge = torch.arange(100)[:, None] < 5 + torch.arange(120) / 6
    image[0, wedge] = 1
    image[0, 50:55] = 1
    image[0, 10:35, 60:70] = 1  # Saturated tissue that touches the padding.
    cleaned = T.RemovePadding()(image)[0]
    assert cleaned[wedge].max() == 0
    assert cleaned[50:55].min() == 1
    assert cleaned[22:35, 60:70].min() == 1


def test_normalisation_ignores_gain_and_offset(sample):
    normalise = T.NormalizeBScans()
    torch.testing.assert_close(normalise(sample["image"] * 0.5 + 0.2), normalise(sample["image"]), atol=1e-3, rtol=0)


def test_standardising_agrees_with_monai(sample):
    expected = NormalizeIntensity(channel_wise=True)(sample["image"].clone()).as_tensor()
    torch.testing.assert_close(T.StandardizeBScans()(sample["image"]), expected, atol=1e-4, rtol=0)


def test_coordinates():
    channels = T.AddCoordinatesd()({"image": torch.zeros(1, 4, 2)})["image"]
    assert channels[1, :, 0].tolist() == [0, 0.25, 0.5, 0.75]
    assert channels[2, 0].tolist() == [-0.5, 0]


def test_signed_distances():
    boundaries = torch.stack((10.3 + 0.5 * torch.arange(40.0), torch.full((40,), 20.0)))
    boundaries[1, 5] = torch.nan
    data = {"image": torch.zeros(1, 48, 40), "boundaries": boundaries}
    vertical = T.SignedDistanced()(data)["boundaries_sdf"]
    assert float(vertical[0, 4, 0]) == pytest.approx(6.3)
    euclidean = T.SignedDistanced(metric="euclidean")(data)["boundaries_sdf"]
    rounded = (boundaries[0].round() - torch.arange(48)[:, None]).numpy()
    np.testing.assert_allclose(euclidean[0], ndimage.distance_transform_edt(rounded != 0) * np.sign(rounded), atol=0.3)
    for distances in (vertical, euclidean):
        assert distances[1, :, 5].isnan().all()
        assert distances.isnan().sum() == 48


@pytest.mark.parametrize("kind", ARTEFACTS)
def test_noise_changes_its_region_and_nothing_else(kind, sample):
    noisy = T.RandOCTNoised("image", kind=kind, fraction=(0.25, 0.25)).set_random_state(0)(sample)
    assert noisy["region"].sum(1).tolist() == [40] * 3
    assert torch.equal((noisy["image"] != sample["image"]).any(1), noisy["region"])
    assert T.RandOCTNoise(kind)(sample["image"])[1].all()


def test_outline_smoothing_across_bscans_survives_eye_motion():
    scan, truth = make_phantom(shape=(6, 240, 160), spacing=(3.87, 11.3, 100))
    image = np.stack([np.roll(bscan, 20 * (index % 2), 0) for index, bscan in enumerate(scan.image)]) / 255
    bm = truth.boundaries[:, -1] + 20 * (np.arange(6) % 2)[:, None]
    assert np.abs(T.EstimateOutline()(image, 100)[:, 1].numpy() - bm).mean() < 3


def four_class_mask(sample):
    return (torch.arange(200.0)[:, None] > sample["boundaries"][:, [0, 4, 7], None]).sum(1).float()


@pytest.mark.parametrize("mode", [["bilinear", "nearest"], [1, 0], [GridSampleMode.BILINEAR, GridSampleMode.NEAREST]])
@pytest.mark.parametrize(("spatial", "options"), [(T.RandGeometryd, {"rotate": 0.2, "tilt": 0.3}), (T.Flattend, {})])
def test_a_mask_keeps_its_classes_and_moves_with_its_image(spatial, options, mode, sample):
    mask = four_class_mask(sample)
    transform = spatial(keys=["image", "label", "smooth"], mode=[*mode, "bilinear"], **options)
    moved = transform({"image": sample["image"], "label": mask, "smooth": mask})
    assert moved["label"].unique().tolist() == [0, 1, 2, 3]
    assert len(moved["smooth"].unique()) > 100
    assert (moved["label"] == moved["smooth"].round()).float().mean() > 0.98


def test_a_flattened_mask_comes_back_as_a_mask(sample):
    flatten = T.Flattend(["image", "label"], mode=["bilinear", "nearest"])
    mask = four_class_mask(sample)
    back = flatten.inverse(flatten({**sample, "label": mask}))["label"].as_tensor()
    assert torch.equal(back[mask < 3], mask[mask < 3])


@pytest.mark.parametrize(("spatial", "options"), [(T.RandGeometryd, {"tilt": 0.5, "flip": 0.5}), (T.Flattend, {})])
def test_the_channels_of_a_one_hot_mask_move_together(spatial, options, sample):
    mask = four_class_mask(sample)[:1]
    data = {"image": sample["image"][:1], "label": mask, "hot": (mask == torch.arange(4).view(4, 1, 1)).float()}
    moved = spatial(["image", "label", "hot"], mode=["bilinear", "nearest", "nearest"], **options)(data)
    assert (moved["hot"].argmax(0) == moved["label"][0]).all()


def test_prob_is_the_share_of_bscans_that_move():
    image = torch.rand(200, 8, 8, generator=torch.Generator().manual_seed(0))
    for prob, low, high in ((0, 0, 0), (0.3, 40, 80), (1, 200, 200)):
        moved = T.RandGeometryd(prob=prob, tilt=0.5).set_random_state(0)({"image": image})["image"]
        assert low <= (moved != image).flatten(1).any(1).sum() <= high


@pytest.mark.parametrize("prob", [0, 0.5])
def test_a_bscan_that_is_not_moved_still_gets_the_size(prob):
    rows = torch.full((6, 1, 40), 30.25)
    moved = T.RandGeometry(size=(32, 48), translate=4, prob=prob).set_random_state(0)(step_image(rows, 64), rows)
    assert moved.image.shape == (6, 32, 48)
    assert (edge_of(moved.image) - moved.boundaries)[..., 5:-5].abs().max() < 1e-3


@pytest.mark.parametrize("name", [*RANDOM, "AddMirrored", "RandOCTNoise", "AddCoordinates", "SignedDistance"])
def test_a_meta_tensor_stays_one_and_so_does_a_plain_tensor(name, sample):
    transform = getattr(T, f"{name}d")()
    assert all(type(value) is torch.Tensor for value in transform(sample).values())
    affine = torch.diag(torch.tensor([2.0, 3, 4, 1], dtype=torch.float64))
    result = transform({key: MetaTensor(value, affine, meta={"origin": key}) for key, value in sample.items()})
    for key in sample:
        assert result[key].meta["origin"] == key
        assert torch.equal(result[key].affine, affine)
