"""Clinic B-scans without drawn boundaries: false fluid, steadiness, status, and agreement with lesion outlines."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from monai_ext import io
from monai_ext.analysis import analyse
from monai_ext.experiments.study import Study, Table
from monai_ext.metrics.scores import Overlap
from monai_ext.scan import Scan, Spacing, Surfaces

Segment = Callable[[Scan], Surfaces]

DRY = ("kermany_classes/{}/NORMAL", "kermany_classes/{}/DRUSEN")
OEDEMA = ("kermany_classes/{}/DME",)
NEOVASCULAR = ("kermany_classes/{}/CNV", "octid/{}/AMD", "octid/{}/CSR")
OUTLINED = ("kermany_lesions/{}/images",)

FLUID_PX = 20
MOVE_ROWS = 5
STEP_ROWS = 4
CYST, SUBRETINAL_FLUID, DRUSEN = 1, 3, 4  # The values of the masks.
TEACHER = "ordered_psdf_duke"


def run(study: Study) -> dict[str, Table]:
    """Table `clinic`: the model under test, and its teacher, on the `test` folders."""
    if not (study.data_dir / "kermany_classes").is_dir():
        return {}

    def files(folders: Sequence[str]) -> list[Path]:
        return sorted(file for folder in folders for file in (study.data_dir / folder.format("test")).glob("*.jp*g"))

    models = [study.bundles[0], *({TEACHER} & set(study.bundles[1:]))]
    columns = {model: figures(study.segmenter(model), files) for model in models}
    return {"clinic": [{"measure": key, **{m: columns[m][key] for m in models}} for key in columns[models[0]]]}


def figures(segment: Segment, files: Callable[[Sequence[str]], list[Path]]) -> dict[str, float]:
    """Each measure by name; `files` lists the pictures of some of the folders above."""
    return {
        f"Normal and drusen scans with over {FLUID_PX} px of fluid": _wet_share(segment, files(DRY)),
        f"Oedema scans with over {FLUID_PX} px of fluid": _wet_share(segment, files(OEDEMA)),
        **_steadiness(segment, files(NEOVASCULAR)),
        **_against_outlines(segment, files(OUTLINED)),
    }


def _read(file: Path) -> Scan:
    """Kermany's rows are 3.87 um apart; OCTID's spacing is not known."""
    return io.read_scan(file, spacing=None if file.parents[2].name == "octid" else Spacing(3.87))


def _wet_share(segment: Segment, files: Iterable[Path]) -> float:
    return float(np.mean([np.count_nonzero(segment(_read(file)).fluid) > FLUID_PX for file in files]))  # type: ignore[arg-type]


def _steadiness(segment: Segment, files: Iterable[Path]) -> dict[str, float]:
    moved, stepped, reviewed = [], [], []
    for scan in map(_read, files):
        result = segment(scan)
        mirrored = segment(replace(scan, image=np.ascontiguousarray(scan.image[..., ::-1]))).boundaries[..., ::-1]
        moved.append((np.abs(result.boundaries - mirrored) > MOVE_ROWS).any(axis=1).mean())
        stepped.append((np.abs(np.diff(result.boundaries)) > STEP_ROWS).any())
        reviewed.append(analyse(scan, result).status == "review")
    return {
        f"CNV, AMD and CSR: A-scans where a boundary moves over {MOVE_ROWS} rows when mirrored": float(np.mean(moved)),
        f"CNV, AMD and CSR: scans with a step over {STEP_ROWS} rows": float(np.mean(stepped)),
        "CNV, AMD and CSR: scans that are review": float(np.mean(reviewed)),
    }


def _dice(overlap: Overlap) -> float:
    """NaN where nothing is drawn, as the `test` folder has no outlined subretinal fluid."""
    return overlap.dice if overlap.drawn else np.nan


def _against_outlines(segment: Segment, files: Iterable[Path]) -> dict[str, float]:
    any_fluid, subretinal, errors = [], [], []
    for file in files:
        result = segment(_read(file))
        mask = np.array(Image.open(file.parents[1] / "masks" / f"{file.stem}.png"))
        lesions = np.zeros_like(mask) if result.lesions is None else result.lesions[0]
        kinds = np.array(["", *result.lesion_names])
        any_fluid.append(Overlap.of(lesions > 0, np.isin(mask, (CYST, SUBRETINAL_FLUID))))
        subretinal.append(Overlap.of((kinds == "SRF")[lesions], mask == SUBRETINAL_FLUID))
        drusen = mask == DRUSEN
        lowest_row = len(mask) - 1 - drusen[::-1].argmax(axis=0)
        errors.append((result.boundaries[0, result.names.index("BM")] - lowest_row)[drusen.any(axis=0)])
    fluid, srf = (Overlap(*np.sum(counts, axis=0)) for counts in (any_fluid, subretinal))
    return {
        "Fluid against the outlines, Dice": _dice(fluid),
        "Fluid found over fluid drawn": fluid.found / fluid.drawn,
        "Subretinal fluid, Dice": _dice(srf),
        "BM under drawn drusen (px)": float(np.abs(np.concatenate(errors)).mean()),
    }
