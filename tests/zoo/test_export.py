import pytest
import torch

from monai_ext.api import load_segmenter
from monai_ext.cli import main
from monai_ext.errors import InputError
from monai_ext.zoo.export import export


def load(path):
    if path.suffix == ".ts":
        return torch.jit.load(path)
    session = pytest.importorskip("onnxruntime").InferenceSession(path, providers=["CPUExecutionProvider"])
    return lambda image: torch.from_numpy(session.run(["pred"], {"image": image.numpy()})[0])


@pytest.mark.parametrize("suffix", [".ts", ".onnx"])
def test_export_agrees_with_pytorch_at_any_size(run, tmp_path, suffix):
    path = tmp_path / f"model{suffix}"
    assert main(["zoo", "export", str(run), "-o", str(path)]) == 0
    network, exported = load_segmenter(run, device="cpu").network, load(path)
    for shape in ((1, 1, 496, 72), (3, 1, 40, 200)):
        image = torch.randn(shape, generator=torch.Generator().manual_seed(0))
        ours, theirs = (network.decode(model(image)).boundaries for model in (network, exported))
        assert (ours - theirs).abs().max() < 0.01


def test_an_export_that_disagrees_is_not_kept(run, tmp_path, monkeypatch):
    monkeypatch.setattr("monai_ext.zoo.export.TOLERANCE_ROWS", -1)
    with pytest.raises(InputError, match="boundaries move"):
        export(run, tmp_path / "model.ts")
    assert not list(tmp_path.iterdir())
