import json
import os
from pathlib import Path

import pytest

from monai_ext.anatomy import DUKE_BOUNDARIES
from monai_ext.data.phantom import make_phantom
from tests.io.writers import write_duke_dme


@pytest.fixture(scope="session")
def oct_data():
    if "OCT_DATA" not in os.environ:
        pytest.skip("set OCT_DATA to the folder of real scans")
    return Path(os.environ["OCT_DATA"])


@pytest.fixture(scope="session")
def small_phantom():
    return make_phantom(shape=(3, 200, 160), spacing=(3.87, 11.3, 120), drusen=1, cysts=1, seed=3)


@pytest.fixture(scope="session")
def phantom_set(tmp_path_factory):
    """A folder of five small labelled phantoms in the Duke DME layout, with `manifest.json`."""
    folder = tmp_path_factory.mktemp("phantoms")
    entries = []
    for seed in range(5):
        scan, truth = make_phantom(shape=(2, 160, 96), spacing=(3.87, 11.3, 120), cysts=1, seed=seed)
        write_duke_dme(folder / f"eye{seed}.mat", scan.image, truth.boundaries, truth.fluid)
        entries.append({"image": f"eye{seed}.mat", "label": f"eye{seed}.mat"})
    splits = {"training": entries[:2], "validation": entries[2:3], "test": entries[3:]}
    (folder / "manifest.json").write_text(json.dumps({"format_version": 1, "boundaries": DUKE_BOUNDARIES, **splits}))
    return folder
