"""Which record an input belongs to: the same file, the same file in another place, or another file in its place."""

import os
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from pathlib import Path, PurePosixPath

from monai_ext import io
from monai_ext.inference import cores
from monai_ext.io.files import fold
from monai_ext.study.intake import Item
from monai_ext.study.records import Record, content_of, size_of, stamp_of
from monai_ext.study.sheet import SheetRow
from monai_ext.study.upgrade import find_by_picture


class Matcher:
    """Pairs each item with at most one record, and each record with at most one item.

    Attributes:
        records: by item, once `match` has run.
        contents: the checksum of each item that had to be read to tell.
    """

    def __init__(self, root: Path, items: Sequence[Item], records: Sequence[Record]) -> None:
        self.root, self.items = root, {item.source: item for item in items}
        self.free = {record.id: record for record in records}
        self.records: dict[Path, Record] = {}
        self.contents: dict[Path, str] = {}

    def match(self) -> Matcher:
        """The surest signs come first. Last, a record gets a new file at its path that is no other patient's."""
        self._in_place(lambda item, record: record.stamp == stamp_of(files_of(item)))
        self._read_contents()
        self._in_place(lambda item, record: bool(record.content) and record.content == self.contents.get(item.source))
        self._moved()
        self._by_picture()
        self._in_place(lambda item, record: not _is_other_patient(item, record))
        return self

    def _unmatched(self) -> list[Item]:
        return [item for source, item in self.items.items() if source not in self.records]

    def _pair(self, item: Item, record: Record) -> None:
        if item.source not in self.records and record.id in self.free:
            self.records[item.source] = self.free.pop(record.id)

    def _in_place(self, is_match: Callable[[Item, Record], bool]) -> None:
        for record in list(self.free.values()):
            item = self.items.get(Path(record.source))
            if item and item.source not in self.records and is_match(item, record):
                self._pair(item, record)

    def _read_contents(self) -> None:
        sizes = {record.content.partition(" ")[0] for record in self.free.values()}
        items = [item for item in self._unmatched() if sizes and size_of(files_of(item)) in sizes]
        with ThreadPoolExecutor(cores()) as pool:
            contents = pool.map(content_of, map(files_of, items))
        self.contents = {item.source: content for item, content in zip(items, contents, strict=True) if content}

    def _moved(self) -> None:
        by_content = defaultdict(list)
        for record in self.free.values():
            by_content[record.content].append(record)
        pairs = [
            (item, record) for item in self._unmatched() for record in by_content[self.contents.get(item.source, "?")]
        ]
        # One file may be filed twice on purpose. Several, laid out as before, are a copy of the study.
        alike = {item.source for item, record in pairs if str(item.within) == record.within}

        def is_same(item: Item, record: Record) -> bool:
            if not os.path.exists(record.source) or Path(record.source) in self.items:  # noqa: PTH110
                return True
            if fold(record.source) == fold(str(item.source)) and item.source.samefile(record.source):
                return True
            is_copy = len(alike) > 1 and str(item.within) == record.within
            return not _is_other_patient(item, record) and (
                is_copy or from_results(self.root, item.source) == record.from_results
            )

        def closeness(pair: tuple[Item, Record]) -> int:
            return common_end(pair[0].source.parts, Path(pair[1].source or pair[1].shown).parts)

        for item, record in sorted(pairs, key=closeness, reverse=True):
            if is_same(item, record):
                self._pair(item, record)

    def _by_picture(self) -> None:
        """Records of 0.1.0 have no checksum, and those of its earlier calls no source."""
        old = [record for record in self.free.values() if not record.content]
        for item in self._unmatched() if old else ():
            namesakes = [record for record in old if record.id in self.free and record.name.startswith(item.stem)]
            namesakes += [record for record in old if record.named_for and Path(record.shown).name == item.source.name]
            namesakes.sort(key=lambda record: -common_end(item.source.parts, Path(record.shown).parts))
            if record := find_by_picture(self.root, io.Input(item.stem, item.source, item.files), namesakes):
                self._pair(item, record)


def match_absent(rows: Sequence[SheetRow], records: Sequence[Record]) -> dict[int, Record]:
    """By line, the record of each row whose file is not here: the one at its path, or the only one that ends in it."""
    by_name = defaultdict(list)
    for record in records:
        parts = PurePosixPath((record.source or record.shown).replace("\\", "/")).parts
        for name in {fold(part) for part in parts[-2:]}:  # a row may name the folder that holds the file
            by_name[name].append((parts, record))
    found: dict[int, Record] = {}
    for row in rows:
        written = [part for part in PurePosixPath(row.written).parts if part not in ("..", "/")]
        candidates = by_name[fold(row.path.name)]
        exact = [record for _, record in candidates if row.path == Path(record.source)]
        within = [record for _, record in candidates if Path(record.within) == Path(row.written)]
        ending = [
            record
            for parts, record in candidates
            if len(written) in (common_end(parts, written), common_end(parts[:-1], written))
        ]
        if len(best := exact or within or ending) == 1:
            found[row.line] = best[0]
    return found


def files_of(item: Item) -> list[str]:
    return [str(file) for file in item.files]


def from_results(root: Path, source: Path) -> str:
    return os.path.relpath(source, root) if source.drive == root.drive else str(source)


def common_end(first: Sequence[str], second: Sequence[str]) -> int:
    """How many names two paths end in alike."""
    pairs = zip(reversed(first), reversed(second), strict=False)
    return len(list(takewhile(lambda pair: fold(pair[0]) == fold(pair[1]), pairs)))


def _is_other_patient(item: Item, record: Record) -> bool:
    return bool(item.row and item.row.patient and record.row.patient and item.row.patient != record.row.patient)
