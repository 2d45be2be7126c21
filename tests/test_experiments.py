import json
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from monai_ext.cli import main
from monai_ext.data.phantom import make_phantom
from monai_ext.engines.weights import read_weights
from monai_ext.experiments import ablation, heads, robustness
from monai_ext.experiments.study import Study
from monai_ext.inference.bundles import find_bundle
from monai_ext.networks.compact_unet import CompactUNet
from tests.bundle_runs import read_rows


def test_one_command_writes_every_table_and_plot(phantom_set, tmp_path):
    shutil.copytree(phantom_set, tmp_path / "duke_dme")
    options = [
        "--manifest",
        str(phantom_set / "manifest.json"),
        "--bundles",
        "ordered_psdf",
        "psdf",
        "surface_regression",
    ]
    assert main(["experiments", str(tmp_path), "-o", str(tmp_path / "out"), *options]) == 0
    accuracy = {row["model"]: row for row in read_rows(tmp_path / "out/accuracy.csv")}
    assert len(accuracy) == 6
    assert float(accuracy["ordered_psdf"]["mad_px"]) < 1.5
    assert 0 < float(accuracy["psdf"]["wilcoxon_p"]) <= 1
    noise = read_rows(tmp_path / "out/noise.csv")
    assert len(noise) == 8
    scale = read_weights(find_bundle("psdf") / "models/model.pt")["sigma_scale"]
    factor = float(noise[-1]["variance_before"]) / float(noise[-1]["raw_variance_before"])
    assert scale.min() ** 2 < factor < scale.max() ** 2
    assert {"slopes.png", "noise.png", "accuracy.png", "robustness.csv", "mlflow.db"} <= {
        file.name for file in (tmp_path / "out").iterdir()
    }


def test_the_ablation_leaves_each_subject_out_and_never_reads_the_test_split(phantom_set, tmp_path, monkeypatch):
    shutil.copytree(phantom_set, tmp_path / "duke_dme", ignore=shutil.ignore_patterns("eye[134].mat"))
    manifest = json.loads((phantom_set / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps({**manifest, "training": manifest["training"][:1]}))
    monkeypatch.setattr(ablation, "SCORED_BATCHES", 1)
    rows = ablation.run(Study(tmp_path, tmp_path, [], str(tmp_path / "manifest.json")), steps=1)["ablation"]
    assert all(np.isfinite(row["mad_um"]) for row in rows)
    folds = [json.loads(file.read_text()) for file in sorted(tmp_path.glob("folds/*/manifest.json"))]
    assert [(fold["training"][0]["image"], fold["validation"][0]["image"]) for fold in folds] == [
        ("eye2.mat", "eye0.mat"),
        ("eye0.mat", "eye2.mat"),
    ]


def test_every_head_trains_on_the_same_backbone_and_a_rerun_trains_nothing(phantom_set, tmp_path, monkeypatch):
    shutil.copytree(phantom_set, tmp_path / "duke_dme")
    study = Study(tmp_path, tmp_path, [], str(phantom_set / "manifest.json"))
    monkeypatch.setattr(heads, "SEEDS", (0,))
    monkeypatch.setattr(heads, "BUDGET", {"max_epochs": 1, "epoch_length": 1, "batch_size": 1, "crop": [160, 64]})
    backbones, load_trainer = [], ablation.load_trainer

    def noting_the_backbone(*arguments, **options):
        trainer = load_trainer(*arguments, **options)
        (backbone,) = (module for module in trainer.method.modules() if isinstance(module, CompactUNet))
        backbones.append([parameter.shape for parameter in backbone.parameters()])
        return trainer

    monkeypatch.setattr(ablation, "load_trainer", noting_the_backbone)
    errors = [row["mad_um"] for row in heads.run(study)["heads"]]
    assert np.isfinite(errors).all()
    assert [row["mad_um"] for row in heads.run(study)["heads"]] == errors
    assert backbones == [backbones[0]] * len(heads.VARIANTS)


def test_the_display_curve_figure_is_the_largest_change_in_drusen_volume(monkeypatch):
    scan, truth = make_phantom(shape=(2, 160, 96))
    volumes = iter([0.050, 0.053, 0.044])
    shown = []

    def analyse(displayed, _):
        shown.append(int(displayed.image[0, 0, 0]))
        return SimpleNamespace(drusen=SimpleNamespace(volume_mm3=next(volumes)))

    monkeypatch.setattr(robustness, "analyse", analyse)
    grey = replace(scan, image=np.full_like(scan.image, 128))
    assert robustness.drusen_change(lambda _: truth, grey) == pytest.approx(0.12)
    assert shown == [128, 171, 81]
