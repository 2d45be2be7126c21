"""Reference boundaries come out 0-based, by their standard names, in the order of their scan."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from monai_ext.anatomy import BOUNDARIES, DUKE_BOUNDARIES
from monai_ext.errors import InputError
from monai_ext.io import read_labels
from tests.io import writers
from tests.io.writers import banded, raster

IMAGE = banded()


def slopes(count):
    bscan, boundary, column = np.ogrid[:5, :count, :48]
    return 2 + bscan + 5 * boundary + column / 8


def test_duke_dme_has_two_graders_with_fluid(tmp_path):
    rows, fluid = slopes(8), np.zeros(IMAGE.shape)
    rows[0], fluid[0], fluid[1, 20, 5] = np.nan, np.nan, 3
    first, second = read_labels(writers.write_duke_dme(tmp_path / "a.mat", IMAGE, rows, fluid))
    assert first.names == DUKE_BOUNDARIES
    assert_array_equal(first.boundaries, rows)
    assert_array_equal(second.boundaries, rows + 1)
    assert np.argwhere(first.fluid).tolist() == [[1, 20, 5]]
    assert np.argwhere(second.fluid).tolist() == [[1, 43, 5]]


def test_duke_amd(tmp_path):
    path = writers.write_duke_amd(tmp_path / "a.mat", IMAGE, slopes(3))
    (labels,) = read_labels(path)
    assert (labels.names, labels.fluid) == (("ILM", "OS-RPE", "BM"), None)
    assert_array_equal(labels.boundaries, slopes(3))
    with pytest.raises(InputError, match="48 A-scans wide and the scan is 50"):
        read_labels(path, ascans=50)


@pytest.mark.parametrize("knots", [None, [0, 30, 47, 12]])
def test_jhu_labels_follow_their_vol(tmp_path, knots):
    for folder in ("vol", "delineation"):
        (tmp_path / folder).mkdir()
    path = writers.write_jhu_labels(tmp_path / "delineation" / "a.mat", slopes(9), knots=knots)
    (labels,) = read_labels(path)
    assert labels.names == BOUNDARIES
    assert_allclose(labels.boundaries, slopes(9), atol=1e-4)
    writers.write_vol(tmp_path / "vol" / "a.vol", IMAGE, positions=raster(IMAGE)[::-1])
    assert_allclose(read_labels(path)[0].boundaries, slopes(9)[::-1], atol=1e-4)


def test_jhu_spline_is_natural_held_at_the_ends_and_ordered(tmp_path):
    rows = np.full((1, 9, 48), 10.0)
    rows[0, 0, 20] = 18
    (labels,) = read_labels(writers.write_jhu_labels(tmp_path / "a.mat", rows, knots=[10, 20, 30]), ascans=48)
    # A natural spline through 0, 1, 0 is 11/16 halfway between the knots.
    assert_allclose(labels.boundaries[0, 0, [0, 15, 20, 47]], [10, 15.5, 18, 10], atol=1e-4)
    assert_array_equal(labels.boundaries[0, 8], labels.boundaries[0, 0])


def test_heidelberg_layers_get_standard_names_and_scan_order(tmp_path):
    rows, ends = slopes(3), raster(IMAGE)[::-1]
    stored = rows[::-1].copy()
    stored[0, 0, 0], rows[4, 0, 0] = 3e38, np.nan
    ilm, ipl, bm = stored.transpose(1, 0, 2)
    series = {"image": IMAGE, "positions": ends, "layers": {"ILM": ilm, "BM": bm, "IPL": ipl}}
    for path in (
        writers.write_vol(tmp_path / "a.vol", IMAGE, positions=ends, layers={0: ilm, 1: bm, 4: ipl}),
        writers.write_heyex_xml(tmp_path / "a.xml", [series]),
    ):
        (labels,) = read_labels(path)
        assert labels.names == ("ILM", "IPL-INL", "BM")
        assert_array_equal(labels.boundaries, rows)


@pytest.mark.parametrize("kind", ["vol", "npy"])
def test_a_scan_without_labels_says_so(tmp_path, kind):
    with pytest.raises(InputError, match=f"scan_{kind}.{kind}: .*holds no"):
        read_labels(writers.write_scan(tmp_path, kind, IMAGE))
