"""ReLayNet (Roy et al. 2017): a U-Net with tall kernels that unpools to where it pooled from."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from monai_ext.networks.blocks import ConvNorm, PreciseConv


class ReLayNet(nn.Module):
    """Maps (N, inputs, H, W) to float32 (N, outputs, H, W)."""

    def __init__(self, inputs: int, outputs: int, width: int = 64) -> None:
        super().__init__()

        def block(channels: int) -> nn.Sequential:
            return nn.Sequential(ConvNorm(channels, width, (7, 3)), nn.ReLU(True))

        self.down = nn.ModuleList(block(channels) for channels in (inputs, width, width))
        self.bottom = block(width)
        self.up = nn.ModuleList(block(2 * width) for _ in range(3))
        self.output = PreciseConv(width, outputs)

    def forward(self, features: Tensor) -> Tensor:
        skips = []
        for down in self.down:
            skip = down(features)
            features, places = F.max_pool2d(skip, 2, return_indices=True)
            skips.append((skip, places))
        features = self.bottom(features)
        for up in self.up:
            skip, places = skips.pop()
            features = up(torch.cat((F.max_unpool2d(features, places, 2, output_size=skip.shape[2:]), skip), 1))
        return self.output(features)
