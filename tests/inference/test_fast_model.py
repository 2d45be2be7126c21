"""The default bundle's fast model, and the making of one."""

import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import onnx
import pytest
import torch

from monai_ext import engines, io
from monai_ext.api import DEFAULT_BUNDLE, load_segmenter
from monai_ext.cli import main
from monai_ext.data.phantom import make_phantom
from monai_ext.engines.export import fast
from monai_ext.engines.workflow import build_segmenter
from monai_ext.inference import FastModel
from monai_ext.inference.band import find_band
from monai_ext.inference.fast_model import FILES, NETWORK
from monai_ext.resources import shipped
from monai_ext.scan import Scan, Spacing
from monai_ext.zoo.install import install
from monai_ext.zoo.pack import pack
from tests.bundle_runs import train

SHIPPED = shipped("bundles") / DEFAULT_BUNDLE
SPACING = Spacing(3.87, 11.3)


@pytest.fixture(scope="module")
def quick():
    return load_segmenter(device="cpu")


@pytest.fixture(scope="module")
def exact():
    return load_segmenter(device="cpu", precision="float32")


@pytest.fixture(scope="module")
def retina():
    return make_phantom(shape=(2, 496, 320), spacing=(3.87, 11.3, 120), drusen=2, cysts=2, seed=2)


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED, tmp_path / "copy")


def is_fast(bundle, **overrides):
    return isinstance(load_segmenter(bundle, device="cpu", **overrides).backend, FastModel)


def test_the_default_segments_without_torch_or_telemetry(tmp_path):
    code = """
import os, sys, numpy, monai_ext
monai_ext.segment(numpy.zeros((64, 64), numpy.uint8), device="cpu")
assert "onnxruntime" in sys.modules and not {"torch", "monai"} & set(sys.modules)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_config_builds_the_same_model_under_the_same_name(quick, exact, retina):
    built = build_segmenter(SHIPPED, device="cpu")
    np.testing.assert_array_equal(built(retina[0]).boundaries, quick(retina[0]).boundaries)
    assert built.identity == quick.identity != exact.identity
    assert exact.backend is exact


def test_it_agrees_with_the_float_weights(quick, exact):
    # The tolerances are for a mean over eyes: in a single one, a patch near the threshold can come or go.
    scans = [
        make_phantom(shape=(2, 496, 320), drusen=2, cysts=2, seed=seed, spacing=(3.87, 11.3, 120))[0]
        for seed in range(8)
    ]
    found = fast.disagreement([quick(scan) for scan in scans], [exact(scan) for scan in scans])
    assert 0 < found.boundary_rows < fast.TOLERANCE.boundary_rows
    assert found.fluid < fast.TOLERANCE.fluid


def test_threads_change_nothing(quick, retina):
    scans = [replace(retina[0], image=bscan[None]) for bscan in retina[0].image] + [retina[0]]
    with ThreadPoolExecutor(3) as pool:
        *singles, whole = pool.map(quick, scans)
    np.testing.assert_array_equal(np.concatenate([single.boundaries for single in singles]), whole.boundaries)


def test_no_sum_of_two_products_overflows_16_bits():
    tensors = map(onnx.numpy_helper.to_array, onnx.load(SHIPPED / "models" / NETWORK).graph.initializer)
    largest = [np.abs(tensor.astype(int)).max() for tensor in tensors if tensor.dtype == np.int8 and tensor.ndim == 4]
    assert len(largest) > 20
    assert 2 * 255 * max(largest) < 2**15


@pytest.mark.parametrize("shape", ["steep", "thick", "detached", "dim"])
def test_the_band_holds_the_whole_retina(shape, quick, retina):
    scan, truth = retina
    image, (ilm, bm) = np.pad(scan.image[0], ((300, 0), (0, 0))), truth.boundaries[0, [0, -1]] + 300
    if shape == "steep":
        rise = np.arange(320)
        image, ilm, bm = np.stack([np.roll(image[:, x], -rise[x]) for x in range(320)], 1), ilm - rise, bm - rise
    elif shape == "dim":
        image, ilm, bm = np.hstack([image, np.roll(image, -200, 0) // 2]), ilm - 200, bm
    else:
        cut = int(ilm.mean() + bm.mean()) // 2
        gap = np.repeat(image[cut, None], 280, 0) if shape == "thick" else np.zeros((280, 320), np.uint8)
        image, ilm = np.vstack([image[280:cut], gap, image[cut:]]), ilm - 280
    band = find_band(quick.backend.normalised(Scan(image[None], SPACING))[0][0])
    assert band.start < ilm.min() - 8 < bm.max() + 8 < band.stop
    assert band.stop - band.start < len(image) - 100


def test_a_band_that_cuts_the_retina_is_given_up(quick, retina, monkeypatch):
    scan, truth = retina
    monkeypatch.setattr(
        "monai_ext.inference.fast_model.find_band", lambda _: slice(0, int(truth.boundaries[:, 5].mean()))
    )
    assert np.abs(quick(scan).boundaries - truth.boundaries).mean() < 1.5


def test_a_real_circle_scan_joins_up(quick, oct_data):
    rows = quick(io.read_scan(oct_data / "peripapillary/spectralis_rnfl.vol")).boundaries[0]
    assert np.abs(rows[:, 0] - rows[:, -1]).max() < 1


@pytest.mark.parametrize("change", ["weights", "config", "graph", "description"])
def test_it_is_not_used_once_anything_has_changed(change, copy, retina):
    assert is_fast(copy)
    if change == "weights":
        state = torch.load(copy / "models/model.pt", weights_only=True)
        torch.save({**state, "sigma_limit": torch.tensor(0.0)}, copy / "models/model.pt")
        assert not load_segmenter(copy)(retina[0]).reliable.any()
    elif change == "config":
        config = json.loads((copy / "configs/inference.json").read_bytes())
        (copy / "configs/inference.json").write_text(json.dumps({**config, "model_spacing": [3.0, 11.3]}))
    else:
        file = copy / "models" / (NETWORK if change == "graph" else "fast.json")
        file.write_bytes(file.read_bytes()[:-9])
    assert isinstance(load_segmenter(copy, device="cpu").backend, engines.Segmenter)


def test_overrides_of_the_model_leave_it_aside():
    assert is_fast(DEFAULT_BUNDLE, output_dir="elsewhere")
    assert not is_fast(DEFAULT_BUNDLE, **{"network_def::smoothing": 0})
    assert not is_fast(DEFAULT_BUNDLE, checkpoint=shipped("bundles") / "ordered_psdf_duke/models/model.pt")


def test_a_card_is_left_to_torch_only_if_torch_can_use_it(monkeypatch, tmp_path):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.__spec__, "submodule_search_locations", [str(tmp_path)])
    assert not isinstance(load_segmenter(), engines.Segmenter)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/libtorch_cuda.so").touch()
    assert isinstance(load_segmenter(), engines.Segmenter)


def test_it_survives_windows_line_ends_and_a_zoo(copy, tmp_path):
    for file in copy.rglob("*.json"):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert is_fast(copy)
    pack(copy, tmp_path / "zoo", name="lab")
    assert is_fast(install("lab", tmp_path / "zoo", folder=tmp_path))


def test_training_writes_one(phantom_set, tmp_path, capsys):
    options = {"checkpoint": SHIPPED / "models/model.pt", "learning_rate": 1e-4, "fast_model": True}
    assert is_fast(train(DEFAULT_BUNDLE, phantom_set, tmp_path, **options))
    assert "Fast model: int8" in capsys.readouterr().out


def test_one_that_disagrees_is_not_kept(copy, phantom_set, monkeypatch, capsys):
    monkeypatch.setattr(fast, "quantised", lambda graph, images: graph)
    monkeypatch.setattr(fast, "TOLERANCE", fast.TOLERANCE._replace(flags=-1))
    assert main(["zoo", "accelerate", str(copy), str(phantom_set / "eye0.mat")]) == 2
    assert "does not agree" in capsys.readouterr().err
    assert not any((copy / "models" / name).exists() for name in FILES)


def test_a_bundle_that_flattens_stays_on_torch(phantom_set, tmp_path, capsys):
    bundle = shutil.copytree(shipped("bundles") / "relaynet", tmp_path / "relaynet")
    assert main(["zoo", "accelerate", str(bundle), str(phantom_set / "eye0.mat")]) == 2
    assert "only run in PyTorch" in capsys.readouterr().err
