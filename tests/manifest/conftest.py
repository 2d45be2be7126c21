import json

import pytest
from PIL import Image

from monai_ext.cli import main
from monai_ext.data.labelled import read_entry
from monai_ext.data.manifest import Manifest
from monai_ext.data.phantom import make_phantom


@pytest.fixture(scope="session")
def eye():
    """A scan of 3 x 160 x 96 with fluid, and its exact labels."""
    return make_phantom(shape=(3, 160, 96), spacing=(3.87, 11.3, 120), cysts=2, seed=1)


@pytest.fixture
def picture(tmp_path):
    def save(name, pixels):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / name)

    return save


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Runs `octlayers manifest build` in `tmp_path` and gives the manifest."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        assert main(["manifest", "build", *map(str, arguments), "-o", "out/m.json"]) == status
        if status != 2:
            folder = json.loads((tmp_path / "out/m.json").read_bytes())["dataset_dir"]
            return Manifest("out/m.json", (tmp_path / "out" / folder).resolve())

    return run


@pytest.fixture
def first_labels():
    return lambda manifest: read_entry(manifest.entries("training")[0])[1][0]
