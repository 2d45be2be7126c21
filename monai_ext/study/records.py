"""The record of an input: where it is, what the user said of it, and which scans came from it."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from monai_ext.io.files import digest_files, digest_values, file_stamp
from monai_ext.study import layout, names
from monai_ext.study.given import Given


@dataclass
class Entry:
    """One scan of an input.

    Attributes:
        failure: why it has no lines.
        trouble: why its stored lines could not be measured, the last time.
        gone: its file has changed, and no longer holds it.
        former: its name until a rename that may not be finished.
        device, acquired, series_number: the file's own.
    """

    name: str
    series: str = ""
    failure: str | None = None
    trouble: str | None = None
    gone: bool = False
    former: str | None = None
    device: str | None = None
    acquired: str | None = None
    series_number: int | None = None


@dataclass
class Record:
    """A file, or a folder of pictures.

    Attributes:
        name: its scan's name, or the start of each scan's name.
        named_for: the IDs that `name` was made from; empty if it comes from the path.
        source, files: absolute, as in `io.Input`; empty if they are not known.
        shown: the source as the user gave it.
        within: the source relative to the folder that was searched, or to the sheet.
        from_results: the source relative to the results folder.
        stamp, content: `stamp_of` and `content_of` the files when they were last seen.
        options: those of the latest call that included it.
        row: from the latest sheet or pattern that included it.
        complete: whether `scans` lists all that the files hold.
    """

    id: str
    name: str
    named_for: str = ""
    source: str = ""
    files: list[str] = field(default_factory=list)
    shown: str = ""
    within: str = ""
    from_results: str = ""
    stamp: str = ""
    content: str = ""
    options: Given = field(default_factory=Given)
    row: Given = field(default_factory=Given)
    complete: bool = False
    scans: list[Entry] = field(default_factory=list)

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> Record:
        values["options"], values["row"] = Given(**values["options"]), Given(**values["row"])
        values["scans"] = [Entry(**entry) for entry in values["scans"]]
        return cls(**values)

    @property
    def given(self) -> Given:
        return self.row.over(self.options)

    def copy(self) -> Record:
        return replace(self, scans=[replace(entry) for entry in self.scans])

    def save(self, root: Path) -> None:
        layout.write_json(self._path(root), self)

    def delete(self, root: Path) -> None:
        self._path(root).unlink(missing_ok=True)

    def scan_name(self, root: Path, series: str) -> str:
        """A name for one of its scans that none of the others has."""
        if not series and all(entry.name != self.name for entry in self.scans):
            return self.name
        wanted = names.join(self.name, series)
        equals = sum(entry.series == series for entry in self.scans)
        return names.claim(root, f"{self.id} {digest_values(series, equals)}", [wanted])

    def rename(self, root: Path, wanted: str) -> None:
        """Name it and its scans for other IDs. The old names stay taken."""
        entries, self.scans = self.scans, []
        self.name, self.named_for = names.claim(root, self.id, [wanted]), wanted
        for entry in entries:
            self.scans.append(replace(entry, name=self.scan_name(root, entry.series), former=entry.name))
        self.save(root)
        self.finish_rename(root)

    def finish_rename(self, root: Path) -> None:
        renamed = [entry for entry in self.scans if entry.former]
        for entry in renamed:
            for parent in (root, root / layout.DRAFTS):
                if (parent / str(entry.former)).is_dir():
                    (parent / str(entry.former)).rename(parent / entry.name)
            entry.former = None
        if renamed:
            self.save(root)

    def _path(self, root: Path) -> Path:
        return root / layout.INPUTS / f"{self.id}.json"


def load_record(root: Path, record_id: str) -> Record | None:
    values = layout.read_json(root / layout.INPUTS / f"{record_id}.json")
    return Record.from_json(values) if values else None


def load_records(root: Path) -> list[Record]:
    stored = map(layout.read_json, sorted((root / layout.INPUTS).glob("[!.]*.json")))
    return [Record.from_json(values) for values in stored if values]


def stamp_of(files: list[str]) -> str:
    """What changes whenever one of the files is written, found without reading them."""
    try:
        return digest_values(*(file_stamp(Path(file)) for file in files))
    except OSError:
        return ""


def size_of(files: list[str]) -> str:
    return str(sum(os.path.getsize(file) for file in files if os.path.isfile(file)))  # noqa: PTH113, PTH202


def content_of(files: list[str]) -> str:
    """The files' size, a space and their checksum; empty if they cannot be read."""
    try:
        return f"{size_of(files)} {digest_files(map(Path, files))}"
    except OSError:
        return ""
