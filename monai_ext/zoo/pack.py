"""Turning a training run or a bundle into a versioned archive in a zoo folder."""

import hashlib
import json
import re
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any

from filelock import FileLock

from monai_ext.errors import InputError
from monai_ext.io import atomic_write
from monai_ext.resources import shipped
from monai_ext.zoo.card import render_docs
from monai_ext.zoo.index import INDEX, Release, check_name, index_text, read_index, version_numbers
from monai_ext.zoo.library import check_complete, find_bundle, read_config, shipped_names

# Settings that say where things were on the packer's machine, and what they become.
_LOCAL = {"bundle_root": ".", "dataset_dir": None, "output_dir": "out", "mlflow_uri": None}
_ABSOLUTE = re.compile(r"/|~/|[A-Za-z]:[\\/]|\\\\")


def pack(run_dir: str | Path, zoo_dir: str | Path, *, name: str | None = None, version: str | None = None) -> Path:
    """Write `<name>_v<version>.zip` into a zoo folder, enter it in the index, and return its path.

    The archive holds the JSON configs, models/model.pt and generated documents, and nothing else of the run.

    Args:
        run_dir: a training run's folder, or a bundle's name or folder.
        zoo_dir: made if it is missing.
        name: by default the bundle's. A run that still has a shipped bundle's name gets its folder's name added.
        version: by default the bundle's, or the next one if the zoo has that name with other content.

    Raises:
        InputError: if the run is incomplete, or the zoo has the given version with other content.
    """
    root, zoo = find_bundle(run_dir), Path(zoo_dir)
    check_complete(root, root)
    configs = {file.name: _portable(file) for file in sorted((root / "configs").glob("[!.]*.json"))}
    name = check_name(_default_name(root, configs["metadata.json"]) if name is None else name)
    weights = (root / "models" / "model.pt").read_bytes()
    zoo.mkdir(parents=True, exist_ok=True)
    with FileLock(zoo / ".lock"):
        releases = read_index(zoo / INDEX, str(zoo / INDEX)) if (zoo / INDEX).exists() else []
        for candidate in [version] if version else _versions(name, configs["metadata.json"], releases):
            release, content = _archive(name, candidate, configs, weights)
            path = zoo / release.archive
            listed = [other for other in releases if other.archive.casefold() == release.archive.casefold()]
            if listed in ([], [release]) and (not path.exists() or path.read_bytes() == content):
                break
        else:
            raise InputError(f"{path}: this version exists with other content; give a new one with --version")
        with atomic_write(path) as temporary:
            temporary.write_bytes(content)
        with atomic_write(zoo / INDEX) as temporary:
            temporary.write_text(index_text(releases if listed else [*releases, release]), encoding="utf-8")
    return path


def _default_name(root: Path, metadata: dict[str, Any]) -> str:
    name = metadata.get("name", "bundle")
    if name not in shipped_names() or root.parent == shipped("bundles"):
        return name
    own = re.sub(r"[^A-Za-z0-9-]+", "_", root.name).removeprefix(name).strip("_-")[:40]
    return f"{name}_{own or 'custom'}"


def _versions(name: str, metadata: dict[str, Any], releases: list[Release]) -> list[str]:
    """The newest version so far, which this content may be already, and the one after it."""
    known = [metadata.get("version", "0.1.0"), *(release.version for release in releases if release.name == name)]
    major, minor, patch = max(map(version_numbers, known))
    return [f"{major}.{minor}.{patch + step}" for step in (0, 1)]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value


def _portable(file: Path) -> dict[str, Any]:
    config = {key: _LOCAL.get(key, value) for key, value in read_config(file).items()}
    if local := next(filter(_ABSOLUTE.match, _strings(config)), None):
        raise InputError(f"{file}: holds the local path {local}, which others do not have; remove it and pack again")
    return config


def _archive(name: str, version: str, configs: dict[str, dict[str, Any]], weights: bytes) -> tuple[Release, bytes]:
    metadata = {**configs["metadata.json"], "name": name, "version": version}
    metadata["changelog"] = {version: "Packed with octlayers.", **metadata.get("changelog", {})}
    files: dict[str, str | bytes] = {**render_docs(metadata), "models/model.pt": weights}
    for file_name, config in {**configs, "metadata.json": metadata}.items():
        files[f"configs/{file_name}"] = json.dumps(config, indent=2) + "\n"
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path in sorted(files):
            member = zipfile.ZipInfo(f"{name}/{path}")  # Undated, so that the same content has the same hash.
            member.external_attr = 0o100644 << 16
            archive.writestr(member, files[path], zipfile.ZIP_DEFLATED)
    content = buffer.getvalue()
    digest = hashlib.sha256(content).hexdigest()
    return Release(name, version, len(content), digest, str(metadata.get("description", ""))), content
