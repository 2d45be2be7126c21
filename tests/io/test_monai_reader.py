"""The readers inside MONAI's LoadImage."""

import numpy as np
from monai.transforms import LoadImage
from numpy.testing import assert_allclose, assert_array_equal

from monai_ext.io.monai_reader import OCTReader
from tests.io.writers import banded, write_scan


def test_load_image(tmp_path):
    load = LoadImage(OCTReader(), ensure_channel_first=True)
    image = load(write_scan(tmp_path, "vol", banded()))
    assert_array_equal(image[0], banded())
    assert_allclose(image.pixdim, (0.123, 0.00387, 0.0113))
    assert (image.meta["eye"], image.meta["pattern"]) == ("right", "volume")
    stack = load(write_scan(tmp_path, "png", banded()))
    assert_array_equal(stack[0], banded())
    assert np.isnan(stack.meta["spacing_um"]).all()
