"""Scoring a model on the labelled scans of a manifest."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ignite.engine import Engine, Events
from monai.engines import Evaluator

from monai_ext.data.labelled import read_entry
from monai_ext.engines.hardware import gather, join_processes
from monai_ext.engines.segmenter import Segmenter
from monai_ext.io import write_table
from monai_ext.metrics import SCORE_COLUMNS, Comparison, compare, flat_scores, summarise
from monai_ext.report import write_overlay


class ScoreEvaluator(Evaluator):
    """Segments each entry and compares it with its first grader, on the native grid. Processes share the entries.

    After a run, `scores` holds the rows of `summarise` and `state.metrics` the same figures by name.

    Args:
        dataset: manifest entries.
        columns: the first and last A-scan to score.
    """

    def __init__(
        self,
        *,
        segmenter: Segmenter,
        dataset: Sequence[dict[str, Any]],
        columns: Sequence[int] | None = None,
        val_handlers: Sequence | None = None,
    ) -> None:
        self.segmenter, self.dataset, self.columns = segmenter, dataset, columns
        rank, world = join_processes(segmenter.device)
        # A process with no entry of its own still has to reach the gathering.
        share: list = [dataset[index] for index in range(rank, len(dataset), world)] or [None]
        super().__init__(segmenter.device, share, decollate=False)
        self.comparisons: list[Comparison] = []
        self.scores: list[dict[str, Any]] = []
        self.add_event_handler(Events.EPOCH_STARTED, lambda: self.comparisons.clear())
        self.add_event_handler(Events.EPOCH_COMPLETED, self._summarise)
        self._register_handlers(val_handlers or ())

    def _iteration(self, engine: Engine, entry: Any) -> dict:
        if entry is None:
            return {}
        scan, graders = read_entry(entry)
        surfaces = self.segmenter(scan)
        self.comparisons.append(compare(surfaces, graders[0], axial=scan.spacing.axial, columns=self.columns))
        return {"scan": scan, "surfaces": surfaces}

    def _summarise(self) -> None:
        self.scores = summarise(gather(self.comparisons))
        self.state.metrics = flat_scores(self.scores)


class ScoreWriter:
    """Handler that saves an evaluation as `metrics.csv` and prints its main figures."""

    def __init__(self, output_dir: str | Path) -> None:
        self.path = Path(output_dir) / "metrics.csv"

    def attach(self, engine: ScoreEvaluator) -> None:
        if engine.state.rank == 0:
            engine.add_event_handler(Events.EPOCH_COMPLETED, self._write)

    def _write(self, engine: ScoreEvaluator) -> None:
        write_table(self.path, SCORE_COLUMNS, engine.scores)
        shown = ("mad_um", "mad_px", "rmse_um", "fluid_dice", "coverage", "crossing_fraction")
        print(", ".join(f"{key} {engine.state.metrics[key]:.3f}" for key in shown if key in engine.state.metrics))
        print(f"Figures for each boundary are in {self.path}")


class OverlayWriter:
    """Handler that draws the first few scans of each evaluation into `overlays/`."""

    def __init__(self, output_dir: str | Path, *, count: int = 5) -> None:
        self.folder, self.count = Path(output_dir) / "overlays", count

    def attach(self, engine: ScoreEvaluator) -> None:
        if engine.state.rank == 0:
            engine.add_event_handler(Events.ITERATION_COMPLETED, self._write)

    def _write(self, engine: ScoreEvaluator) -> None:
        number, output = len(engine.comparisons), engine.state.output
        if output and number <= self.count:
            write_overlay(
                self.folder / f"{number}_{output['scan'].source.stem}.png", output["scan"], output["surfaces"]
            )
