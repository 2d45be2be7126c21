"""Where everything is in a results folder, and how its records are stored.

A scan's folder holds all that measuring it needs, and no path or date. Those are in the record of its input.
"""

import json
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from monai_ext.errors import InputError
from monai_ext.io.files import atomic_write

FORMAT_VERSION = 2
"""Of the records. Version 1 is read by `upgrade`."""

SCANS = "scans.csv"
MEASUREMENTS = "measurements.csv"
VISITS = "visits.csv"
DICTIONARY = "visits_columns.csv"
PASSED_OVER = "passed_over.csv"
METHODS = "methods.txt"
INDEX = "index.html"
HISTORY = "history"
"""In the results folder and in a scan's: what had to make way, and is not ours to delete."""

RESERVED = (SCANS, MEASUREMENTS, VISITS, DICTIONARY, PASSED_OVER, METHODS, INDEX, HISTORY, "patients")

WORK = ".octlayers"
INPUTS = f"{WORK}/inputs"
NAMES = f"{WORK}/names"
STAGE = f"{WORK}/stage"
DRAFTS = f"{WORK}/review"
RANKS = f"{WORK}/ranks"
LEDGER = f"{WORK}/ledger"
LOCK = f"{WORK}/lock"
GENERATION = f"{WORK}/generation"

# In a scan's folder.
MODEL = "model.npz"
SURFACES = "surfaces.npz"
BOUNDARIES = "boundaries.csv"
LABELS = "labels.nii.gz"
OVERLAY = "overlay.png"
REPORT = "report.html"
EDITABLE = (SURFACES, BOUNDARIES, LABELS)

RECORD = ".record"
STATE = f"{RECORD}/state.json"
SIGNAL = f"{RECORD}/signal.npy"
MAPS = f"{RECORD}/maps.npz"
ROWS = f"{RECORD}/measurements.txt"
LIKENESS = f"{RECORD}/likeness.png"


def is_results_folder(path: Path) -> bool:
    return (path / WORK).is_dir() or ((path / SCANS).is_file() and any(path.glob(f"*/{SURFACES}")))


def read_json(path: Path) -> dict[str, Any] | None:
    """One of our records, without its version; None if it is missing or damaged."""
    try:
        values = json.loads(path.read_bytes())
        version = values.pop("format_version")
    except FileNotFoundError, NotADirectoryError, ValueError, KeyError, AttributeError, TypeError:
        return None
    if version > FORMAT_VERSION:
        raise InputError(f"{path}: was written by a newer octlayers; upgrade to use this results folder")
    return values


def write_json(path: Path, values: Any) -> None:
    """Store a dictionary or a dataclass, with the format's version."""
    fields = values if isinstance(values, dict) else vars(values)
    with atomic_write(path) as temporary:
        temporary.write_text(json.dumps({"format_version": FORMAT_VERSION, **fields}, default=vars))


def set_aside(folder: Path, name: str) -> Path:
    """Move a file into the folder's history, under its name with a number before it."""
    (folder / HISTORY).mkdir(exist_ok=True)
    return (folder / name).rename(folder / unused_in_history(Path(name).name, folder))


def unused_in_history(name: str, *folders: Path) -> str:
    places = (f"{HISTORY}/{number}_{name}" for number in count(1))
    return next(place for place in places if not any((folder / place).exists() for folder in folders))


def time_text(timestamp: float | None = None) -> str:
    """A time, by default now, in ISO 8601 with the local offset."""
    moment = datetime.now() if timestamp is None else datetime.fromtimestamp(timestamp)
    return moment.astimezone().isoformat(timespec="seconds")
