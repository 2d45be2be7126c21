"""What the names of a folder's pictures say: which make one volume, in what order, and which are strays."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath

from natsort import natsort_keygen, ns

from monai_ext.io.format import EYES
from monai_ext.scan import Eye

_NATURAL = natsort_keygen(alg=ns.IGNORECASE | ns.PATH)
_COPY = re.compile(r"(.+?)(?: ?\(\d+\)|[ _-]+(?:copy|kopie|copie|copia)(?: ?\(?\d+\)?)?)|copy of (.+)")
_NUMBER = re.compile(r"[0-9]{1,18}")
_EYE_WORDS: dict[str, Eye] = {**EYES, "RIGHT": "right", "LEFT": "left"}


@dataclass(frozen=True)
class Stack[Name: PurePath]:
    """The pictures of one volume in order, with each one's number if their names count them."""

    files: Sequence[Name]
    numbers: Sequence[int] | None = None


def natural[Name: PurePath](paths: Iterable[Name]) -> list[Name]:
    """Sort by name as people count: 9, then 10."""
    return sorted(paths, key=lambda path: (_NATURAL(path.name), path.name))


def split_stack[Name: PurePath](files: Sequence[Name]) -> tuple[list[Stack[Name]], list[Name]]:
    """Part one folder's pictures, given in natural order, into volumes and strays.

    A volume's names differ only in a counter. Where most names are not like that, all are one volume.
    """
    stems = {file.stem.casefold() for file in files}
    copies = {file for file in files if _original(file) in stems}
    if 2 * len(copies) > len(files):  # scan, scan (1), scan (2) and so on
        copies = set()
    alike: dict[tuple[str, ...], list[Name]] = defaultdict(list)
    for file in files:
        if file not in copies:
            alike[*_NUMBER.split(file.name.casefold())].append(file)
    stacks = [stack for group in alike.values() for stack in _by_counter(group) if len(stack.files) > 1]
    taken = {file for stack in stacks for file in stack.files}
    if 2 * len(taken) <= len(files) - len(copies):
        taken = {*files} - copies
        stacks = [Stack([file for file in files if file in taken])] if taken else []
    return stacks, [file for file in files if file not in taken]


def eye_in_names(files: Sequence[PurePath]) -> Eye | None:
    """The one eye that the names hold as a word of their own, such as OD or L."""
    words = {word for file in files for word in re.findall("[A-Z]+", file.stem.upper())}
    eyes = {_EYE_WORDS[word] for word in words & _EYE_WORDS.keys()}
    return eyes.pop() if len(eyes) == 1 else None


def _original(file: PurePath) -> str | None:
    """The stem that this one would be a file manager's copy of."""
    found = _COPY.fullmatch(file.stem.casefold())
    return found and (found[1] or found[2])


def _by_counter[Name: PurePath](files: list[Name]) -> list[Stack[Name]]:
    """Split names that differ only in numbers: one of those counts the B-scans, and the others name the volume."""
    rows = [tuple(map(int, _NUMBER.findall(file.name))) for file in files]
    columns = list(zip(*rows, strict=True))
    if not columns:
        return [Stack(files)]

    def merit(index: int) -> tuple[int, ...]:
        return len(set(columns[index])), min(columns[index]) - max(columns[index]), index

    counter = max(range(len(columns)), key=merit)
    if len(set(columns[counter])) == len(files):
        return [Stack(files, columns[counter])]
    volumes: dict[tuple[int, ...], list[int]] = defaultdict(list)
    for index, row in enumerate(rows):
        volumes[row[:counter] + row[counter + 1 :]].append(index)
    return [Stack([files[i] for i in members], [rows[i][counter] for i in members]) for members in volumes.values()]
