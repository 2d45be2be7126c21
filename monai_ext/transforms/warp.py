"""Sub-pixel sampling and column-wise warps that keep images and boundaries in step."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from monai_ext.transforms.base import BScans


def sample(
    images: Sequence[Tensor], rows: Tensor, columns: Tensor | None = None, padding: str = "zeros"
) -> list[Tensor]:
    """Read each of several (N, H, W) images bilinearly at `rows` and `columns`, which broadcast to (N, h, w).

    Without `columns`, each A-scan is read from itself.
    """
    height, width = images[0].shape[1:]
    if columns is None:
        columns = torch.arange(width, device=rows.device)
    planes = torch.stack(torch.broadcast_tensors((2 * columns + 1) / width - 1, (2 * rows + 1) / height - 1), 1)
    grid = planes.permute(0, 2, 3, 1)
    return [F.grid_sample(image[:, None], grid, padding_mode=padding, align_corners=False)[:, 0] for image in images]


def sample_curves(curves: Tensor, columns: Tensor) -> Tensor:
    """Read (N, K, W) curves linearly at columns (N, K or 1, w); NaN outside the scan and next to a NaN."""
    width = curves.shape[2]
    inside = columns.clamp(0, width - 1).expand(-1, curves.shape[1], -1)
    # The tolerance keeps a column that lands on a labelled A-scan from taking its neighbour's NaN.
    left, right = (inside + 1e-3).floor(), (inside - 1e-3).ceil()
    values = torch.lerp(curves.gather(2, left.long()), curves.gather(2, right.long()), inside - left)
    return values.masked_fill((columns - inside).abs() > 0.501, torch.nan)


def fill_missing(curves: Tensor, default: float) -> Tensor:
    """Bridge NaN in (N, K, W) curves linearly and hold their ends; a curve with no value becomes `default`."""
    width = curves.shape[2]
    x = torch.arange(width, device=curves.device)
    known = curves.isfinite()
    left = torch.where(known, x, -1).cummax(2).values
    right = torch.where(known, x, width).flip(2).cummin(2).values.flip(2)
    left, right = torch.where(left < 0, right, left), torch.where(right == width, left, right)
    start, end = (curves.gather(2, side.clamp(0, width - 1)) for side in (left, right))
    return torch.lerp(start, end, (x - left) / (right - left).clamp(min=1)).nan_to_num(default)


def ramps(y: Tensor, start: Tensor, length: Tensor, rise: Tensor) -> Tensor:
    """Sum of J ramps at rows `y`: each is 0 above `start` and `rise` from `start + length` down, all (N, J, W)."""
    slope = 1 / length.clamp(min=1e-3)
    parts = (part.split(1, dim=1) for part in torch.broadcast_tensors(start, slope, rise))
    total = torch.zeros_like(y + start[:, :1])
    for first, per_row, height in zip(*parts, strict=True):
        total.addcmul_((y - first).mul_(per_row).clamp_(0, 1), height)
    return total


def stretch(scans: BScans, top: Tensor, bottom: Tensor, extra: Tensor) -> BScans:
    """Add `extra` rows to each of J bands, all (N, J, W), top down and not overlapping.

    Tissue below the lowest band stays put, and that above a band rises. `extra` may be negative, down to
    almost the band's height.
    """
    height = (bottom - top).clamp(min=0.05)
    extra = extra.maximum(-0.95 * height)
    lift = extra.sum(1, keepdim=True)
    new_top = top - extra.flip(1).cumsum(1).flip(1)
    source = scans.y + lift - ramps(scans.y, new_top, height + extra, extra)
    image, fluid = sample((scans.image, scans.fluid), source, padding="reflection")
    boundaries = scans.boundaries - lift + ramps(scans.boundaries, top, height, extra)
    return BScans(image, boundaries, fluid, scans.hidden)


def blur(values: Tensor, sigma: float | Tensor, dim: int, radius: int | None = None) -> Tensor:
    """Gaussian blur along one axis with repeated edges; a tensor `sigma` (pixels) needs a `radius`."""
    radius = int(2.5 * sigma + 1) if radius is None else radius
    size = values.shape[dim]
    padded = values.index_select(dim, torch.arange(-radius, size + radius, device=values.device).clamp(0, size - 1))
    width = torch.as_tensor(sigma).clamp(min=1e-3)
    weights = [torch.exp(-0.5 * (offset / width) ** 2) for offset in range(-radius, radius + 1)]
    norm = torch.stack(weights).sum(0)
    total = torch.zeros_like(values)
    for start, weight in enumerate(weights):
        total.addcmul_(padded.narrow(dim, start, size), weight / norm)
    return total
