"""What a scan's folder knows of itself: its files, its gradings and its figures."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from monai_ext.errors import InputError
from monai_ext.io.exports.surfaces_npz import geometry_from_json
from monai_ext.io.files import digest_files, file_stamp
from monai_ext.scan import Geometry
from monai_ext.study import layout
from monai_ext.study.given import Given

Decision = Literal["accepted", "rejected"]


@dataclass
class Written:
    """A file as we wrote it, or as we last took it in.

    Attributes:
        digest, stamp: its `digest_files` and `file_stamp`.
        made_from: a checksum of all that went into it.
        shows: the stored lines that it agrees with.
        edited_from: for a file that the user changed, the stored lines from which we wrote it.
        fault: why the user's change cannot be used.
    """

    digest: str
    stamp: str | None = None
    made_from: str = ""
    shows: str = layout.MODEL
    edited_from: str | None = None
    fault: str | None = None

    def matches(self, path: Path) -> bool:
        """Whether `path` is still that file. A copy is, and its stamp is noted."""
        stamp = file_stamp(path)
        if stamp is None or (stamp != self.stamp and digest_files([path]) != self.digest):
            return False
        self.stamp = stamp
        return True


@dataclass(frozen=True)
class Grading:
    """What people have made of a scan.

    Attributes:
        lines: the file in the scan's folder that holds the lines to measure.
        fovea: where a grader put it.
    """

    lines: str = layout.MODEL
    fovea: list[float] | None = None
    corrected_by: str | None = None
    corrected_at: str | None = None
    decision: Decision | None = None
    decision_reason: str | None = None
    decided_by: str | None = None
    decided_at: str | None = None

    @property
    def corrected(self) -> bool:
        return self.lines != layout.MODEL or self.fovea is not None


@dataclass(frozen=True)
class Change:
    """A line of a scan's audit trail, which only grows."""

    action: str
    who: str
    when: str
    detail: str = ""


@dataclass
class State:
    """The record in a scan's folder.

    Attributes:
        input, series, content: the id of its input's record, which of its scans it is, and that input's checksum.
        pixels: a checksum of the image; empty in results of 0.1.0.
        recorded: the geometry as the file has it, in JSON.
        given: what the user said of it when it was last measured, less the date and the sheet's own columns.
        segmented_with: a checksum of the model and the spacing behind model.npz.
        found_fovea: where it was found on the model's lines. It stays there when those are corrected.
        exports: the exports that were asked for.
        needs_source: whether a file is lacking that only the scan itself can give.
        gradings: the present one last, and before it those that undoing returns to.
        notes: causes for review that come from its history.
        figures: its `summary`, `kind`, `endpoints` and `rank`, and what they were `made_from`.
    """

    name: str
    input: str
    series: str = ""
    content: str = ""
    pixels: str = ""
    recorded: str = ""
    given: Given = field(default_factory=Given)
    segmented_with: str = ""
    bundle: str = ""
    bundle_version: str = ""
    found_fovea: list[float] | None = None
    exports: list[str] = field(default_factory=list)
    needs_source: bool = False
    gradings: list[Grading] = field(default_factory=lambda: [Grading()])
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    files: dict[str, Written] = field(default_factory=dict)
    figures: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, folder: Path) -> State | None:
        if (values := layout.read_json(folder / layout.STATE)) is None:
            return None
        values["given"] = Given(**values["given"])
        values["gradings"] = [Grading(**grading) for grading in values["gradings"]]
        values["changes"] = [Change(**change) for change in values["changes"]]
        values["files"] = {name: Written(**written) for name, written in values["files"].items()}
        return cls(**values)

    @property
    def grading(self) -> Grading:
        return self.gradings[-1]

    @property
    def geometry(self) -> Geometry:
        return geometry_from_json(self.recorded)

    def geometry_with(self, given: Given) -> Geometry:
        """Its geometry with the given values, or the file's own if they do not do; measuring then says why."""
        try:
            return given.apply(self.geometry)
        except InputError:
            return self.geometry

    @property
    def faults(self) -> list[str]:
        return [written.fault for written in self.files.values() if written.fault]

    @property
    def holds_work(self) -> bool:
        """Whether a person has drawn or accepted its lines, so that no other model's may replace them."""
        return self.grading.lines != layout.MODEL or self.grading.decision == "accepted" or bool(self.faults)
