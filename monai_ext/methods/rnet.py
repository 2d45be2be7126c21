"""`rnet`, a baseline of He et al. 2021: a second network turns layer maps into ordered surfaces."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from monai_ext.methods.base import Prediction, masked_mean, targets
from monai_ext.methods.layer_maps import layer_channels
from monai_ext.methods.relaynet import LayerSum
from monai_ext.networks.blocks import ConvNorm, PreciseConv
from monai_ext.transforms.base import BScans


class RNet(LayerSum):
    """The output is that of `LayerSum`, then K maps whose column sums are the first surface and the thicknesses.

    Summing down the column stands in for the published dense layer, which would fix the image's size.
    """

    def __init__(self, names: Sequence[str], *, rows: int = 224, width: int = 32) -> None:
        super().__init__(names, rows=rows, width=width)
        steps = [(len(names) + 1, 2, 1), (width, 2, 1), (width, 1, 2), (width, 1, 4)]
        self.regressor = nn.Sequential(
            *(
                nn.Sequential(ConvNorm(inputs, width, stride=stride, dilation=rate, padding=rate), nn.ReLU(True))
                for inputs, stride, rate in steps
            ),
            PreciseConv(width, len(names)),
        )
        for parameter in self.regressor[-1].parameters():
            nn.init.zeros_(parameter)

    def forward(self, image: Tensor) -> Tensor:
        logits = super().forward(image)
        # Each network has its own loss, as when they are trained one after the other.
        layers = logits[:, :-1].detach().softmax(1)
        correction = F.interpolate(self.regressor(layers), layers.shape[2:], mode="bilinear")
        return torch.cat((logits, layers[:, :-1] + 0.02 * correction), 1)

    def named_channels(self, names: Sequence[str]) -> dict[str, list[str]]:
        return {**super().named_channels(names), "regressor.4": layer_channels(names)[:-2]}

    def _split(self, output: Tensor) -> tuple[Tensor, Tensor]:
        logits, shares = output.tensor_split([len(self.names) + 2], 1)
        return logits, shares.sum(2).relu().cumsum(1) - 0.5

    def loss(self, output: Tensor, labels: BScans) -> Tensor:
        logits, rows = self._split(output)
        target, known = targets(labels)
        return super().loss(logits, labels) + masked_mean(F.smooth_l1_loss(rows, target, reduction="none"), known)

    def decode(self, output: Tensor) -> Prediction:
        logits, rows = self._split(output)
        return Prediction(rows, fluid=logits[:, -1])
