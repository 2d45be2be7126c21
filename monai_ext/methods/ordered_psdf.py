"""The default method: every pixel votes for each boundary with a signed distance, a scale and a weight."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from monai_ext.methods.base import Method, Prediction, channels, masked_mean, row_index, targets
from monai_ext.networks.blocks import PreciseConv
from monai_ext.networks.bridging import bridge
from monai_ext.networks.compact_unet import CompactUNet
from monai_ext.networks.ordering import order_by_precision
from monai_ext.transforms.base import BScans
from monai_ext.transforms.warp import blur

MIN_SCALE = 0.15
"""Rows; the narrowest that a vote's Laplace distribution gets."""

MAX_SPREAD = 9.0
"""Rows; the most that one vote adds to sigma, and what a vote beyond the decoder's reach adds."""

HIDDEN_SIGMA = 25.0
"""Rows; the sigma of an A-scan that certainly has no layers."""

FIRM_DOUBT = 2.5
"""Rows; a label with more doubt than this counts for less."""

# In cells and rows. BM is a stiff membrane, while the other boundaries follow every lesion.
LAYER_BRIDGE = {"width": 2.0, "unsure": 6.0}
MEMBRANE_BRIDGE = {"width": 6.0, "unsure": 2.5}


def _normalised(logits: Tensor) -> tuple[Tensor, Tensor]:
    """Column-wise softmax of (N, K, h, w) logits, and the log of its divisor."""
    logits = logits.contiguous()
    peak = logits.detach().amax(2, keepdim=True)
    # The clamp keeps clear of denormal floats, which are very slow.
    weights = (logits - peak).clamp(min=-30).exp()
    total = weights.sum(2, keepdim=True)
    return weights / total, peak + total.log()


def _dice_loss(found: Tensor, truth: Tensor, bscan_weight: float) -> Tensor:
    """One minus the pooled Dice of (N, h, w) maps, plus `bscan_weight` times the same for each B-scan."""
    overlap, total = 2 * (found * truth).sum((1, 2)), (found + truth).sum((1, 2))
    pooled, each = (overlap.sum() + 10) / (total.sum() + 10), (overlap + 10) / (total + 10)
    return (1 - pooled) + bscan_weight * (1 - each).mean()


def _mirror_distance(weights: Tensor, offset: Tensor, target: Tensor, known: Tensor) -> Tensor:
    """How far a batch's first half differs from its mirror images in the second.

    It compares the (N, K, h, w) vote weights, and each position's (N, K, w) `offset` from its label. Positions count
    where the labels of the two are mirror images, so a batch without such pairs gives 0.
    """
    half = len(weights) // 2
    first, second = slice(half), slice(half, 2 * half)
    cells = (weights[first] - weights[second].flip(3)).cumsum(2).abs().sum(2)
    cells = cells.clamp(max=2)  # A choice between two far candidates must not outweigh the labels.
    paired = known[first] & ((target[first] - target[second].flip(2)).abs() < 1e-3)
    rows = (offset[first] - offset[second].flip(2)).abs()
    return masked_mean(cells + 2 * rows, paired)


class OrderedPSDF(Method):
    """Ordered boundaries with a sigma each, and fluid.

    The output is (N, 3 K + 2, rows / 2, A-scans / 4): K logits, K signed distances, K scales, a fluid logit,
    and a logit that the A-scan shows layers at all.

    Args:
        names: the K boundaries, top down.
        widths: channels at each level of the U-Net.
        reach: cells either side of a column's median whose votes make its position.
        smoothing: sigma in A-scans of the precision-weighted smoothing along each boundary.
        bridging: draw unsure stretches of a boundary from their surer neighbours.
        fluid_repulsion: how strongly fluid mutes the votes within it, so that boundaries go round cysts.
        ellipsoid_limit: IS-OS's share of the sigma limit. It is sharp wherever it exists, so less doubt means a gap.
        consistency: weight of the loss on differences between the mirror images that `AddMirrored` puts in a batch.
        bscan_dice: weight of each B-scan's own Dice loss for fluid. The batch's pooled one overlooks small cysts.
    """

    def __init__(
        self,
        names: Sequence[str],
        *,
        widths: Sequence[int] = (32, 48, 64, 96, 128),
        reach: int = 4,
        smoothing: float = 3.0,
        bridging: bool = False,
        fluid_repulsion: float = 0.0,
        ellipsoid_limit: float = 1.0,
        consistency: float = 0.0,
        bscan_dice: float = 0.0,
    ) -> None:
        super().__init__(names)
        self.backbone = CompactUNet(widths)
        self.head = PreciseConv(widths[0], 3 * len(names) + 2)
        self.reach, self.smoothing, self.bridging, self.consistency = reach, smoothing, bridging, consistency
        self.fluid_repulsion, self.bscan_dice = fluid_repulsion, bscan_dice
        if "IS-OS" in self.names:
            self.lesion_names = ("IRF", "SRF")
            self.limit_shares[self.names.index("IS-OS")] = ellipsoid_limit

    def forward(self, image: Tensor) -> Tensor:
        return self.head(self.backbone(image))

    def named_channels(self, names: Sequence[str]) -> dict[str, list[str]]:
        return {"head": [*channels(("logit", "distance", "scale"), names), "fluid", "visible"]}

    def _votes(self, output: Tensor, centre: Tensor, reach: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Rows, logits, votes and scales, each (N, K, cells, w), of the cells within `reach` of the cell `centre`.

        Only votes near a boundary carry weight, and leaving out the rest halves the cost of a training step.
        """
        count, height, step = len(self.names), output.shape[2], self.backbone.stride[0]
        cells = centre[:, :, None] + torch.arange(-reach, reach + 1, device=output.device)[:, None]
        inside = cells.clamp(0, height - 1)
        logits, distances, scales = output.gather(2, inside.repeat(1, 3, 1, 1)).split(count, 1)
        rows = step * cells + (step - 1) / 2
        return rows, logits.masked_fill(cells != inside, -50), rows + distances, F.softplus(scales) + MIN_SCALE

    def loss(self, output: Tensor, labels: BScans) -> Tensor:
        # A boundary just outside the frame is drawn along its edge; left free, it would turn up anywhere.
        framed = labels.boundaries.clamp(0, labels.image.shape[1] - 1)
        beyond = (labels.boundaries - framed).abs()
        target, known = targets(labels._replace(boundaries=framed.masked_fill(beyond > 40, torch.nan)), output.shape[3])
        rows, logits, votes, scales = self._votes(output, (target / self.backbone.stride[0]).long(), 10)
        weights, log_total = _normalised(output[:, : len(self.names)])
        log_weights = logits - log_total
        error = votes - target[:, :, None]
        nearness = (-0.5 * ((rows - target[:, :, None]) / 1.3).square()).clamp(min=-30).softmax(2)
        cross_entropy = -(nearness * log_weights).sum(2)
        # A label's doubt adds to the error that the scales must own up to, and loosens its hold on the position.
        doubt = F.adaptive_avg_pool1d(labels.doubt, output.shape[3])
        miss = (error.square() + doubt[:, :, None].square() + 1e-6).sqrt()
        likelihood = (log_weights - miss / scales - (2 * scales).log()).logsumexp(2)
        offset = (logits.softmax(2) * error).sum(2)
        hold = FIRM_DOUBT / doubt.clamp(min=FIRM_DOUBT)
        surfaces = masked_mean(hold * (0.5 * cross_entropy + offset.abs()) - likelihood, known)
        if self.consistency:
            surfaces = surfaces + self.consistency * _mirror_distance(weights, offset, target, known)

        fluid, visible = output[:, -2:].contiguous().unbind(1)
        visible = visible.amax(1)
        hidden = F.adaptive_max_pool1d(labels.hidden.maximum((beyond > 0).any(1))[:, None], output.shape[3])[:, 0]
        judged = known.any(1) | (hidden > 0)
        visibility = masked_mean(F.binary_cross_entropy_with_logits(visible, 1 - hidden, reduction="none"), judged)

        truth = F.avg_pool2d(labels.fluid, self.backbone.stride)
        unknown = F.max_pool2d(-labels.fluid, self.backbone.stride) > 0
        graded = (judged[:, None] & ~unknown).float()
        truth, found = truth * graded, fluid.sigmoid() * graded
        dice = _dice_loss(found, truth, self.bscan_dice)
        if "IS-OS" in self.names:
            # Subretinal fluid is the rarer kind, and would be given up for the other.
            index = self.names.index("IS-OS")
            subretinal = known[:, index, None] & (self.backbone.stride[0] * row_index(output) > target[:, index, None])
            dice = dice + 0.5 * _dice_loss(found * subretinal, truth * subretinal, self.bscan_dice)
        pixels = masked_mean(F.binary_cross_entropy_with_logits(fluid, truth, reduction="none"), graded)
        return surfaces + visibility + dice + 10 * pixels

    def _bridged(self, position: Tensor, sigma: Tensor) -> Tensor:
        bridged = bridge(position, sigma, **LAYER_BRIDGE)
        if self.names[-1] != "BM":
            return bridged
        return torch.cat((bridged[:, :-1], bridge(position[:, -1:], sigma[:, -1:], **MEMBRANE_BRIDGE)), 1)

    def _repelled(self, output: Tensor) -> Tensor:
        """`output` with each vote's weight times the chance that its cell is tissue, to the power `fluid_repulsion`."""
        if not self.fluid_repulsion:
            return output
        count = len(self.names)
        penalty = self.fluid_repulsion * self.knows_fluid * F.softplus(output[:, -2:-1])
        return torch.cat((output[:, :count] - penalty, output[:, count:]), 1)

    def decode(self, output: Tensor) -> Prediction:
        output = self._repelled(output)
        weights, log_total = _normalised(output[:, : len(self.names)])
        # When votes split, their mean lies between the candidates, where no boundary is; the median is on one.
        median = (weights.cumsum(2) < 0.5).sum(2)
        _, logits, votes, scales = self._votes(output, median, self.reach)
        position = (logits.softmax(2) * votes).sum(2)
        # The mixture's mean spread. Its variance would be set by a trace of weight far away.
        near = (logits - log_total).exp()
        spread = ((votes - position[:, :, None]).square() + 2 * scales.square()).sqrt().clamp(max=MAX_SPREAD)
        spread = (near * spread).sum(2) + (1 - near.sum(2)) * MAX_SPREAD
        fluid, visible = output[:, -2:].contiguous().unbind(1)
        hidden = (-visible.amax(1, keepdim=True)).sigmoid()
        variance = spread.square() + (HIDDEN_SIGMA * hidden.square()).square()
        if self.smoothing:
            width = self.smoothing / self.backbone.stride[1]
            # Smooth the shape, not the slope: weights that differ along a steep boundary would shift it.
            trend = blur(position.mean(1, keepdim=True), width, 2)
            position = trend + blur((position - trend) / variance, width, 2) / blur(1 / variance, width, 2)
        sigma = variance.sqrt()
        if self.bridging:
            position = self._bridged(position, sigma)
        position = order_by_precision(position, sigma)
        rows = self.backbone.stride[0] * row_index(output)
        in_retina = (rows > position[:, :1]) & (rows < position[:, -1:]) & (hidden < 0.5)
        # Fluid beneath the photoreceptors is subretinal, so the kinds cannot contradict the layers.
        kind = (rows > position[:, self.names.index("IS-OS"), None]).long() if "IS-OS" in self.names else None
        return Prediction(position, sigma, fluid.masked_fill(~in_retina, -5), kind, -visible.amax(1))
