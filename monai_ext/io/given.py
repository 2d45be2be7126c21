"""What a user says of a scan, laid over what its file records. The user wins, and a contradiction is a doubt."""

import math
from dataclasses import replace
from typing import get_args

import numpy as np

from monai_ext.errors import InputError
from monai_ext.raster import rescale
from monai_ext.scan import BscanOrder, Eye, Geometry, Scan, Spacing

_AXES = {"axial": "axial spacing", "lateral": "lateral spacing", "bscan": "B-scan spacing"}
_ROUNDING = 0.03  # people type 3.9 for 3.872, and 120 for 123
_LENGTH_OF_EYE = 0.25  # how far a true size on the fundus lies from one that assumes an average eye
_OPPOSITE: dict[BscanOrder, BscanOrder] = {"inferior-first": "superior-first", "superior-first": "inferior-first"}


def apply_given[Recorded: (Scan, Geometry)](
    recorded: Recorded, *, spacing: Spacing | None = None, eye: Eye | None = None, bscan_order: BscanOrder | None = None
) -> Recorded:
    """A scan or its geometry with the given values in place of the file's, and a doubt for each contradiction.

    Args:
        recorded: as the file has it.
        spacing: replaces the file's on each axis that it gives.
        eye: replaces the file's.
        bscan_order: which way a volume's B-scans run as the file stores them.

    Raises:
        InputError: if the file's spacing is implausible on an axis that is not given.
    """
    result = _with_spacing(recorded, spacing or Spacing())
    if eye is not None:
        result = _with_eye(result, eye)
    if bscan_order is not None:
        result = _with_order(result, bscan_order)
    return result


def geometry_of(scan: Scan | Geometry) -> Geometry:
    return scan.geometry if isinstance(scan, Scan) else scan


def _with_spacing[Recorded: (Scan, Geometry)](recorded: Recorded, given: Spacing) -> Recorded:
    own = recorded.spacing
    wanted = {axis: getattr(given, axis) for axis in _AXES if axis != "bscan" or recorded.pattern == "volume"}
    wanted = {axis: value for axis, value in wanted.items() if value is not None}
    refused = dict(zip(_AXES, recorded.refused_spacing or (), strict=False))
    try:
        Spacing(**{axis: value for axis, value in refused.items() if axis not in wanted})  # type: ignore[arg-type]
    except InputError as error:
        raise InputError(f"its {error}. Override the file's spacing with --spacing") from None
    if not wanted:
        return recorded
    doubts: tuple[str, ...] = recorded.doubts + tuple(
        f"the {_AXES[axis]} was given as {value:g} um, but the file has {getattr(own, axis):.4g} um"
        for axis, value in wanted.items()
        if _contradicts(value, own, axis)
    )
    spacing = replace(own, **wanted, origin="given")
    positions = recorded.positions
    if positions is not None and own.lateral and spacing.lateral:
        # A given spacing corrects the whole geometry, or the two would disagree.
        along = spacing.lateral / own.lateral
        positions = rescale(positions, along, spacing.bscan / own.bscan if spacing.bscan and own.bscan else along)
    return replace(recorded, spacing=spacing, positions=positions, refused_spacing=None, doubts=doubts)


def _contradicts(value: float, own: Spacing, axis: str) -> bool:
    if (recorded := getattr(own, axis)) is None or own.origin == "given":
        return False
    tolerance = _LENGTH_OF_EYE if own.origin == "estimated" and axis != "axial" else _ROUNDING
    return not math.isclose(value, recorded, rel_tol=tolerance)


def _with_eye[Recorded: (Scan, Geometry)](recorded: Recorded, eye: Eye) -> Recorded:
    if eye not in get_args(Eye):
        raise InputError(f"the eye {eye!r} is unknown; give left or right")
    doubts: tuple[str, ...] = recorded.doubts
    if recorded.eye not in (None, eye) and recorded.eye_origin != "given":
        doubts += (f"the eye was given as {eye}, but the file has {recorded.eye}",)
    return replace(recorded, eye=eye, eye_origin="given", doubts=doubts)


def _with_order[Recorded: (Scan, Geometry)](recorded: Recorded, stored: BscanOrder) -> Recorded:
    if stored not in _OPPOSITE:
        raise InputError(f"the B-scan order {stored!r} is unknown; give {' or '.join(_OPPOSITE)}")
    if recorded.pattern != "volume":
        return recorded
    is_reversed = recorded.file_order is not None and recorded.file_order[0] > recorded.file_order[-1]
    wanted = _OPPOSITE[stored] if is_reversed else stored
    own, positions = recorded.bscan_order, recorded.positions
    doubts: tuple[str, ...] = recorded.doubts
    is_vertical = own is None and recorded.order_origin == "read"
    if positions is not None:
        rightward, downward = positions[-1].mean(axis=0) - positions[0].mean(axis=0)
        is_vertical = abs(rightward) > abs(downward)
        own = "superior-first" if downward > 0 else "inferior-first"
        positions = positions if own == wanted else positions * np.array([1, -1])
    if is_vertical:
        doubt = f"the B-scan order was given as {stored}, but the file has vertical B-scans"
        return replace(recorded, doubts=(*doubts, doubt))
    if own != wanted and geometry_of(recorded).orientation == "read":
        doubts += (f"the B-scan order was given as {stored}, but the file has {_OPPOSITE[stored]}",)
    return replace(recorded, bscan_order=wanted, order_origin="given", positions=positions, doubts=doubts)
