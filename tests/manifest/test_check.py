import json

import pytest

from monai_ext import io
from monai_ext.cli import main
from monai_ext.data.manifest import Manifest
from monai_ext.errors import InputError
from monai_ext.scan import Surfaces
from tests.io.writers import write_npy


@pytest.fixture
def write(tmp_path, eye):
    """Writes a manifest beside a.npy to e.npy, whose labels are good, touching, crossed, narrow and in micrometres."""
    scan, truth = eye
    good = truth.boundaries[:, [0, -1]]
    touching, crossed = good.copy(), good.copy()
    touching[1, 1, 40], crossed[1, 1, 40] = good[1, 0, 40] - 1, good[1, 0, 40] - 9
    for name, rows in zip("abcde", (good, touching, crossed, good[..., :50], good * 3.87), strict=True):
        write_npy(tmp_path / f"{name}.npy", scan.image)
        io.save_surfaces(tmp_path / f"{name}.npz", Surfaces.from_labels(rows, ("ILM", "BM")))

    def run(**fields):
        (tmp_path / "m.json").write_text(json.dumps({"format_version": 1, "boundaries": ["ILM", "BM"], **fields}))
        return tmp_path / "m.json"

    return run


def entry(name, **more):
    return {"image": f"{name}.npy", "label": f"{name}.npz", **more}


def test_the_check_and_training_report_every_problem_by_file(write, tmp_path, capsys):
    training = [entry("a", subject="Anna", no_layers=[[3, 0, 5]]), *map(entry, "cde"), entry("a", label="lost.npz")]
    path = write(training=training, validation=[entry("b", subject="anna")])
    assert main(["manifest", "check", str(path)]) == 1
    with pytest.raises(InputError, match="has 6 problems") as refusal:
        Manifest(path, tmp_path).checked("training", "validation")
    for report in (capsys.readouterr().err, str(refusal.value)):
        assert "b.npy: subject anna is in both training and validation" in report
        assert 'a.npz: "no_layers" [3, 0, 5] is outside' in report
        assert "c.npz: boundaries cross in 1 B-scan(s): BM is 9 rows above ILM at B-scan 1, A-scan 40" in report
        assert "d.npz: its labels are 50 A-scans wide" in report
        assert "e.npz: a boundary lies mostly outside" in report
        assert "lost.npz: not found" in report
    assert (tmp_path / "m.contact.png").is_file()


def test_a_scan_may_be_in_two_splits_only_with_other_bscans(write, tmp_path):
    training = [entry("b", subject="near", bscans=[0, 1])]
    manifest = Manifest(write(training=training, test=[entry("b", subject="far", bscans=[2])]), tmp_path)
    assert manifest.checked("training", "test") is manifest
    with pytest.raises(InputError, match="this scan is in both training and test"):
        Manifest(write(training=training, test=[entry("b", subject="far")]), tmp_path).entries("test")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"boundaries": ["ILM", "$print(1)"]}, "none starting with"),
        ({"description": "$import os"}, "does not start with"),
        ({"columns": [9, 3]}, "first A-scan, last A-scan"),
        ({"layer_values": [1, 2]}, "2 boundaries need 1"),
        ({"val": []}, 'rename it to "validation"'),
        ({"training": ["a.npy"]}, 'training entry 1: "image" is missing'),
        ({"training": [entry("a", bscan=[1])]}, "unknown key 'bscan'"),
        ({"training": [entry("a", bscans=[-1])]}, "counted from 0"),
        ({"training": [entry("a", bscans=[3])]}, "the scan has 0 to 2"),
        ({"training": [entry("a", no_layers=[0, 1, 2])]}, '"no_layers" is'),
        ({"training": [entry("a", spacing=[0.00387])]}, "if that is millimetres"),
        ({"training": [entry("a")], "columns": [200, 300]}, 'no label within "columns"'),
        ({"training": [entry("a")], "boundaries": ["top"]}, "it names ILM, BM"),
        ({}, "training split is empty"),
    ],
)
def test_bad_fields_are_named(write, tmp_path, fields, cause):
    with pytest.raises(InputError, match=rf"m\.json: .*{cause}"):
        Manifest(write(**fields), tmp_path).checked("training")


def test_a_manifest_saved_on_windows(write, tmp_path):
    path = write(training=[entry("a", image=".\\a.npy", spacing=None)])
    path.write_text(path.read_text(), encoding="utf-8-sig")
    assert Manifest(path, tmp_path).checked("training").entries("training")[0]["image"] == tmp_path / "a.npy"


def test_duke_dme_passes(oct_data):
    assert Manifest("duke_dme", oct_data / "duke_dme").checked("training", "validation", "test").names[0] == "ILM"
