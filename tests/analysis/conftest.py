import numpy as np
import pytest

from monai_ext.scan import Scan, Spacing, Surfaces


@pytest.fixture
def slab():
    """Build a retina whose thickness in um is `thickness(x, y)` on the fundus, by default 6.4 mm square."""

    def build(thickness, *, ends=None, count=65, width=129, eye="right", sigma=1.0, axial=4.0):
        if ends is None:
            ends = np.stack(np.meshgrid([-3200.0, 3200.0], np.linspace(3200, -3200, count)), axis=-1)
        points = ends[:, :1] + (ends[:, 1:] - ends[:, :1]) * np.linspace(0, 1, width)[:, None]
        x, y = points[..., 0], points[..., 1]
        top = np.full_like(x, 20)
        rows = np.stack([top, top + thickness(x, y) / axial], axis=1).astype(np.float32)
        image = np.zeros((len(ends), 200, width), np.uint8)
        spacing = Spacing(axial, 6400 / (width - 1), 6400 / (count - 1), "read")
        scan = Scan(image, spacing, eye=eye, pattern="volume", positions=ends)
        return scan, Surfaces(rows, ("ILM", "BM"), np.full_like(rows, sigma), np.ones(x.shape, bool))

    return build
