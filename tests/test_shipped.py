"""The shipped weights, on phantoms and on real scans."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image, ImageDraw
from scipy import ndimage

import monai_ext
from monai_ext import io
from monai_ext.analysis import analyse
from monai_ext.api import load_segmenter
from monai_ext.cli import main
from monai_ext.data.labelled import read_entry
from monai_ext.data.manifest import Manifest
from monai_ext.data.phantom import make_phantom
from monai_ext.metrics import compare, summarise
from monai_ext.resources import shipped
from monai_ext.scan import Scan
from monai_ext.transforms import RandOCTNoise
from monai_ext.transforms.augment.noise import ARTEFACTS
from monai_ext.zoo.build import bundle_names
from tests.bundle_runs import evaluate, read_rows

# Micrometres on the mild and on the severe eyes. Direct regression is about twice as far off in its paper too.
USUAL_LIMITS = (7, 22)
LIMITS = {"regr": (10, 32), "pregr": (10, 32), "forest_graph": (9, 22)}


@pytest.fixture(scope="module")
def phantom():
    return make_phantom(shape=(2, 400, 384), spacing=(3.87, 11.3, 900), drusen=2, seed=5)


def test_weights_stay_small():
    sizes = [(shipped("bundles") / name / "models/model.pt").stat().st_size for name in bundle_names()]
    assert max(sizes) < 4e6
    assert sum(sizes) < 25e6


def test_the_command_and_the_evaluate_config_agree_with_the_model_card(oct_data, tmp_path):
    manifest = Manifest("duke_dme", oct_data / "duke_dme")
    entries = manifest.entries("test")
    assert main(["segment", *(str(entry["image"]) for entry in entries), "-o", str(tmp_path)]) == 0
    comparisons = [
        compare(
            io.load_surfaces(tmp_path / entry["image"].stem / "surfaces.npz"),
            read_entry(entry)[1][0],
            axial=3.87,
            columns=(134, 633),
        )
        for entry in entries
    ]
    mean = summarise(comparisons)[-1]
    assert mean["mad_um"] <= 6.2
    assert mean["crossing_fraction"] == 0
    assert 0.92 <= mean["coverage"] <= 0.98
    assert evaluate("ordered_psdf", oct_data / "duke_dme", tmp_path, manifest="duke_dme")["mad_um"] == pytest.approx(
        mean["mad_um"], abs=1e-4
    )
    card = read_rows(shipped("bundles") / "ordered_psdf/docs/metrics.csv")[-1]
    assert float(card["mad_um"]) == pytest.approx(mean["mad_um"], abs=0.05)
    precise = evaluate("ordered_psdf", oct_data / "duke_dme", tmp_path, manifest="duke_dme", precision="float32")
    assert precise["mad_um"] == pytest.approx(mean["mad_um"], abs=0.05)


@pytest.fixture(scope="module")
def beside_the_fovea(oct_data):
    """One B-scan of each test eye, and the first grader's lines."""
    paths = [oct_data / f"duke_dme/Subject_0{subject}.mat" for subject in range(1, 6)]
    scans = [io.read_scan(path) for path in paths]
    labels = np.stack([io.read_labels(path)[0].boundaries[4] for path in paths])
    return Scan(np.stack([scan.image[4] for scan in scans]), scans[0].spacing), labels


@pytest.mark.parametrize("bundle", bundle_names())
def test_no_bundle_is_a_straw_man(bundle, beside_the_fovea):
    scan, labels = beside_the_fovea
    error = 3.87 * np.nanmean(np.abs(monai_ext.segment(scan, bundle).boundaries - labels)[..., 134:634], axis=(1, 2))
    mild_limit, severe_limit = LIMITS.get(bundle, USUAL_LIMITS)
    assert error[[1, 2]].mean() < mild_limit
    assert error[[0, 3, 4]].mean() < severe_limit


def test_every_real_scan_goes_through_and_no_patient_id_comes_out(oct_data, tmp_path, capfd):
    inputs = [oct_data / name for name in ("kermany", "bioptigen_pairs", "formats/spectralis_circle.vol")]
    assert main(["segment", *map(str, inputs), "-o", str(tmp_path)]) == 0
    statuses = [row["status"] for row in read_rows(tmp_path / "scans.csv")]
    assert statuses.count("ok") > 0.7 * len(statuses)
    assert not any(b"PATIENT-XYZ" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert "PATIENT-XYZ" not in "".join(capfd.readouterr())


def picture(kind, bscan):
    random = np.random.default_rng(0)
    if kind == "photograph":
        canvas = Image.linear_gradient("L").resize((512, 400))
        for x, y, width, height, grey in random.integers(0, 256, (25, 5)).tolist():
            ImageDraw.Draw(canvas).ellipse((2 * x, y, 2 * x + width, y + height), grey)
        return np.asarray(canvas)
    return {
        "blank": np.zeros_like(bscan),
        "white": np.full_like(bscan, 255),
        "noise": random.integers(0, 256, bscan.shape, np.uint8),
        "stripes": ndimage.gaussian_filter(random.normal(0.5, 4, bscan.shape), (3, 60)).clip(0, 1),
        "upside down": bscan[::-1],
        "sideways": bscan.T,
    }[kind]


@pytest.mark.parametrize("kind", ["blank", "white", "noise", "stripes", "photograph", "upside down", "sideways"])
def test_what_is_no_upright_retina_is_never_ok(kind, phantom):
    scan = io.scan_from_array(picture(kind, phantom[0].image[0]))
    assert analyse(scan, monai_ext.segment(scan)).status == "review"


@pytest.mark.parametrize("factor", [0.5, 2])
def test_an_unknown_axial_scale_is_found(factor, phantom):
    scan, truth = phantom
    result = monai_ext.segment(ndimage.zoom(scan.image, (1, factor, 1), order=1, grid_mode=True, mode="nearest"))
    assert np.abs((result.boundaries + 0.5) / factor - 0.5 - truth.boundaries).mean() < 1.2


@pytest.mark.parametrize("kind", ARTEFACTS)
def test_sigma_rises_under_an_artefact(kind, phantom):
    segmenter, scan = load_segmenter(), phantom[0]
    image, region = RandOCTNoise(kind, fraction=(0.3, 0.3)).set_random_state(0)(scan.image / 255)
    before, after = (segmenter(s).sigma.mean(1)[region].mean() for s in (scan, replace(scan, image=image.numpy())))
    assert after > before


def test_white_and_black_padding_give_the_same_boundaries(phantom):
    wedge = np.arange(400)[:, None] < 10 + np.arange(384) / 12
    white, black = (monai_ext.segment(np.where(wedge, np.uint8(value), phantom[0].image)) for value in (255, 0))
    assert np.abs(white.boundaries - black.boundaries).max() < 0.1


def test_a_log_display_gives_the_boundaries_of_a_fourth_root_one(phantom):
    root = phantom[0].image / 255
    log = 1 + np.log10(np.maximum(root, 0.09)) / -np.log10(0.09)
    assert np.abs(monai_ext.segment(root).boundaries - monai_ext.segment(log).boundaries).mean() < 0.4
