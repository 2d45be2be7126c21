"""The residual U-Net of He et al. 2021, section 2.6."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from monai_ext.networks.blocks import ConvNorm, PreciseConv


class PReLU(nn.PReLU):
    def forward(self, features: Tensor) -> Tensor:
        if not self.training:
            return super().forward(features)
        # The same function; the built-in one's gradient takes a third of a training step on a CPU.
        positive = features.relu()
        return torch.addcmul(positive, self.weight.to(features.dtype), features - positive)


class ResBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.entry = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.body = nn.Sequential(ConvNorm(outputs, outputs), PReLU(), ConvNorm(outputs, outputs))
        self.activation = PReLU()

    def forward(self, features: Tensor) -> Tensor:
        features = self.entry(features)
        return self.activation(self.body(features).add_(features))


class ResidualUNet(nn.Module):
    """Maps (N, inputs, H, W) to the float32 outputs of its heads, (N, sum(heads), H, W)."""

    def __init__(self, inputs: int, heads: tuple[int, ...], width: int = 64) -> None:
        super().__init__()
        self.down = nn.ModuleList(ResBlock(channels, width) for channels in (inputs, width, width, width))
        self.up = nn.ModuleList(ResBlock(2 * width, width) for _ in range(3))
        self.heads = nn.ModuleList(
            nn.Sequential(ResBlock(width, width // 2), PreciseConv(width // 2, maps)) for maps in heads
        )

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.down[0](image)]
        for down in self.down[1:]:
            skips.append(down(F.max_pool2d(skips[-1], 2)))
        features = skips.pop()
        for up in self.up:
            skip = skips.pop()
            features = up(torch.cat((F.interpolate(features, skip.shape[2:], mode="bilinear"), skip), 1))
        return torch.cat([head(features) for head in self.heads], 1)
