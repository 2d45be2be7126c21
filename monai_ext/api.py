"""The Python front on a bundle. It imports torch only for a model that needs it."""

import importlib.util
import os
import shutil
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from monai_ext import io
from monai_ext.errors import InputError
from monai_ext.inference import FastModel, Segmenter
from monai_ext.inference.bundles import find_bundle
from monai_ext.inference.configs import read_config
from monai_ext.inference.identity import identify, model_digest
from monai_ext.options import parse_eye, parse_spacing
from monai_ext.scan import Scan, Surfaces

if TYPE_CHECKING:
    from monai_ext.engines import BScanTrainer

DEFAULT_BUNDLE = "ordered_psdf"
_OWN_WEIGHTS = {"bundle_root": ".", "checkpoint": "$str(@bundle_root) + '/models/model.pt'"}


def load_segmenter(bundle: str | Path = DEFAULT_BUNDLE, *, device: str = "auto", **overrides: Any) -> Segmenter:
    """A callable from `Scan` to `Surfaces`; `overrides` are settings of the bundle's inference config."""
    root = find_bundle(bundle)
    on_cpu = device == "cpu" or (device == "auto" and not _may_have_card())
    if on_cpu and not overrides and (segmenter := _without_torch(root)):
        return segmenter
    from monai_ext.engines.workflow import build_segmenter

    return build_segmenter(root, device=device, **overrides)


def _without_torch(root: Path) -> Segmenter | None:
    """What the bundle's config would build on a CPU, if that is its fast model."""
    config, weights = read_config(root / "configs" / "inference.json"), root / "models" / "model.pt"
    if not weights.is_file() or any(config.get(name) != value for name, value in _OWN_WEIGHTS.items()):
        return None
    digest = model_digest(config, weights)
    model = FastModel.load(weights.parent, digest)
    if model is None:
        return None
    identity = identify(read_config(root / "configs" / "metadata.json"), digest)
    return Segmenter(model, identity, guess_scale=config["guess_scale"])


def _may_have_card() -> bool:
    """Whether there is a card's driver and a torch that can use it. Asking torch would take seconds."""
    nvidia = shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()
    kinds = [kind for kind, driver in (("cuda", nvidia), ("hip", Path("/dev/kfd").exists())) if driver]
    if not kinds or os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    torch = importlib.util.find_spec("torch")
    folders = (torch and torch.submodule_search_locations) or ()
    return any(any(Path(folder).glob(f"lib/*torch_{kind}*")) for folder in folders for kind in kinds)


def load_trainer(bundle: str | Path = DEFAULT_BUNDLE, **overrides: Any) -> BScanTrainer:
    """A bundle's trainer without its handlers, so that it writes and logs nothing."""
    from monai_ext.engines.workflow import load_config

    parser = load_config(find_bundle(bundle), "train", **overrides)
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
    files = (root / "configs" / "inference.json", *sorted((root / "models").glob("[!.]*")))
    return _cached_segmenter(root, str(device), tuple(file.stat().st_ctime_ns for file in files if file.exists()))(scan)
