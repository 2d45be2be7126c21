"""A zoo's index.json: the name, version, size and SHA-256 of each archive beside it."""

import json
import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from monai_ext.errors import InputError
from monai_ext.inference.bundles import archive_name

INDEX = "index.json"
FORMAT_VERSION = 1
MAX_ARCHIVE_BYTES = 2**31


def check_name(name: Any) -> str:
    """A bundle's name, which becomes a folder's name and part of a URL."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,79}", name):
        raise InputError(f"{name!r} cannot name a bundle; use up to 80 letters, digits, - and _")
    return name


def version_numbers(version: Any) -> tuple[int, ...]:
    """The three numbers of a version such as 1.0.2."""
    if not isinstance(version, str) or not re.fullmatch(r"[0-9]{1,9}(\.[0-9]{1,9}){2}", version):
        raise InputError(f"{version!r} is not a version; give three numbers, such as 1.0.0")
    return tuple(map(int, version.split(".")))


@dataclass(frozen=True)
class Release:
    """One version of a bundle. `size` and `sha256` are those of its archive."""

    name: str
    version: str
    size: int
    sha256: str
    description: str = ""

    def __post_init__(self) -> None:
        check_name(self.name)
        version_numbers(self.version)
        if not re.fullmatch(r"[0-9a-fA-F]{64}", self.sha256):
            raise InputError(f"{self.archive} has no valid SHA-256")
        if not 0 < self.size <= MAX_ARCHIVE_BYTES:
            raise InputError(f"{self.archive} is {self.size:,} bytes, and the limit is {MAX_ARCHIVE_BYTES:,}")

    @property
    def archive(self) -> str:
        """The archive's file name."""
        return archive_name(self.name, self.version)


def read_index(path: Path, label: str) -> list[Release]:
    """The releases in an index, by name and then oldest first. Errors call the file `label`."""
    try:
        index = json.loads(path.read_bytes())
        if index["format_version"] > FORMAT_VERSION:
            raise InputError("it was written by a newer octlayers")
        releases = [
            Release(item["name"], item["version"], item["size"], item["sha256"], str(item.get("description", "")))
            for item in index["bundles"]
        ]
    except InputError as error:
        raise InputError(f"{label}: {error}; upgrade octlayers, or ask the zoo's owner to pack it again") from None
    except ValueError, KeyError, TypeError, RecursionError:
        raise InputError(f"{label}: not a zoo index; give a place that `octlayers zoo pack` wrote to") from None
    return sorted(releases, key=lambda release: (release.name, version_numbers(release.version)))


def index_text(releases: Iterable[Release]) -> str:
    """The content of an index.json."""
    bundles = [{**asdict(release), "archive": release.archive} for release in releases]
    return json.dumps({"format_version": FORMAT_VERSION, "bundles": bundles}, indent=2) + "\n"
