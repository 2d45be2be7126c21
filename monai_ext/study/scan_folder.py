"""One scan's folder: the lines that are stored, the files made from them, and how they change together."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from monai_ext import io
from monai_ext.errors import InputError
from monai_ext.io.exports.surfaces_npz import load_arrays, surfaces_from
from monai_ext.io.files import digest_files, file_stamp
from monai_ext.scan import Surfaces
from monai_ext.study import layout
from monai_ext.study.state import State, Written


class ScanFolder:
    """Reads a scan's folder, and changes it through `staging`. The caller holds the results folder's lock."""

    def __init__(self, root: Path, name: str, state: State) -> None:
        self.root, self.name, self.state = root, name, state
        self.path, self.stage = root / name, root / layout.STAGE / name
        self._lines: dict[str, Surfaces] = {}

    def reuse_lines(self, earlier: ScanFolder) -> None:
        """Spare reading again what an earlier look at this folder has read. Stored corrections never change."""
        if (earlier.path, earlier.state.files.get(layout.MODEL)) == (self.path, self.state.files.get(layout.MODEL)):
            needed = {layout.MODEL, self.state.grading.lines} & {layout.MODEL, earlier.state.grading.lines}
            self._lines = {name: earlier._lines[name] for name in needed if name in earlier._lines}

    @classmethod
    def open(cls, root: Path, name: str) -> ScanFolder | None:
        state = State.load(root / name)
        return None if state is None else cls(root, name, state)

    def file(self, name: str) -> Path:
        """The latest of a file: the one being staged, or else the folder's."""
        return self.stage / name if (self.stage / name).exists() else self.path / name

    def is_intact(self, name: str) -> bool:
        """Whether a file is staged, or is as we last saw it."""
        written = self.state.files.get(name)
        return written is not None and (written.matches(self.path / name) or (self.stage / name).exists())

    def is_ours(self, name: str) -> bool:
        """Whether the folder's file is as we wrote it."""
        return _is_ours(self.path / name, self.state.files.get(name))

    def surfaces(self, lines: str | None = None) -> Surfaces:
        """Stored lines: by default those to measure."""
        lines = lines or self.state.grading.lines
        if lines not in self._lines:
            if lines == layout.MODEL and not self.is_intact(lines):
                raise InputError(
                    f"its {lines} was changed or deleted; edit {layout.SURFACES} instead, and segment again"
                )
            # In a file of ours, `fluid` only repeats `lesions`.
            self._lines[lines] = surfaces_from(load_arrays(self.file(lines), without="fluid"))
        return self._lines[lines]

    def stage_lines(self, lines: str, surfaces: Surfaces) -> None:
        io.save_surfaces(self.stage / lines, surfaces)
        self._lines[lines] = surfaces

    def stage_model(self, surfaces: Surfaces) -> None:
        self.stage_lines(layout.MODEL, surfaces)
        for written in self.state.files.values():
            written.made_from = written.shows = ""
        self.state.figures, self.state.found_fovea = {}, None
        self.note_staged(layout.MODEL)

    def keep_model(self) -> None:
        """Stage a copy of the model's lines in the history."""
        if (self.path / layout.MODEL).exists():
            (self.stage / layout.HISTORY).mkdir(exist_ok=True)
            kept = layout.unused_in_history(layout.MODEL, self.path, self.stage)
            shutil.copyfile(self.path / layout.MODEL, self.stage / kept)

    def note_staged(self, name: str, made_from: str = "") -> None:
        """Record that we wrote the staged file `name`."""
        self.state.files[name] = Written(digest_files([self.stage / name]), None, made_from, self.state.grading.lines)

    def has_same_stamps(self) -> bool:
        return all(file_stamp(self.path / name) == written.stamp for name, written in self.state.files.items())

    def save_stamps(self) -> None:
        """Note how the files look now, which spares reading them the next time."""
        for name, written in self.state.files.items():
            written.matches(self.path / name)
        layout.write_json(self.path / layout.STATE, self.state)

    @contextmanager
    def staging(self) -> Iterator[None]:
        """Files written to `stage` and changes to `state` take effect together, or not at all.

        Staging ends when the state is written there. If the process dies after that, `finish_staged` goes on.
        """
        shutil.rmtree(self.stage, ignore_errors=True)
        (self.stage / layout.RECORD).mkdir(parents=True)
        is_new = not self.path.exists()
        try:
            yield
            self.state.name = self.name
            if is_new:  # Its files move with their folder, and so keep their stamps.
                for name, written in self.state.files.items():
                    written.stamp = file_stamp(self.stage / name)
            layout.write_json(self.stage / layout.STATE, self.state)
        except BaseException:
            shutil.rmtree(self.stage, ignore_errors=True)
            raise
        _move_in(self.stage, self.path)
        if not is_new:
            self.save_stamps()

    def remove(self) -> bool:
        """Delete what we wrote, and keep corrections and the user's files. Returns whether nothing is left."""
        for name in filter(self.is_ours, self.state.files):
            (self.path / name).unlink()
        for folder in (self.path / layout.RECORD, self.root / layout.DRAFTS / self.name):
            shutil.rmtree(folder, ignore_errors=True)
        if is_empty := not any(self.path.iterdir()):
            self.path.rmdir()
        return is_empty


def finish_staged(root: Path) -> None:
    """After a kill: complete each change that was staged whole, and drop the others."""
    for stage in list((root / layout.STAGE).glob("*")):
        if (stage / layout.STATE).exists():
            _move_in(stage, root / stage.name)
        shutil.rmtree(stage, ignore_errors=True)


def _is_ours(path: Path, written: Written | None) -> bool:
    return written is not None and written.edited_from is None and written.matches(path)


def _move_in(stage: Path, folder: Path) -> None:
    if not folder.exists():
        stage.rename(folder)
        return
    before, after = (state.files if (state := State.load(place)) else {} for place in (folder, stage))
    staged = {file.relative_to(stage).as_posix() for file in stage.rglob("*") if file.is_file()}
    # The history comes first, so that what is set aside takes none of its names; the state comes last.
    order = sorted(staged | {*before} - {*after}, key=lambda name: (name == layout.STATE, "/" not in name))
    for name in order:
        target = folder / name
        if "/" not in name and target.exists() and not _is_ours(target, before.get(name)):
            layout.set_aside(folder, name)
        if name in staged:
            target.parent.mkdir(exist_ok=True)
            (stage / name).replace(target)
        else:
            target.unlink(missing_ok=True)
    shutil.rmtree(stage)
