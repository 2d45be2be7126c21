"""What each part of the default model is worth, by leave-one-subject-out validation on the training eyes."""

import json
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from monai_ext.api import load_trainer
from monai_ext.data.batches import RandomBatches
from monai_ext.engines.calibration import labelled_errors
from monai_ext.experiments.study import Study, Table
from monai_ext.io import atomic_write

DEVICES = ("RandGhostd", "RandSpeckled", "RandAveragingd", "RandJpegd", "RandPaddingd", "RandBurntInd")
DISEASE = (
    "RandLayerThicknessd",
    "RandAtrophyd",
    "RandCystsd",
    "RandCentralCystd",
    "RandSubretinalFluidd",
    "RandDrusend",
    "RandBrightFocid",
    "RandMembraned",
)

LEFT_OUT = {"full": (), "no disease": DISEASE, "no devices": DEVICES}
"""The trainings, by the augmentations that each goes without."""

SCORED_BATCHES = 6

DECODERS: dict[str, dict[str, Any]] = {"mean of all votes": {"reach": 200}, "no smoothing": {"smoothing": 0.0}}


def run(study: Study, steps: int = 400) -> dict[str, Table]:
    """Table `ablation`: means over the folds of short trainings. Finished folds are kept, so a rerun goes on."""
    fields = study.manifest.fields
    subjects = fields["training"] + fields["validation"]
    folds: dict[str, list[dict[str, float]]] = {}
    for index, subject in enumerate(subjects):
        folder = study.output_dir / "folds" / f"{index}_{steps}_steps"
        split = {"training": [other for other in subjects if other is not subject], "validation": [subject], "test": []}
        with atomic_write(folder / "manifest.json") as temporary:
            temporary.write_text(json.dumps({**fields, **split}))
        for variant in LEFT_OUT:
            saved = folder / f"{variant}.json"
            if not saved.exists():
                with atomic_write(saved) as temporary:
                    temporary.write_text(json.dumps(_train_and_score(study, folder, variant, steps)))
            for name, scores in json.loads(saved.read_text()).items():
                folds.setdefault(name, []).append(scores)
    return {
        "ablation": [
            {"variant": name, **{key: float(np.mean([fold[key] for fold in scores])) for key in scores[0]}}
            for name, scores in folds.items()
        ]
    }


def _train_and_score(study: Study, folder: Path, variant: str, steps: int) -> dict[str, dict[str, float]]:
    data = {"dataset_dir": study.manifest.root, "manifest": folder / "manifest.json"}
    trainer = load_trainer("ordered_psdf", **data, max_epochs=1, epoch_length=steps, final_fit=0.0)
    compose: Any = trainer.batches.augmentation
    every = compose.transforms
    compose.transforms = tuple(step for step in every if type(step).__name__ not in LEFT_OUT[variant])
    trainer.run()

    segmenter = trainer.validator.segmenter
    method = segmenter.inferer.method  # type: ignore[attr-defined]

    def score() -> dict[str, float]:
        trainer.validator.run()
        scores = {key: trainer.validator.state.metrics[key] for key in ("mad_um", "fluid_dice")}
        for name, group in (("disease", DISEASE), ("device", DEVICES)):
            chosen = tuple(step for step in every if type(step).__name__ in group)
            compose.transforms = (every[0], *chosen, every[-1])
            batches = RandomBatches(trainer.validation, compose, 8, trainer.state.device).set_random_state(0)
            error, _ = labelled_errors(segmenter, islice(batches, SCORED_BATCHES))
            scores[f"synthetic_{name}_mad_px"] = float(torch.nanmean(error))
        return scores

    results = {variant: score()}
    if variant == "full":
        for name, options in DECODERS.items():
            usual = {key: getattr(method, key) for key in options}
            vars(method).update(options)
            results[name] = score()
            vars(method).update(usual)
        segmenter.use(trainer.method)
        results["no weight averaging"] = score()
    return results
