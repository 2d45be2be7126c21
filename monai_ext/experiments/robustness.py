"""How the model under test holds up beyond the training data, and whether it owns up when it does not."""

from dataclasses import replace

import numpy as np
from PIL import Image

from monai_ext import io
from monai_ext.analysis import analyse
from monai_ext.experiments.study import Study, Table
from monai_ext.inference import Segmenter
from monai_ext.inference.resampling import rescale_rows
from monai_ext.metrics import summarise
from monai_ext.scan import Scan, Spacing

_LOG_FLOOR = 2.44e-4  # The intensity that the log display shows as black.


def run(study: Study) -> dict[str, Table]:
    """Table `robustness`, one figure per row."""
    model = study.bundles[0]
    segmenter = study.segmenter(model)
    *boundaries, mean = summarise(study.compare(study.results(model)))
    figures = {
        "Duke DME MAD (um)": mean["mad_um"],
        "Fluid Dice": mean["fluid_dice"],
        "Labels within 1.96 sigma": mean["coverage"],
        "Labels within 1.96 sigma, worst boundary": min(row["coverage"] for row in boundaries),
        "A-scans flagged": mean["flagged_fraction"],
        "A-scans with an error over 10 px that are flagged": mean["gross_flagged_fraction"],
        "Bonn BM error (px)": study.bonn_error(model),
    }
    if study.bonn:
        figures["Bonn drusen volume, change with the display curve"] = drusen_change(segmenter, study.bonn[0])

    differences = []
    for noisy in sorted((study.data_dir / "bioptigen_pairs").glob("*_noisy.tif")):
        files = (noisy, noisy.with_name(noisy.name.replace("noisy", "averaged")))
        first, second = (segmenter(io.read_scan(file)).boundaries for file in files)
        differences.append(abs(first - second).mean())
    figures["Bioptigen, noisy against averaged (px)"] = float(np.mean(differences)) if differences else None

    for factor in (0.5, 2.0):
        results = []
        for scan, _ in study.test:
            size = (scan.image.shape[2], round(scan.image.shape[1] * factor))
            result = segmenter(Scan(np.array([Image.fromarray(bscan).resize(size) for bscan in scan.image])))
            rows = rescale_rows(result.boundaries, 1 / factor)
            results.append(replace(result, boundaries=rows, sigma=result.sigma / factor, fluid=None))
        figures[f"Duke DME MAD at {factor:g} times the rows, spacing withheld (um)"] = summarise(
            study.compare(results)
        )[-1]["mad_um"]

    bscans = [bscan for scan, _ in study.test for bscan in scan.image]
    random = np.random.default_rng(0)
    pictures = {
        "as they are": bscans,
        "upside down": [bscan[::-1] for bscan in bscans[::3]],
        "sideways": [bscan.T for bscan in bscans[::3]],
        "with their pixels shuffled": [random.permutation(b.ravel()).reshape(b.shape) for b in bscans[::5]],
    }
    for kind, images in pictures.items():
        scans = [Scan(np.ascontiguousarray(image)[None], Spacing(), pattern="line") for image in images]
        passed = [analyse(scan, segmenter(scan)).status == "ok" for scan in scans]
        figures[f"Single test B-scans that are ok, {kind}"] = float(np.mean(passed))
    return {"robustness": [{"measure": measure, "value": value} for measure, value in figures.items()]}


def drusen_change(segmenter: Segmenter, scan: Scan) -> float:
    """The largest relative change in drusen volume when a fourth-root scan is shown in log or with a gamma of 2.4."""
    intensity = (scan.image / 255) ** 4
    displays = (np.log(intensity + _LOG_FLOOR) - np.log(_LOG_FLOOR)) / -np.log(_LOG_FLOOR), intensity ** (1 / 2.4)
    scans = [scan, *(replace(scan, image=np.rint(255 * shown.clip(0, 1)).astype(np.uint8)) for shown in displays)]
    as_stored, *others = np.array([analyse(each, segmenter(each)).drusen.volume_mm3 for each in scans], float)
    return float(np.abs(np.array(others) / as_stored - 1).max())
