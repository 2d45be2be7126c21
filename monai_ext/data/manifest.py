"""Data manifests: which scans and labels make each split. docs/training.md describes the format."""

import hashlib
import json
from pathlib import Path
from typing import Any

from monai_ext.errors import InputError
from monai_ext.resources import shipped

FORMAT_VERSION = 1
SPLITS = ("training", "validation", "test")
_ENTRY_KEYS = {"image", "label", "subject", "spacing", "bscans", "no_layers"}


class Manifest:
    """A manifest and the folder that its paths are relative to.

    Args:
        path: a JSON file, or the name of a shipped manifest such as `duke_dme`.
        dataset_dir: the data's folder.

    Attributes:
        names: the boundaries, top down.
        columns: the first and last A-scan that are scored, or None for all.
    """

    def __init__(self, path: str | Path, dataset_dir: str | Path | None) -> None:
        self.path = Path(str(path))
        if not self.path.is_file():
            known = {file.stem: file for file in shipped("data_manifests").glob("*.json")}
            if str(path) not in known:
                raise InputError(f"{path}: no such manifest; give a JSON file or one of {', '.join(sorted(known))}")
            self.path = known[str(path)]
        if dataset_dir is None or not Path(str(dataset_dir)).is_dir():
            cause = "no data folder was given" if dataset_dir is None else f"{dataset_dir}: no such folder"
            raise InputError(f"{cause}; set --dataset_dir to the folder that holds the scans of {self.path.name}")
        self.root = Path(str(dataset_dir))
        content = self.path.read_bytes()
        self.sha256 = hashlib.sha256(content).hexdigest()
        try:
            self.fields: dict[str, Any] = json.loads(content)
        except ValueError as error:
            raise InputError(f"{self.path}: not valid JSON ({error}); correct it or build it again") from None
        self._check()
        self.names: list[str] = self.fields["boundaries"]
        self.columns: list[int] | None = self.fields.get("columns")

    def _check(self) -> None:
        if not isinstance(self.fields, dict) or self.fields.get("format_version") != FORMAT_VERSION:
            raise InputError(
                f"{self.path}: not a manifest of format_version {FORMAT_VERSION}; build one with `octlayers manifest`"
            )
        names = self.fields.get("boundaries")
        if not isinstance(names, list) or not names or len({n for n in names if isinstance(n, str)}) != len(names):
            raise InputError(f'{self.path}: "boundaries" must list distinct names, top down')
        split_of: dict[str, str] = {}
        for split in SPLITS:
            entries = self.fields.get(split, [])
            for entry in entries if isinstance(entries, list) else [None]:
                if not isinstance(entry, dict) or not {"image", "label"} <= set(entry):
                    raise InputError(f'{self.path}: "{split}" must be a list of entries with "image" and "label"')
                if unknown := set(entry) - _ENTRY_KEYS:
                    raise InputError(f"{self.path}: unknown key {min(unknown)!r}; use {', '.join(sorted(_ENTRY_KEYS))}")
                subject = str(entry.get("subject", entry["image"]))
                if split_of.setdefault(subject, split) != split:
                    raise InputError(
                        f"{self.path}: subject {subject} is in both {split_of[subject]} and {split}; keep it in one"
                    )

    def _find(self, name: str) -> Path:
        """A listed path. One that starts with **/ is a pattern for a file anywhere under the data folder."""
        matches = sorted(self.root.glob(name)) if name.startswith("**/") else []
        if len(matches) > 1:
            raise InputError(f"{name} in {self.path.name} matches both {matches[0]} and {matches[1]}; move one away")
        return matches[0] if matches else self.root / name

    def entries(self, split: str, *, required: bool = True) -> list[dict[str, Any]]:
        """A split's entries with full paths and the manifest's `names`, after checking that their files exist."""
        if split not in SPLITS:
            raise InputError(f"unknown split {split!r}: choose from {', '.join(SPLITS)}")
        entries = [
            {**entry, "image": self._find(entry["image"]), "label": self._find(entry["label"]), "names": self.names}
            for entry in self.fields.get(split, [])
        ]
        if required and not entries:
            raise InputError(f"{self.path}: the {split} split is empty; add scans to it or choose another split")
        missing = sorted({entry[key] for entry in entries for key in ("image", "label") if not entry[key].exists()})
        if missing:
            more = f" (and {len(missing) - 1} more)" if len(missing) > 1 else ""
            raise InputError(f"{missing[0]}{more}: listed in {self.path.name} but not found; check --dataset_dir")
        return entries
