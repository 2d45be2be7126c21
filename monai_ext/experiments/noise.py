"""Islam et al.'s noise experiment: does the variance rise where an artefact is added?"""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure

from monai_ext.api import load_segmenter
from monai_ext.engines.weights import read_weights
from monai_ext.experiments.study import Study, Table
from monai_ext.inference.bundles import find_bundle
from monai_ext.scan import Scan, Surfaces
from monai_ext.transforms import LoadScand, RandOCTNoise, RemovePadding
from monai_ext.transforms.augment.noise import ARTEFACTS

REGION_FRACTION = (0.2, 0.4)


def run(study: Study) -> dict[str, Table]:
    """Table `noise`: inside a random 20-40% of each B-scan's width, the mean variance before and after, in px^2.

    The `raw` columns are before calibration, as in the paper. `rose_fraction` is the share of B-scans in which the
    variance rose, and `coverage_after` the share of the region's labels within 1.96 calibrated sigma.
    """
    models = [model for model in study.bundles if study.results(model)[0].has_sigma]
    corrupted = {kind: _corrupt([scan for scan, _ in study.test], kind) for kind in ARTEFACTS}
    labels = [graders[0].boundaries for _, graders in study.test]
    rows: Table = []
    for model in models:
        segmenter, calibrate = _uncalibrated(model)
        clean = [segmenter(scan) for scan, _ in study.test]
        for kind, (scans, regions) in corrupted.items():
            raw = [segmenter(scan) for scan in scans]
            before, after = ([*map(calibrate, results, scans, strict=True)] for results in (clean, raw))
            stages = {
                "raw_variance_before": clean,
                "raw_variance_after": raw,
                "variance_before": before,
                "variance_after": after,
            }
            variances = {name: _variance(results, regions) for name, results in stages.items()}
            rows.append(
                {
                    "model": model,
                    "artefact": kind,
                    **{name: float(values.mean()) for name, values in variances.items()},
                    "rose_fraction": float((variances["raw_variance_after"] > variances["raw_variance_before"]).mean()),
                    "coverage_after": _coverage(after, labels, regions),
                }
            )
    _plot(study, models, rows)
    return {"noise": rows}


def _corrupt(scans: Sequence[Scan], kind: str) -> tuple[list[Scan], list[np.ndarray]]:
    """The scans with an artefact, and where it is in each, bool (B-scans, A-scans)."""
    noise = RandOCTNoise(kind, fraction=REGION_FRACTION)
    noise.set_random_state(0)
    noisy = [noise(RemovePadding()(LoadScand()({"image": scan})["image"])) for scan in scans]
    corrupted = [replace(scan, image=image.numpy()) for scan, (image, _) in zip(scans, noisy, strict=True)]
    return corrupted, [region.numpy() for _, region in noisy]


def _uncalibrated(model: str) -> tuple[Callable[[Scan], Surfaces], Callable[[Surfaces, Scan], Surfaces]]:
    """A model that gives its own sigma, and a function that calibrates a result as the bundle does."""
    weights = read_weights(find_bundle(model) / "models" / "model.pt")
    scale = weights["sigma_scale"].numpy()[:, None]
    with tempfile.TemporaryDirectory() as folder:
        checkpoint = Path(folder) / "model.pt"
        torch.save({**weights, "sigma_scale": torch.ones(len(scale))}, checkpoint)
        segmenter = load_segmenter(model, checkpoint=checkpoint)
    return segmenter, lambda result, scan: replace(result, sigma=(result.sigma * scale).clip(max=scan.image.shape[1]))


def _variance(results: Sequence[Surfaces], regions: Sequence[np.ndarray]) -> np.ndarray:
    """Each B-scan's mean variance in its region."""
    pairs = zip(results, regions, strict=True)
    return np.concatenate([np.mean((result.sigma**2).mean(1), axis=1, where=region) for result, region in pairs])


def _coverage(results: Sequence[Surfaces], labels: Sequence[np.ndarray], regions: Sequence[np.ndarray]) -> float:
    ratios = np.concatenate(
        [
            (abs(result.boundaries - drawn) / result.sigma).swapaxes(1, 2)[region].ravel()
            for result, drawn, region in zip(results, labels, regions, strict=True)
        ]
    )
    return float((ratios[np.isfinite(ratios)] <= 1.96).mean())


def _plot(study: Study, models: Sequence[str], rows: Table) -> None:
    figure = Figure(figsize=(8, 4), layout="constrained")
    axes = figure.subplots()
    for index, model in enumerate(models):
        rises = [row["raw_variance_after"] / row["raw_variance_before"] for row in rows if row["model"] == model]
        axes.bar(
            np.arange(len(ARTEFACTS)) + (index + 0.5) * 0.8 / len(models) - 0.4, rises, 0.8 / len(models), label=model
        )
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set(
        xticks=range(len(ARTEFACTS)),
        xticklabels=ARTEFACTS,
        yscale="log",
        ylabel="Uncalibrated variance, after / before",
    )
    axes.legend()
    study.save_plot("noise", figure)
