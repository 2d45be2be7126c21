"""Whether a scan's figures can be used as they stand."""

from collections.abc import Sequence
from typing import Literal

from monai_ext.analysis.thickness import MIN_COVERAGE, Measurement

Status = Literal["ok", "review"]

MAX_UNRELIABLE = 1 / 3
"""A scan with a larger share of unreliable A-scans needs review."""


def verdict(reliable_fraction: float, checked: bool, measurements: Sequence[Measurement]) -> tuple[Status, str]:
    """The status and its reason. An `ok` scan has a reason only if there is a caveat.

    Args:
        reliable_fraction: the share of A-scans that were measured.
        checked: whether the method has a sigma to judge A-scans by.
        measurements: all of the scan's figures.
    """
    status: Status = "ok"
    reasons = []
    if 1 - reliable_fraction > MAX_UNRELIABLE:
        status = "review"
        fault = "are unreliable" if checked else "have no usable boundaries"
        reasons.append(f"{1 - reliable_fraction:.0%} of A-scans {fault} (limit {MAX_UNRELIABLE:.0%})")
    elif not measurements:
        reasons.append("a single boundary gives no thickness")
    elif all(row.thickness_px is None for row in measurements):
        status = "review"
        reasons.append("no layer has both its boundaries in enough A-scans")
    elif any(
        row.region == "central" and row.coverage >= MIN_COVERAGE and row.thickness_px is None for row in measurements
    ):
        reasons.append("the central sector is too unreliable to measure")
    if not checked:
        reasons.append("reliability was not checked: the method gives no uncertainty")
    return status, "; ".join(reasons)
