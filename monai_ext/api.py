"""The Python front on a bundle's inference workflow."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from monai.bundle import ConfigParser

from monai_ext import io
from monai_ext.engines import BScanTrainer, CohortEvaluator, Segmenter
from monai_ext.engines.workflow import settle
from monai_ext.errors import InputError, root_cause
from monai_ext.options import parse_eye, parse_spacing
from monai_ext.scan import Scan, Surfaces
from monai_ext.zoo.library import find_bundle

DEFAULT_BUNDLE = "ordered_psdf"


def load_bundle(bundle: str | Path = DEFAULT_BUNDLE, kind: str = "inference", /, **overrides: Any) -> ConfigParser:
    """One of a bundle's configs, ready to give its parts: `load_bundle("psdf").get_parsed_content("segmenter")`."""
    root = find_bundle(bundle)
    parser = ConfigParser(globals=False)
    parser.read_config(root / "configs" / f"{kind}.json")
    parser.read_meta(root / "configs" / "metadata.json")
    parser.update(overrides)
    settle(parser, root)
    return parser


def load_segmenter(bundle: str | Path = DEFAULT_BUNDLE, **overrides: Any) -> Segmenter:
    """A callable from `Scan` to `Surfaces`; `overrides` are settings of the bundle's inference config."""
    with root_cause():
        return load_bundle(bundle, **overrides).get_parsed_content("segmenter")


def load_trainer(bundle: str | Path = DEFAULT_BUNDLE, **overrides: Any) -> BScanTrainer:
    """A bundle's trainer without its handlers, so that it writes and logs nothing."""
    parser = load_bundle(bundle, "train", **overrides)
    parser.update({"train::trainer::train_handlers": [], "validate::handlers": []})
    return parser.get_parsed_content("train::trainer")


@lru_cache(maxsize=4)
def _cached_segmenter(root: Path, device: str, modified: tuple[int, ...]) -> Segmenter:
    return load_segmenter(root, device=device)


def segment(
    source: str | Path | np.ndarray | Scan,
    bundle: str | Path = DEFAULT_BUNDLE,
    *,
    spacing: Any = None,
    eye: str | None = None,
    device: str = "auto",
) -> Surfaces:
    """Find the retina's boundaries in one scan.

    Args:
        source: a file, a folder of images that make one volume, a `Scan`, or an array of (rows, A-scans) or
            (B-scans, rows, A-scans) with the vitreous at the top.
        bundle: a bundle's name or folder.
        spacing: micrometres between rows, and optionally between A-scans and B-scans; overrides the file's.
        eye: `left` or `right`.
        device: `auto`, `cpu` or `cuda`.

    Returns:
        Boundaries and sigma in rows of the scan's own grid, the reliable A-scans, and fluid.

    Raises:
        InputError: for anything wrong with the scan, the bundle or an option.
    """
    given: dict[str, Any] = {"spacing": parse_spacing(spacing), "eye": parse_eye(eye)}
    if isinstance(source, Scan):
        if any(given.values()):
            raise InputError("a Scan carries its own spacing and eye; set them there, or pass its image instead")
        scan = source
    else:
        scan = io.read_scan(source, **given) if isinstance(source, str | Path) else io.scan_from_array(source, **given)
    root = find_bundle(bundle)
    files = (root / "configs" / "inference.json", root / "models" / "model.pt")
    return _cached_segmenter(root, str(device), tuple(file.stat().st_ctime_ns for file in files if file.exists()))(scan)


def segment_cohort(
    inputs: Sequence[io.Input],
    output_dir: Path,
    bundle: str | Path = DEFAULT_BUNDLE,
    *,
    device: str = "auto",
    **given: Any,
) -> int:
    """Run the bundle's inference workflow on `inputs` and return how many scans failed.

    `given` holds any of `spacing`, `eye`, `fovea` and `bscan_order`.
    """
    with root_cause():
        # Paths and inputs go in as objects, which the parser never reads as references or expressions.
        parser = load_bundle(bundle, device=device, output_dir=Path(output_dir), **given)
        parser["dataset::data"] = tuple(inputs)
        engine: CohortEvaluator = parser.get_parsed_content("evaluator")
    engine.run()
    return engine.failures
