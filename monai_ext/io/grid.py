"""Voxel grids of general medical formats, which say neither which axis is depth nor, always, their unit."""

from collections.abc import Sequence

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.display import to_display
from monai_ext.io.format import Series, check_size

_SAME_SPACING = 1.1
_SMALLEST_UM = 0.5  # no OCT samples depth more finely in micrometres, nor as coarsely in millimetres


def grid_shape(shape: Sequence[int]) -> tuple[int, ...]:
    """Check a header's shape and return it with three axes."""
    check_size(*shape)
    if len(shape) < 2 or any(size > 1 for size in shape[3:]):
        raise InputError(f"has the shape {tuple(shape)}; save one B-scan or one volume per file")
    return (*shape, 1)[:3]


def grid_series(
    voxels: np.ndarray,
    steps: Sequence[float],
    unit_um: float | None,
    affine: np.ndarray,
    file_axes: tuple[int, ...] | None = None,
) -> Series:
    """Turn a grid into B-scans.

    Args:
        voxels: (x, y, z) in the file's own axis order.
        steps: the spacing along those axes, in the file's unit.
        unit_um: micrometres per unit, or None if the file names no unit.
        affine: as in `Scan`.
        file_axes: as in `Scan`, if the file records them.
    """
    # 1 is what every writer puts where it knows nothing.
    known = [None if step <= 0 or (step == 1 and unit_um != 1) else float(step) for step in (*steps, 0)[:3]]
    guessed = unit_um is None and min(filter(None, known), default=0) >= _SMALLEST_UM
    factor = unit_um or (1 if guessed else 1000)
    voxels = to_display(voxels.T).T  # these formats store x fastest, so this way round copies nothing
    axes = np.argsort(file_axes).tolist() if file_axes else _find_axes(voxels, known)
    bscan, axial, lateral = (step and step * factor for step in (known[axis] for axis in axes))
    return Series(
        voxels.transpose(axes),
        axial,
        lateral,
        bscan,
        origin="estimated" if guessed else "read",
        affine=affine,
        file_axes=tuple(np.argsort(axes).tolist()),
    )


def _find_axes(voxels: np.ndarray, steps: Sequence[float | None]) -> list[int]:
    """The file's axes along which B-scans, rows and A-scans run."""
    spacing = [step or np.inf for step in steps]
    # B-scans lie farthest apart; among equals, along the shortest axis, then the last.
    coarse = [axis for axis in range(3) if voxels.shape[axis] == 1 or spacing[axis] * _SAME_SPACING >= max(spacing)]
    bscan = min(reversed(coarse), key=lambda axis: voxels.shape[axis])
    first, second = (axis for axis in range(3) if axis != bscan)
    finer, coarser = sorted((first, second), key=lambda axis: spacing[axis])
    if spacing[finer] * _SAME_SPACING < spacing[coarser]:
        return [bscan, finer, coarser]
    # Spacing does not tell: brightness changes far more with depth than along the retina.
    mean = voxels.mean(axis=bscan)
    return [bscan, first, second] if mean.mean(axis=1).std() > mean.mean(axis=0).std() else [bscan, second, first]
