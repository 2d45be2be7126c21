"""Pixel labels for layers and fluid, and their loss (Roy et al. 2017), as the methods of He et al. use them."""

from collections.abc import Sequence

import torch
from torch import Tensor

from monai_ext.methods.base import masked_mean, row_index
from monai_ext.transforms.base import BScans


def layer_channels(names: Sequence[str]) -> list[str]:
    """Labels for the K + 1 layer channels and the fluid channel."""
    return [*(f"above {name}" for name in names), "choroid", "fluid"]


def layer_targets(labels: BScans) -> tuple[Tensor, Tensor, Tensor]:
    """Each pixel's share of vitreous, layers and choroid, (N, K + 1, rows, W); its weight and whether it is
    labelled, both (N, rows, W). Weights are higher in the retina, and highest at surfaces and fluid.
    """
    rows = labels.boundaries.nan_to_num(0).cummax(1).values
    below = (row_index(labels.image) + 0.5 - rows[:, :, None]).clamp(0, 1)
    edge = torch.ones_like(below[:, :1])
    shares = -torch.cat((edge, below, 0 * edge), 1).diff(dim=1)
    surface = (shares.amax(1) < 1) | (labels.fluid > 0.5)
    near = surface | surface.roll(1, 1) | surface.roll(-1, 1)
    weight = 1 + 4 * (below[:, 0] - below[:, -1]) + 5 * near
    return shares, weight, labels.boundaries.isfinite().all(1, keepdim=True).expand_as(weight)


def dice_cross_entropy(logits: Tensor, shares: Tensor, weight: Tensor, labelled: Tensor) -> Tensor:
    """Dice loss plus weighted cross entropy between (N, C, rows, W) logits and class shares."""
    log_p = logits.log_softmax(1)
    mask = labelled[:, None]
    found, truth = log_p.exp() * mask, shares * mask
    dice = (2 * (found * truth).sum((0, 2, 3)) + 0.001) / ((found + truth).sum((0, 2, 3)) + 0.001)
    return 1 - dice.mean() - masked_mean(weight * (shares * log_p).sum(1), labelled)


def layer_and_fluid_loss(output: Tensor, labels: BScans) -> Tensor:
    """The loss for K + 1 layer logits followed by a fluid logit of its own, so that the layers have no gaps."""
    shares, weight, labelled = layer_targets(labels)
    fluid, truth = output[:, -1], labels.fluid.clamp(min=0)
    return dice_cross_entropy(output[:, :-1], shares, weight, labelled) + dice_cross_entropy(
        torch.stack((fluid, 0 * fluid), 1), torch.stack((truth, 1 - truth), 1), weight, labelled & (labels.fluid >= 0)
    )
