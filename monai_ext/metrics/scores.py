"""Boundary error, interval coverage, flagging and fluid overlap, on the scan's own grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from monai_ext.errors import InputError
from monai_ext.scan import Surfaces

GROSS_ERROR_PX = 10.0

SCORE_COLUMNS = (
    "boundary",
    "mad_um",
    "mad_sd_um",
    "rmse_um",
    "rmse_sd_um",
    "mad_px",
    "rmse_px",
    "bias_px",
    "coverage",
    "fluid_dice",
    "crossing_fraction",
    "flagged_fraction",
    "gross_flagged_fraction",
)


class Overlap(NamedTuple):
    """Pixels of a lesion that were found, that were drawn, and both."""

    found: int
    drawn: int
    both: int

    @classmethod
    def of(cls, found: np.ndarray, drawn: np.ndarray) -> Overlap:
        return cls(*(int(np.count_nonzero(mask)) for mask in (found, drawn, found & drawn)))

    @property
    def dice(self) -> float:
        return float(ratio(2 * self.both, self.found + self.drawn))


@dataclass(frozen=True)
class Comparison:
    """One scan against one grader, over its labelled B-scans and scored columns.

    Attributes:
        error: (B-scans, boundaries, A-scans) prediction minus label in rows, NaN where either is missing.
        sigma, reference: like `error`; the second is the label.
        reliable, crossing: bool (B-scans, A-scans).
        axial: micrometres per row, NaN if unknown.
        lesions: over the full width, for `fluid` of any kind and for each kind, as far as both sides have them.
    """

    names: tuple[str, ...]
    error: np.ndarray
    sigma: np.ndarray
    reference: np.ndarray
    reliable: np.ndarray
    crossing: np.ndarray
    axial: float
    lesions: dict[str, Overlap]


def compare(
    result: Surfaces, reference: Surfaces, *, axial: float | None = None, columns: Sequence[int] | None = None
) -> Comparison:
    """Compare the boundaries that both name, between the first and last A-scan in `columns`.

    Fluid is compared over the full width, as He et al. do.
    """
    names = tuple(name for name in reference.names if name in result.names)
    if not names:
        raise InputError(f"the model predicts {result.names} but the labels are {reference.names}; no name matches")
    window = slice(None) if columns is None else slice(columns[0], columns[1] + 1)
    labelled = np.isfinite(reference.boundaries).any(axis=(1, 2))

    def scored(array: np.ndarray) -> np.ndarray:
        return array[labelled][..., window]

    ours, theirs = ([side.names.index(name) for name in names] for side in (result, reference))
    return Comparison(
        names,
        scored(result.boundaries)[:, ours] - scored(reference.boundaries)[:, theirs],
        scored(result.sigma)[:, ours],
        scored(reference.boundaries)[:, theirs],
        scored(result.reliable),
        np.any(np.diff(scored(result.boundaries), axis=1) < 0, axis=1),
        axial or np.nan,
        # A reference with no lines at all is one of outlines alone.
        _overlaps(result, reference, labelled if labelled.any() else ~labelled),
    )


def _overlaps(result: Surfaces, reference: Surfaces, bscans: np.ndarray) -> dict[str, Overlap]:
    if result.lesions is None or reference.lesions is None:
        return {}
    found, drawn = result.lesions[bscans], reference.lesions[bscans]
    overlaps = {"fluid": Overlap.of(found > 0, drawn > 0)}
    for code, name in enumerate(reference.lesion_names, 1):
        if name in result.lesion_names:
            overlaps[name] = Overlap.of(found == result.lesion_names.index(name) + 1, drawn == code)
    return overlaps


def pooled_lesions(comparisons: Sequence[Comparison]) -> dict[str, Overlap]:
    """Each lesion's overlap, summed over the scans in which it is compared."""
    names = dict.fromkeys(name for c in comparisons for name in c.lesions)
    totals = {name: np.sum([c.lesions[name] for c in comparisons if name in c.lesions], axis=0) for name in names}
    return {name: Overlap(*total.tolist()) for name, total in totals.items()}


def ratio(part: Any, whole: Any) -> Any:
    """`part` over `whole`, and NaN where there is no whole."""
    return np.divide(part, whole, out=np.full(np.shape(part), np.nan), where=np.asarray(whole) > 0)


def per_bscan(comparisons: Sequence[Comparison], power: int = 1) -> np.ndarray:
    """MAD (`power` 1) or RMSE (2) in micrometres, (all B-scans, boundaries); NaN where there is no label."""
    means = [
        c.axial * ratio(np.nansum(np.abs(c.error) ** power, 2), np.isfinite(c.error).sum(2)) ** (1 / power)
        for c in comparisons
    ]
    return np.concatenate(means)


def summarise(comparisons: Sequence[Comparison]) -> list[dict[str, Any]]:
    """Rows of `SCORE_COLUMNS`: one per boundary, pooled over all labelled positions, then their `mean`.

    The `sd` columns are the spread over B-scans. The last four columns are about whole A-scans or pixels, and
    stand in the `mean` row alone.
    """

    def pooled(values: Any) -> np.ndarray:
        total = sum(np.where(np.isfinite(c.error), values(c), 0).sum((0, 2), dtype=float) for c in comparisons)
        return ratio(total, sum(np.isfinite(c.error).sum((0, 2)) for c in comparisons))

    columns = {
        "mad_um": pooled(lambda c: c.axial * np.abs(c.error)),
        "mad_sd_um": np.ma.masked_invalid(per_bscan(comparisons)).std(0).filled(np.nan),
        "rmse_um": pooled(lambda c: (c.axial * c.error) ** 2) ** 0.5,
        "rmse_sd_um": np.ma.masked_invalid(per_bscan(comparisons, 2)).std(0).filled(np.nan),
        "mad_px": pooled(lambda c: np.abs(c.error)),
        "rmse_px": pooled(lambda c: c.error**2) ** 0.5,
        "bias_px": pooled(lambda c: c.error),
        "coverage": pooled(lambda c: np.where(np.isnan(c.sigma), np.nan, np.abs(c.error) <= 1.96 * c.sigma)),
    }
    rows: list[dict[str, Any]] = [
        {"boundary": name, **{key: float(values[index]) for key, values in columns.items()}}
        for index, name in enumerate(comparisons[0].names)
    ]
    mean = {key: float(ratio(np.nansum(values), np.isfinite(values).sum())) for key, values in columns.items()}

    labelled, gross, flagged, crossing = (
        np.concatenate([values(c).ravel() for c in comparisons])
        for values in (
            lambda c: np.isfinite(c.error).any(1),
            lambda c: (np.abs(c.error) > GROSS_ERROR_PX).any(1),
            lambda c: ~c.reliable,
            lambda c: c.crossing,
        )
    )
    mean["fluid_dice"] = pooled_lesions(comparisons).get("fluid", Overlap(0, 0, 0)).dice
    mean["crossing_fraction"] = float(ratio(crossing.sum(), crossing.size))
    checked = 1.0 if np.isfinite(mean["coverage"]) else np.nan
    mean["flagged_fraction"] = checked * float(ratio((flagged & labelled).sum(), labelled.sum()))
    mean["gross_flagged_fraction"] = checked * float(ratio((flagged & gross).sum(), gross.sum()))
    return [*rows, {"boundary": "mean", **mean}]


def flat_scores(rows: Sequence[dict[str, Any]]) -> dict[str, float]:
    """The finite figures of `summarise` by name: `mad_um` for the mean, and `mad_um/ILM` for a boundary."""
    return {
        key if row["boundary"] == "mean" else f"{key}/{row['boundary']}": value
        for row in rows
        for key, value in row.items()
        if key != "boundary" and np.isfinite(value)
    }
