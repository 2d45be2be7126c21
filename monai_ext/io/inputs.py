"""Finding the scans among the paths that a user gives, and naming each."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

from natsort import natsorted, ns

from monai_ext.errors import InputError
from monai_ext.io.formats import all_formats, format_of, known_suffix, picture
from monai_ext.io.guard import guard

_RESERVED = ("scans.csv", "measurements.csv", "index.html")
_NAME_BYTES = 100  # leaves room under the usual 255 for what makes a name unique


@dataclass(frozen=True)
class Input:
    """A file, or a folder of pictures, that holds one or more scans.

    Attributes:
        name: unique among the inputs found with it, and safe as a folder name.
        source: the file, or a stack's folder.
        files: every file whose change changes the scan; a stack's are in B-scan order.
    """

    name: str
    source: Path
    files: tuple[Path, ...]


def find_inputs(
    paths: Iterable[str | os.PathLike[str]], *, stack: bool = False, exclude: Path | None = None
) -> list[Input]:
    """List the inputs among files and folders, which are searched recursively in natural order.

    A path that is named but missing or unsupported is listed too, and fails when it is read.

    Args:
        paths: files and folders.
        stack: make the pictures of each folder one volume.
        exclude: a folder that the search does not enter.

    Raises:
        InputError: if there is no input at all.
    """
    roots = [Path(path) for path in paths]
    seen = {exclude.resolve()} - {root.resolve() for root in roots} if exclude else set()
    files: dict[Path, Path] = {}
    for root in roots:
        for file in _walk(root, seen) if os.path.isdir(root) else [root]:  # noqa: PTH112 (Path.is_dir can raise)
            files.setdefault(_identity(file), file)
    companions = {file: _companions(file) for file in files.values()}
    owned = {_identity(file) for file in chain.from_iterable(companions.values())}
    groups: dict[Path, list[Path]] = {}
    for identity, file in files.items():
        if identity not in owned:
            stacked = stack and format_of(file) is picture.FORMAT and os.path.isfile(file)  # noqa: PTH113
            groups.setdefault(file.parent if stacked else file, []).append(file)
    if not groups:
        raise InputError(
            f"no scans found in {', '.join(map(str, roots)) or 'no path'}; looked for {', '.join(all_formats())}"
        )
    return _unique(
        [
            Input(_safe(_stem(source)), source, (source, *companions[source]))
            if members == [source]
            else Input(_safe(source.resolve().name), source, tuple(_natural(members)))
            for source, members in groups.items()
        ]
    )


def _natural(paths: Iterable[Path]) -> list[Path]:
    return natsorted(sorted(paths), key=lambda path: path.name, alg=ns.IGNORECASE | ns.PATH)


def _identity(file: Path) -> Path:
    """One key for every spelling of a path. A link to a file stays an input of its own."""
    return file.parent.resolve() / file.name


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:
        return
    seen.add(folder.resolve())
    try:
        if (folder / "surfaces.npz").exists():
            return
        entries = _natural(folder.iterdir())
    except OSError:
        yield folder  # to fail on reading, rather than vanish with its scans
        return
    for entry in entries:
        if entry.name.startswith(".") or entry.name == "__MACOSX":
            continue
        if entry.is_dir():
            yield from _walk(entry, seen)
        elif (entry.is_file() or (entry.is_symlink() and not entry.exists())) and _is_scan(entry):
            yield entry


def _is_scan(file: Path) -> bool:
    if not (found := format_of(file)):
        return False
    try:
        with guard(file):
            return file.stat().st_size == 0 or found.is_scan(file)
    except InputError:
        return True  # a damaged scan is listed, and fails on reading


def _companions(file: Path) -> list[Path]:
    try:
        with guard(file):
            found = format_of(file)
            return [other for other in found.companions(file) if other != file] if found else []
    except InputError:
        return []


def _stem(file: Path) -> str:
    """The name without a known suffix; a DICOM file named by its UID keeps all of it."""
    suffix = known_suffix(file) or ("" if format_of(file) else file.suffix)
    return file.name[: len(file.name) - len(suffix)]


def _safe(name: str) -> str:
    short = name.encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")
    return re.sub(r"[\x00-\x1f/\\]", "_", short).strip(". ") or "scan"


def _fold(name: str) -> str:
    """A name as the most forgiving file system compares it."""
    return unicodedata.normalize("NFC", name).casefold()


def _unique(inputs: list[Input]) -> list[Input]:
    """Add to equal names their folder, or within one folder their suffix, and failing that a number."""
    uses = Counter(map(_fold, [*_RESERVED, *(item.name for item in inputs)]))
    in_folder = Counter((_fold(item.name), _identity(item.source).parent) for item in inputs)
    taken, named = set(uses), []
    for item in inputs:
        if uses[_fold(item.name)] > 1:
            folder = _identity(item.source).parent
            detail = known_suffix(item.source) if in_folder[_fold(item.name), folder] > 1 else folder.name
            base = f"{item.name}_{_safe(detail)}"
            names = chain([base], (f"{base}_{number}" for number in count(2)))
            item = replace(item, name=next(name for name in names if _fold(name) not in taken))
            taken.add(_fold(item.name))
        named.append(item)
    return named
