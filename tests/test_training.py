import json
import shutil
from contextlib import nullcontext

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser

import monai_ext
from monai_ext.anatomy import DUKE_BOUNDARIES
from monai_ext.data.batches import make_batch
from monai_ext.data.examples import Example
from monai_ext.data.phantom import make_phantom
from monai_ext.engines import BScanTrainer, hardware
from monai_ext.engines.weights import load_weights, read_checkpoint, read_weights, save_weights
from monai_ext.errors import InputError
from monai_ext.resources import shipped
from monai_ext.transforms import AddMirroredd
from tests.bundle_runs import config, evaluate, python, train
from tests.io import writers
from tests.test_methods import NETWORKS

GENTLE = [{"_target_": "monai_ext.transforms.RandGeometryd", "size": "@crop", "anchor": "retina", "translate": 15}]


def test_the_error_falls_on_phantoms_and_the_run_is_in_mlflow(phantom_set, tmp_path):
    import mlflow

    output = tmp_path / "100% run?"
    options = {"max_epochs": 4, "epoch_length": 20, "val_interval": 1, "final_fit": 0, "augmentation": GENTLE}
    train("ordered_psdf", phantom_set, output, use_mlflow=True, **options)
    assert evaluate(output, phantom_set, tmp_path / "scores")["mad_px"] < 2

    shutil.copy(output / "mlflow.db", tmp_path)
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("octlayers").experiment_id])
    errors = [metric.value for metric in client.get_metric_history(run.info.run_id, "val_mad_px")]
    assert errors[-1] < errors[0] / 2
    assert run.info.status == "FINISHED"
    assert {"seed", "code_version", "manifest_sha256", "learning_rate"} <= set(run.data.params)
    assert "val_mad_um/ILM" in run.data.metrics
    artifacts = [artifact.path for artifact in client.list_artifacts(run.info.run_id)]
    assert "overlays" in artifacts
    assert any(path.endswith(".zip") for path in artifacts)
    assert not torch.equal(read_weights(output / "models/model.pt")["sigma_scale"], torch.ones(8))
    assert read_checkpoint(output / "checkpoints/best.pt")["scores"]["mad_px"] == pytest.approx(min(errors))


def test_a_killed_run_resumes_to_the_same_weights(phantom_set, tmp_path, monkeypatch):
    whole = train("ordered_psdf", phantom_set, tmp_path / "whole", max_epochs=3)
    step = BScanTrainer._iteration

    def interrupted(self, engine, batch):
        if self.state.iteration == 4:
            raise KeyboardInterrupt
        return step(self, engine, batch)

    with monkeypatch.context() as patch:
        patch.setattr(BScanTrainer, "_iteration", interrupted)
        with pytest.raises(KeyboardInterrupt):
            train("ordered_psdf", phantom_set, tmp_path / "resumed", max_epochs=3)
    with pytest.raises(InputError, match="another learning_rate"):
        train("ordered_psdf", phantom_set, tmp_path / "resumed", max_epochs=3, learning_rate=0.1)
    resumed = train("ordered_psdf", phantom_set, tmp_path / "resumed", max_epochs=3)
    torch.testing.assert_close(*(read_weights(run / "models/model.pt") for run in (whole, resumed)), atol=0, rtol=0)


def test_training_never_writes_over_a_bundle(phantom_set, tmp_path):
    copy = shutil.copytree(shipped("bundles") / "ordered_psdf", tmp_path / "copy")
    with pytest.raises(InputError, match="already holds"):
        train(copy, phantom_set, copy)


@pytest.mark.parametrize("method", NETWORKS)
def test_fine_tuning_keeps_the_heads_whose_names_match(method, tmp_path):
    old, new = method(["ILM", "IS-OS", "BM"]), method(["ILM", "RPE", "X", "BM"])
    save_weights(old, tmp_path / "model.pt")
    load_weights(new, tmp_path / "model.pt", renamed=True)
    for layer, labels in new.named_channels(new.names).items():
        old_labels = old.named_channels(old.names)[layer]
        index = next(index for index, label in enumerate(labels) if "BM" in label)
        kept = old.get_submodule(layer).weight[old_labels.index(labels[index])]
        torch.testing.assert_close(new.get_submodule(layer).weight[index], kept, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("data_set", ["jhu", "duke_amd"])
def test_the_other_public_sets_train_by_changing_manifest_and_folder(data_set, tmp_path):
    manifest = json.loads((shipped("data_manifests") / f"{data_set}.json").read_text())
    sizes = [len(manifest[split]) for split in ("training", "validation", "test")]
    assert sizes == {"jhu": [12, 3, 20], "duke_amd": [250, 20, 114]}[data_set]
    scan, truth = make_phantom(shape=(2, 160, 96), spacing=(3.87, 11.3, 120))
    for split in ("training", "validation", "test"):
        manifest[split] = manifest[split][:1]
        image, label = (tmp_path / manifest[split][0][key][3:].replace("*", "_macula") for key in ("image", "label"))
        if data_set == "jhu":
            writers.write_vol(image, scan.image)
            writers.write_jhu_labels(label, np.insert(truth.boundaries, 5, truth.boundaries[:, 5] - 4, axis=1))
        else:
            writers.write_duke_amd(image, scan.image, truth.boundaries[:, [0, 6, 7]])
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    for bundle in ("ordered_psdf", "surface_regression"):
        trained = train(bundle, tmp_path, tmp_path / bundle, batch_size=2)
        result = monai_ext.segment(scan, trained)
        assert list(result.names) == manifest["boundaries"]
        assert result.fluid is None
        assert evaluate(bundle, tmp_path, tmp_path / "scores", checkpoint=trained / "models/model.pt")["mad_um"] > 0


def test_two_processes_train_one_run(phantom_set, tmp_path):
    import mlflow

    data = ["--dataset_dir", phantom_set, "--manifest", phantom_set / "manifest.json", "--output_dir", tmp_path]
    quick = ["--max_epochs", 2, "--epoch_length", 4, "--batch_size", 2, "--crop", "[160,64]", "--device", "cpu"]
    done = python(
        "monai.bundle", "run", "--config_file", config("ordered_psdf", "multi_gpu_train"), *data, *quick, processes=2
    )
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "models/model.pt").exists()
    client = mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    (run,) = client.search_runs([client.get_experiment_by_name("octlayers").experiment_id])
    assert "val_mad_px" in run.data.metrics


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"max_epoch": 1}, "did you mean --max_epochs"),
        ({"train::max_epochs": 1}, "unknown setting"),
        ({"dataset_dir": "nowhere"}, "nowhere: no such folder"),
        ({"manifest": "duke_dme"}, "Subject_06.mat"),
        ({"max_epochs": 0}, "max_epochs must be"),
        ({"device": "cuda:99"}, "not available"),
    ],
)
def test_bad_settings_name_their_cause(overrides, message, phantom_set, tmp_path):
    with pytest.raises(InputError, match=message):
        train("ordered_psdf", phantom_set, tmp_path, **overrides)


def test_an_augmentation_and_an_optimizer_of_ones_own_replace_the_bundles(phantom_set, tmp_path):
    optimizer = {"_target_": "torch.optim.SGD", "params": "$@network_def.parameters()", "lr": 0.01, "momentum": 0.7}
    train("ordered_psdf", phantom_set, tmp_path, augmentation=[{**GENTLE[0], "size": [128, 64]}], optimizer=optimizer)
    assert read_checkpoint(tmp_path / "checkpoints/latest.pt")["optimizer"]["param_groups"][0]["momentum"] == 0.7


@pytest.mark.parametrize("bundle", ["ordered_psdf", "psdf", "surface_regression"])
def test_a_step_stays_on_its_device_and_reads_no_value_back(bundle, monkeypatch):
    """A meta tensor holds no values and mixes with no CPU tensor, so either slip raises."""
    parser = ConfigParser()
    parser.read_config(config(bundle, "train"))
    parser["boundary_names"] = list(DUKE_BOUNDARIES)
    network = parser.get_parsed_content("network_def").to("meta")
    augmentation = parser.get_parsed_content("train::trainer::augmentation")
    for step in augmentation.transforms[:-1]:
        step.transform.prob = 1.0
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    pixels = torch.zeros(160, 96, dtype=torch.uint8)
    examples = [Example(pixels, torch.zeros(8, 96), pixels, torch.zeros(96), torch.zeros(8, 96))] * 2
    batch = make_batch(examples, augmentation, torch.device("meta"))
    network.loss(network(batch.image[:, None]), batch).backward()
    assert all(parameter.grad.is_meta for parameter in network.parameters())


def test_unlabelled_fluid_stays_unlabelled_in_a_mirrored_batch():
    pixels = torch.zeros(16, 16, dtype=torch.uint8)
    rows = torch.zeros(8, 16)
    examples = [Example(pixels, rows, fluid, rows[0], rows) for fluid in (pixels, None)]
    assert make_batch(examples, AddMirroredd(), torch.device("cpu")).fluid[:, 0, 0].tolist() == [0, -1, 0, -1]


def test_only_a_long_run_on_a_card_compiles_by_itself(monkeypatch):
    monkeypatch.setattr(hardware, "has_triton", lambda: True)
    monkeypatch.setattr(hardware.shutil, "which", lambda name: name)
    cpu, card = torch.device("cpu"), torch.device("cuda")
    assert hardware.wants_compile("auto", card, 10_000)
    assert not hardware.wants_compile("auto", card, 500)
    assert not hardware.wants_compile("auto", cpu, 10_000)
    monkeypatch.setattr(hardware, "has_triton", lambda: False)
    assert not hardware.wants_compile("auto", card, 10_000)
    with pytest.raises(InputError, match="auto, true, false"):
        hardware.wants_compile("yes", cpu, 1)
