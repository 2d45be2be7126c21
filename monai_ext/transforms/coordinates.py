"""Coordinate channels, which tell a convolutional network where each pixel is."""

import torch
from monai.transforms import Transform
from torch import Tensor

from monai_ext.transforms.intensity import ImageTransformd


class AddCoordinates(Transform):
    """Append a row channel in [0, 1] and a column channel in [-0.5, 0.5] to (..., channels, rows, A-scans).

    Args:
        rows: the height that spans [0, 1], counted up from the bottom, so that a taller flattened crop keeps
            BM at the same coordinate; None is the image's height.
    """

    def __init__(self, *, rows: int | None = None) -> None:
        self.rows = rows

    def __call__(self, image: Tensor) -> Tensor:
        image = torch.as_tensor(image)
        height, width = image.shape[-2:]
        y = 1 + (torch.arange(height, device=image.device) - height) / (self.rows or height)
        x = torch.arange(width, device=image.device) / width - 0.5
        blank = torch.zeros_like(image[..., :1, :, :])
        return torch.cat((image, blank + y[:, None], blank + x), -3)


class AddCoordinatesd(ImageTransformd):
    """Dictionary form of `AddCoordinates`."""

    array_form = AddCoordinates
