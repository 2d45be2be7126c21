"""A card gives what the CPU gives. The other tests use the card too, where there is one."""

import numpy as np
import pytest
import torch

import monai_ext
from monai_ext import transforms as T
from monai_ext.api import load_segmenter
from monai_ext.data.phantom import make_phantom
from monai_ext.zoo.build import bundle_names
from tests.bundle_runs import train
from tests.test_transforms import ACTIVE_OPTIONS, RANDOM

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card")


def test_cuda_trains_and_agrees_with_the_cpu(phantom_set, small_phantom, tmp_path):
    train("ordered_psdf", phantom_set, tmp_path, device="cuda")
    on_cpu, on_card = (monai_ext.segment(small_phantom[0], device=device) for device in ("cpu", "cuda"))
    assert np.abs(on_cpu.boundaries - on_card.boundaries).mean() < 0.05


@pytest.mark.parametrize(("precision", "rows"), [("float32", 0.01), ("bfloat16", 0.1)])
@pytest.mark.parametrize("bundle", sorted(set(bundle_names()) - {"mcdo"}))  # Each device drops other units.
def test_a_bundle_finds_the_same_boundaries(bundle, precision, rows):
    scan = make_phantom(shape=(2, 496, 256), spacing=(3.87, 11.3, 120), drusen=1, cysts=1, seed=3)[0]
    on_cpu = load_segmenter(bundle, device="cpu", precision="float32")(scan)
    on_card = load_segmenter(bundle, device="cuda", precision=precision)(scan)
    assert np.abs(on_cpu.boundaries - on_card.boundaries).mean() < rows


@pytest.mark.parametrize("name", RANDOM)
def test_a_seed_gives_the_same_augmentation(name, small_phantom):
    scan, truth = small_phantom
    arrays = {"image": scan.image / 255, "boundaries": truth.boundaries, "fluid": truth.fluid}
    options = ACTIVE_OPTIONS.get(name, {})

    def edited(device):
        sample = {key: torch.tensor(value, dtype=torch.float32, device=device) for key, value in arrays.items()}
        return getattr(T, f"{name}d")(**options).set_random_state(1)(sample)

    on_cpu, on_card = edited("cpu"), edited("cuda")
    for key in arrays:
        assert on_card[key].is_cuda
        assert (on_card[key].cpu() - on_cpu[key]).abs().nanmean() < 1e-3
