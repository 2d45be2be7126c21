"""A results folder: one folder per scan, a record per input, and the tables made from the records."""

import json
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from monai_ext import io, report
from monai_ext.analysis import MEASUREMENT_COLUMNS, SUMMARY_COLUMNS, analyse
from monai_ext.scan import Scan, Surfaces

RECORD_VERSION = 1
SCAN_COLUMNS = ("scan", "source", *SUMMARY_COLUMNS, "bundle", "bundle_version")


class ResultsFolder:
    """Writes under `root`. An input counts as done only once its record, written last, says so.

    A record holds the input's fingerprint, the files made from it, and its rows for both tables.
    """

    def __init__(self, root: str | Path, *, bundle: str, bundle_version: str) -> None:
        self.root = Path(root)
        self.bundle = {"bundle": bundle, "bundle_version": bundle_version}
        self.work = self.root / ".octlayers"

    def _record_path(self, name: str) -> Path:
        return self.work / f"{name}.json"

    def record(self, name: str) -> dict[str, Any]:
        return json.loads(self._record_path(name).read_bytes())

    def is_done(self, name: str, fingerprint: str) -> bool:
        """Whether this input was finished, with no failure, and its files are still there."""
        try:
            record = self.record(name)
        except (FileNotFoundError, ValueError):
            return False
        return (
            (record["format_version"], record["fingerprint"]) == (RECORD_VERSION, fingerprint)
            and all(row["status"] != "failed" for row in record["scans"])
            and all((self.root / file).exists() for file in record["files"])
        )

    def write_scan(self, owner: str, name: str, scan: Scan, surfaces: Surfaces, **layout: Any) -> dict[str, Any]:
        """Write the folder `name` for a scan of the input `owner`, and return its part of the record.

        `layout` holds the options of `analyse`.
        """
        analysis = analyse(scan, surfaces, **layout)
        # Files are finished out of sight, so a kill or a full disk leaves the earlier ones whole.
        stage, folder = self.work / f"{name}.part", self.root / name
        shutil.rmtree(stage, ignore_errors=True)
        try:
            io.save_surfaces(stage / "surfaces.npz", surfaces)
            io.save_label_map(stage / "labels.nii.gz", scan, surfaces)
            io.save_boundaries_csv(stage / "boundaries.csv", scan, surfaces)
            if io.is_dicom(scan):
                io.save_dicom_seg(stage / "segmentation.dcm", scan, surfaces)
            report.write_overlay(stage / "overlay.png", scan, surfaces)
            report.write_report(stage / "report.html", name, scan, surfaces, analysis, **self.bundle)
            files = sorted(file.name for file in stage.iterdir())
            self._record_path(owner).unlink(missing_ok=True)
            if folder.exists():
                # File by file, as the user may keep files of their own here.
                (folder / "segmentation.dcm").unlink(missing_ok=True)
                for file in files:
                    (stage / file).replace(folder / file)
            else:
                stage.rename(folder)
        finally:
            shutil.rmtree(stage, ignore_errors=True)
        return {
            "scans": [{"scan": name, **analysis.summary(), **self.bundle}],
            "measurements": analysis.measurement_rows(name),
            "files": [f"{name}/{file}" for file in files],
        }

    def write_record(self, name: str, fingerprint: str, parts: Sequence[dict[str, Any]]) -> None:
        merged = {
            key: [row for part in parts for row in part.get(key, ())] for key in ("scans", "measurements", "files")
        }
        with io.atomic_write(self._record_path(name)) as temporary:
            temporary.write_text(json.dumps({"format_version": RECORD_VERSION, "fingerprint": fingerprint, **merged}))

    def write_tables(self, inputs: Sequence[io.Input]) -> list[dict[str, Any]]:
        """Write measurements.csv, scans.csv and index.html for these inputs, and return the rows of scans.csv."""
        scans: list[dict[str, Any]] = []

        def measurements() -> Iterator[dict[str, Any]]:
            for source in inputs:
                record = self.record(source.name)
                scans.extend({**row, "source": str(source.source)} for row in record["scans"])
                yield from record["measurements"]

        io.write_table(self.root / "measurements.csv", MEASUREMENT_COLUMNS, measurements())
        io.write_table(self.root / "scans.csv", SCAN_COLUMNS, scans)
        report.write_index(self.root / "index.html", scans)
        return scans


def failed(name: str, reason: str) -> dict[str, Any]:
    """The part of a record for a scan that could not be read or segmented."""
    return {"scans": [{"scan": name, "status": "failed", "reason": reason}]}
