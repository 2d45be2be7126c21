"""Taking a label map that was edited in a viewer back into `Surfaces`."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from monai_ext.errors import InputError
from monai_ext.io.exports.label_maps import label_map, label_names
from monai_ext.io.exports.nifti_writer import file_affine
from monai_ext.io.formats.nifti import read_voxels
from monai_ext.io.guard import guard
from monai_ext.scan import Geometry, Surfaces

_MOST_LABELS = 255


def load_label_map(path: str | os.PathLike[str], geometry: Geometry) -> np.ndarray:
    """Read a labels.nii.gz, as any viewer saves it, to uint8 (B-scans, rows, A-scans)."""
    with guard(Path(path)):
        voxels = read_voxels(Path(path))
        values = _on_grid(voxels.values, voxels.affine, file_affine(geometry))
        labels = values.transpose(np.argsort(geometry.file_axes).tolist())
        if labels.shape != geometry.shape:
            found, wanted = (" x ".join(map(str, sides)) for sides in (labels.shape, geometry.shape))
            raise InputError(f"the label map is {found} and its scan is {wanted}; save it at the scan's size")
        return as_labels(labels[:, ::-1] if geometry.upside_down else labels)


def as_labels(values: np.ndarray) -> np.ndarray:
    """Whole numbers of any dtype as uint8."""
    if values.dtype == np.uint8:
        return np.ascontiguousarray(values)
    if not (values.min() >= 0 and values.max() <= _MOST_LABELS and (values % 1 == 0).all()):
        raise InputError(f"a label map holds whole numbers from 0 to {_MOST_LABELS}; save it without interpolation")
    return values.astype(np.uint8, order="C")


def _on_grid(values: np.ndarray, affine: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Undo it if a tool reordered or flipped the axes along with the affine."""
    from nibabel import orientations

    turn = orientations.ornt_transform(orientations.io_orientation(affine), orientations.io_orientation(wanted))
    turned = affine @ orientations.inv_ornt_aff(turn, values.shape)
    half_step = np.linalg.norm(wanted[:3, :3], axis=0).min() / 2
    return orientations.apply_orientation(values, turn) if np.allclose(turned, wanted, atol=half_step) else values


def apply_label_edits(surfaces: Surfaces, labels: np.ndarray) -> Surfaces:
    """`surfaces`, changed where uint8 (B-scans, rows, A-scans) `labels` differ from their `label_map`.

    A boundary that the edit moves lies between two rows, is reliable and has no sigma; the others keep their
    sub-pixel rows. An A-scan that was wiped has no layers.
    """
    first_lesion, names = len(surfaces.names), label_names(surfaces)
    if labels.max() > len(names):
        raise InputError(f"the label map holds {labels.max()}; its labels are 1 to {len(names)}: {', '.join(names)}")
    before = label_map(surfaces, labels.shape[1])
    boundaries, no_layers = surfaces.boundaries.copy(), surfaces.no_layers.copy()
    lesions = None if surfaces.lesions is None else surfaces.lesions.copy()
    for bscan, (new, old) in enumerate(zip(labels, before, strict=True)):
        if not len(columns := np.flatnonzero((changed := new != old).any(axis=0))):
            continue
        if lesions is not None:
            lesions[bscan][changed] = np.maximum(new[changed], first_lesion - 1) - (first_lesion - 1)
        hidden = (new >= first_lesion) | ((old >= first_lesion) & (new == 0))  # Erased fluid says nothing either.
        boundaries[bscan][:, columns] = _refit(boundaries[bscan][:, columns], new[:, columns], hidden[:, columns])
        no_layers[bscan, columns] |= ~new[:, columns].any(axis=0)
    moved = np.isfinite(boundaries) & (boundaries != surfaces.boundaries)
    no_layers &= ~moved.any(axis=1)
    each = (surfaces.boundary_reliable | moved) & np.isfinite(boundaries)
    return replace(
        surfaces,
        boundaries=boundaries,
        sigma=np.where(moved, np.float32(np.nan), surfaces.sigma),
        reliable=each.all(axis=1),
        boundary_reliable=each,
        no_layers=no_layers,
        fluid=None if lesions is None else lesions > 0,
        lesions=lesions,
    )


def _refit(boundaries: np.ndarray, labels: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """Move (boundaries, A-scans) as little as puts the fewest of (rows, A-scans) `labels` on the wrong side."""
    rows, is_layer = len(labels), (labels > 0) & ~hidden
    # Unlabelled pixels come before the first layer above the retina's middle, and after the last below it.
    is_below = 2 * is_layer.cumsum(axis=0) > is_layer.sum(axis=0)
    rank = np.where(is_layer, labels, np.where(is_below, len(boundaries), 0))
    cuts = np.arange(rows + 1)[:, None]
    fitted = boundaries.copy()
    for index, (old, new) in enumerate(zip(boundaries, fitted, strict=True)):
        belongs_below = np.where(hidden, 0, np.where(rank > index, 1, -1)).astype(np.int32)
        cost = np.pad(belongs_below.cumsum(axis=0), ((1, 0), (0, 0)))  # of a cut above each row, up to a constant
        old_cut = np.ceil(np.clip(old, 0, rows))
        cut = np.where(cost == cost.min(axis=0), np.abs(cuts - np.nan_to_num(old_cut)), np.inf).argmin(axis=0)
        is_drawn = (is_layer & ((labels == index) | (labels == index + 1))).any(axis=0)
        # The layers beside a missing boundary are blank, which says nothing of their other boundary.
        is_whole = np.isfinite(boundaries).all(axis=0) | _borders(rank, is_layer, index, len(boundaries))
        np.copyto(
            new, cut - 0.5, where=(cut != old_cut) & is_layer.any(axis=0) & is_whole & (is_drawn | np.isfinite(old))
        )
    return np.where(np.isnan(fitted), np.nan, np.fmax.accumulate(fitted, axis=0))


def _borders(rank: np.ndarray, is_layer: np.ndarray, index: int, count: int) -> np.ndarray:
    """(A-scans,) whether the layers on both sides of a boundary are painted; the outermost have one."""
    sides = [layer for layer in (index, index + 1) if 0 < layer < count]
    return np.all([(is_layer & (rank == layer)).any(axis=0) for layer in sides], axis=0)
