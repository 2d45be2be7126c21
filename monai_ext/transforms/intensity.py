"""Fixed changes to (B-scans, rows, A-scans) images: padding, normalisation and shadow compensation."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import torch
from monai.config import KeysCollection
from monai.transforms import MapTransform, Transform
from scipy import ndimage
from torch import Tensor
from torch.nn import functional as F

from monai_ext.transforms.base import plain
from monai_ext.transforms.warp import blur


class ImageTransformd(MapTransform):
    """Dictionary form of a transform from one image to another; `options` are those of the array form."""

    array_form: type[Transform]

    def __init__(self, keys: KeysCollection = "image", *, allow_missing_keys: bool = False, **options: Any) -> None:
        super().__init__(keys, allow_missing_keys)
        self.transform = self.array_form(**options)

    def __call__(self, data: Mapping[Hashable, Any]) -> dict[Hashable, Any]:
        return {**data, **{key: self.transform(data[key]) for key in self.key_iterator(data)}}


class RemovePadding(Transform):
    """Turn white padding black, in images that span [0, 1].

    Padding runs from the top or bottom edge of an A-scan and ends on a straight line, which tells it from
    saturated retina, even retina that touches the edge.
    """

    WHITE = 0.94  # Lower than 1, for JPEG's ringing.

    def __call__(self, image: Any) -> Tensor:
        image = plain(image)
        padded = (image[:, [0, -1]] >= self.WHITE).flatten(1).any(1).nonzero()[:, 0].tolist()
        if padded:
            image = image.clone()
        height = image.shape[1]
        rows = torch.arange(height, device=image.device)[:, None]
        for index in padded:
            dark = (image[index] < self.WHITE).cpu().numpy()
            top, bottom = (torch.from_numpy(self._depth(side)).to(image.device) for side in (dark, dark[::-1]))
            image[index].masked_fill_((rows < top) | (rows >= height - bottom), 0)
        return image

    @staticmethod
    def _depth(dark: np.ndarray) -> np.ndarray:
        """Rows of padding from the first row of each A-scan."""
        if dark[0].all():
            return np.zeros(dark.shape[1], np.int64)
        run = np.where(dark.any(0), dark.argmax(0), len(dark))
        straight = ndimage.grey_opening(run, size=31, mode="nearest")
        return np.where((run == len(dark)) | (run <= straight + 2), run, straight)


class NormalizeBScans(Transform):
    """Map each B-scan's background to 0 and its brightest band to 1, however much of the frame the retina fills."""

    def __call__(self, image: Any) -> Tensor:
        image = plain(image)
        blocks = F.avg_pool2d(image[:, :, ::4], 4, ceil_mode=True)
        # Exact black is padding, not background.
        low = blocks[:, ::2].flatten(1)
        low = low.masked_fill(low == 0, torch.nan).nanquantile(0.25, dim=1).nan_to_num(0).view(-1, 1, 1)
        high = blocks.amax(1).quantile(0.7, dim=1).view(-1, 1, 1)
        return (image - low).div_((high - low).clamp(min=0.03)).clamp_(-0.5, 2.0)


class StandardizeBScans(Transform):
    """Z-score each B-scan. MONAI's `NormalizeIntensity` would make the host wait for a card at every one."""

    def __call__(self, image: Any) -> Tensor:
        image = plain(image)
        std, mean = torch.std_mean(image, (1, 2), correction=0, keepdim=True)
        return (image - mean).div_(std.clamp(min=1e-6))


class CompensateShadows(Transform):
    """Lift vessel shadows by dividing each pixel's power by the power left beneath it (Girard et al. 2011).

    Args:
        lateral: micrometres between A-scans.
        negligible: share of an A-scan's power below which the divisor is held, so noise is not amplified.
    """

    def __init__(self, *, lateral: float = 11.3, negligible: float = 0.03) -> None:
        self.lateral, self.negligible = lateral, negligible

    def __call__(self, image: Any) -> Tensor:
        power = plain(image).square().square_()
        remaining = blur(power.flip(1).cumsum(1).flip(1), 15 / self.lateral, 2)
        floor = self.negligible * remaining[:, :1].median(2, keepdim=True).values
        return (power / remaining.maximum(floor).clamp_(min=1e-8)).sqrt_().sqrt_().clamp_(max=1)


class RemovePaddingd(ImageTransformd):
    """Dictionary form of `RemovePadding`."""

    array_form = RemovePadding


class NormalizeBScansd(ImageTransformd):
    """Dictionary form of `NormalizeBScans`."""

    array_form = NormalizeBScans


class StandardizeBScansd(ImageTransformd):
    """Dictionary form of `StandardizeBScans`."""

    array_form = StandardizeBScans


class CompensateShadowsd(ImageTransformd):
    """Dictionary form of `CompensateShadows`."""

    array_form = CompensateShadows
