"""ResUNet++ (Jha et al. 2019) as Islam et al. 2024 use it, with decoders for maps and for regression."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from monai_ext.errors import InputError
from monai_ext.networks.blocks import ConvNorm, PreciseConv, strided_stem, unfold_rows, upsample_to


@dataclass(frozen=True)
class Size:
    """Channels per level: the encoder's top down, the decoder's bottom up.

    Attributes:
        head: the levels that each output has to itself, above the shared `decoder`.
        stride: (rows, A-scans) per cell of the first level.
        light: add skip connections rather than concatenate them, and gate them with 1 x 1 convolutions.
    """

    encoder: tuple[int, ...]
    bridge: int
    decoder: tuple[int, ...]
    head: tuple[int, ...]
    stride: tuple[int, int]
    light: bool


SIZES = {
    "narrow": Size((16, 24, 32, 48, 48), 48, (48, 32, 24, 16), (), (2, 4), light=True),
    "paper": Size((16, 32, 64, 128, 256, 256, 512), 1024, (512, 256, 256, 128), (128, 64), (1, 1), light=False),
}


def size_named(name: str) -> Size:
    if name not in SIZES:
        raise InputError(f"unknown network size {name!r}: choose from {', '.join(SIZES)}")
    return SIZES[name]


class ResidualUnit(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.body = nn.Sequential(ConvNorm(inputs, outputs, stride=stride), nn.ReLU(True), ConvNorm(outputs, outputs))
        self.shortcut = (
            nn.Identity() if (inputs, stride) == (outputs, 1) else ConvNorm(inputs, outputs, 1, stride=stride)
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.body(features).add_(self.shortcut(features)).relu_()


class SqueezeExcite(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = max(4, width // 8)
        self.gate = nn.Sequential(nn.Linear(width, hidden), nn.ReLU(), nn.Linear(hidden, width), nn.Sigmoid())

    def forward(self, features: Tensor) -> Tensor:
        return features * self.gate(features.mean((2, 3)))[:, :, None, None]


class AtrousPyramid(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(ConvNorm(inputs, outputs, dilation=rate, padding=rate) for rate in (1, 6, 12, 18))
        self.mix = ConvNorm(outputs, outputs, 1)
        # A tap that reaches past a training crop is never trained, so it must start at zero to stay harmless.
        with torch.no_grad():
            for branch in self.branches[1:]:
                branch.get_parameter("0.weight").mul_(torch.tensor([[0, 0, 0], [0, 1, 0], [0, 0, 0]]))

    def forward(self, features: Tensor) -> Tensor:
        return self.mix(sum(branch(features).relu_() for branch in self.branches)).relu_()


class AttentionUp(nn.Module):
    """Gates coarse features by the skip connection, doubles their resolution, and merges the two."""

    def __init__(self, inputs: int, skip: int, outputs: int, light: bool) -> None:
        super().__init__()
        kernel = 1 if light else 3
        self.light = light
        self.from_skip = ConvNorm(skip, inputs, kernel, stride=2)
        self.from_coarse = nn.Identity() if light else ConvNorm(inputs, inputs)
        self.gate = nn.Sequential(nn.ReLU(), nn.Conv2d(inputs, inputs, 1), nn.Sigmoid())
        self.reduce = ConvNorm(inputs, skip, 1) if light else nn.Identity()
        self.merge = ResidualUnit(skip if light else inputs + skip, outputs)

    def forward(self, features: Tensor, skip: Tensor) -> Tensor:
        gated = features * self.gate(self.from_skip(skip) + self.from_coarse(features))
        features = upsample_to(self.reduce(gated), skip)
        return self.merge(features + skip if self.light else torch.cat((features, skip), 1))


class Encoder(nn.Module):
    """Maps (N, 1, H, W) images to the features of every level, top down; the last has passed the bridge."""

    def __init__(self, size: Size) -> None:
        super().__init__()
        first, self.width = size.encoder[0], size.bridge
        self.stem = nn.Sequential(
            strided_stem(1, first, size.stride), nn.ReLU(True), ConvNorm(first, first), nn.ReLU(True)
        )
        self.down = nn.ModuleList(
            nn.Sequential(ResidualUnit(fine, coarse, 2), SqueezeExcite(coarse))
            for fine, coarse in pairwise(size.encoder)
        )
        self.bridge = AtrousPyramid(size.encoder[-1], size.bridge)

    def forward(self, image: Tensor) -> list[Tensor]:
        levels = [self.stem(image)]
        for down in self.down:
            levels.append(down(levels[-1]))
        return [*levels[:-1], self.bridge(levels[-1])]


class UpPath(nn.Module):
    """A run of `AttentionUp` levels; `skips` are the channels of the encoder levels it meets, bottom up."""

    def __init__(self, widths: tuple[int, ...], skips: tuple[int, ...], light: bool) -> None:
        super().__init__()
        steps = zip(pairwise(widths), skips, strict=False)
        self.levels = nn.ModuleList(AttentionUp(inputs, skip, outputs, light) for (inputs, outputs), skip in steps)

    def forward(self, features: Tensor, skips: list[Tensor], masks: Tensor | None = None) -> Tensor:
        """`masks`, (N, levels, channels or more), multiply the channels that enter each level."""
        for index, (level, skip) in enumerate(zip(self.levels, skips, strict=False)):
            if masks is not None:
                features = features * masks[:, index, : features.shape[1], None, None].to(features.dtype)
            features = level(features, skip)
        return features


class MapDecoder(nn.Module):
    """Maps the encoder's levels to float32 (N, maps, H, W / stride) maps, with every row of the image."""

    def __init__(self, size: Size, maps: int) -> None:
        super().__init__()
        skips = size.encoder[-2::-1]
        self.shared = UpPath((size.bridge, *size.decoder), skips, size.light)
        widths = (size.decoder[-1], *size.head)
        heads = maps if size.head else 1
        self.heads = nn.ModuleList(UpPath(widths, skips[len(size.decoder) :], size.light) for _ in range(heads))
        self.outputs = nn.ModuleList(PreciseConv(widths[-1], maps // heads * size.stride[0], 3) for _ in range(heads))
        self.rows = size.stride[0]

    def forward(self, levels: list[Tensor], masks: Tensor | None = None) -> Tensor:
        skips = levels[-2::-1]
        features = self.shared(levels[-1], skips, masks)
        skips = skips[len(self.shared.levels) :]
        maps = [output(head(features, skips)) for head, output in zip(self.heads, self.outputs, strict=True)]
        return unfold_rows(torch.cat(maps, 1), self.rows)


class ColumnDecoder(nn.Module):
    """A decoder that does not expand the vertical axis: float32 (N, rows + extras, 1, W / stride).

    A funnel collapses each level to one row: every channel reports how strongly it fires and at what mean row,
    which, unlike a dense layer over the column, takes any height. One-row convolutions then regress `rows`
    positions in pixels, and `extras` more values for each A-scan.
    """

    UNIT = 32.0  # Rows per unit of activation.

    def __init__(self, size: Size, rows: int, extras: int) -> None:
        super().__init__()
        widths = (size.bridge, *size.encoder[-2::-1])
        width = size.decoder[0] * (2 if size.light else 1)
        self.funnels = nn.ModuleList(nn.Conv2d(channels, channels, 1) for channels in widths)
        self.levels = nn.ModuleList(
            nn.Sequential(
                ConvNorm(2 * channels + width * bool(index), width, (1, 3)), nn.ReLU(), ConvNorm(width, width, (1, 3))
            )
            for index, channels in enumerate(widths)
        )
        self.output = nn.Conv2d(width, rows + extras, 1)
        self.rows, self.stride = rows, size.stride[0]

    def forward(self, levels: list[Tensor]) -> Tensor:
        funnelled = []
        for depth, (funnel, level) in enumerate(zip(self.funnels, levels[::-1], strict=True)):
            weights = funnel(level).float().softmax(2)
            step = self.stride * 2 ** (len(levels) - 1 - depth)
            y = step * torch.arange(level.shape[2], device=level.device)[:, None]
            funnelled.append(((weights * y).sum(2, keepdim=True), (weights * level).sum(2, keepdim=True)))
        # Rows count from the deepest level's mean, so that the regression need not learn every offset.
        origin = funnelled[0][0].mean(1, keepdim=True)
        features = None
        with torch.autocast(origin.device.type, enabled=False):
            for block, (rows, strengths) in zip(self.levels, funnelled, strict=True):
                origin = F.interpolate(origin, rows.shape[2:], mode="bilinear")
                parts = [(rows - origin) / self.UNIT, strengths]
                if features is None:
                    features = block(torch.cat(parts, 1))
                else:
                    features = F.interpolate(features, rows.shape[2:], mode="bilinear")
                    features = features + block(torch.cat([*parts, features], 1))
            output = self.output(features)
        return torch.cat((origin + self.UNIT * output[:, : self.rows], output[:, self.rows :]), 1)
