"""`pixelwise` (Islam et al. 2024, B.1): classify each pixel as one of the boundaries or as background."""

from collections.abc import Sequence

import torch
from torch import Tensor

from monai_ext.methods.base import Method, Prediction, channels, masked_mean, row_index, targets
from monai_ext.networks.resunet_pp import Encoder, MapDecoder, size_named
from monai_ext.transforms.base import BScans


class Pixelwise(Method):
    """Cross entropy on (N, K + 1, rows, w) logits, background last; `size` is `narrow` or `paper`."""

    def __init__(self, names: Sequence[str], *, size: str = "narrow") -> None:
        super().__init__(names)
        self.encoder = Encoder(size_named(size))
        self.decoder = MapDecoder(size_named(size), len(names) + 1)

    def forward(self, image: Tensor) -> Tensor:
        return self.decoder(self.encoder(image))

    def named_channels(self, names: Sequence[str]) -> dict[str, list[str]]:
        return {"decoder.outputs.0": channels(["class"], [*names, ""], self.decoder.rows)}

    def loss(self, output: Tensor, labels: BScans) -> Tensor:
        rows, known = targets(labels, output.shape[3])
        lines = (row_index(output) == rows.round()[:, :, None]) & known[:, :, None]
        log_p = output.log_softmax(1)
        # Off the labelled lines, a pixel is background or a boundary that has no label in this A-scan.
        allowed = torch.cat((~known, torch.ones_like(known[:, :1])), 1)[:, :, None]
        elsewhere = (log_p.exp() * allowed).sum(1).clamp(min=1e-20).log()
        likelihood = torch.where(lines.any(1), (log_p[:, :-1] * lines).sum(1), elsewhere)
        return -masked_mean(likelihood.sum(1), known.any(1)) / len(self.names)

    def decode(self, output: Tensor) -> Prediction:
        return Prediction(output.log_softmax(1)[:, :-1].argmax(2).float())
