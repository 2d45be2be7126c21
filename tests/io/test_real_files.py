"""Real exports, from the folder that OCT_DATA names."""

import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from monai_ext.io import find_inputs, read_labels, read_scan, read_scans
from monai_ext.scan import Scan

pytestmark = pytest.mark.skipif(not os.environ.get("OCT_DATA"), reason="OCT_DATA is not set")
DATA = Path(os.environ.get("OCT_DATA", ""))


def step_at_ilm(scan, labels):
    """How much brighter the image is just below the ILM than just above it."""
    bscan, column = np.nonzero((labels.boundaries[:, 0] > 5) & (labels.boundaries[:, 0] < 480))
    row = labels.boundaries[bscan, 0, column].round().astype(int)
    return scan.image[bscan, row + 3, column].mean() - scan.image[bscan, row - 3, column].mean()


def test_every_picture_and_export_is_read():
    inputs = find_inputs([DATA / "formats", DATA / "kermany", DATA / "bioptigen_pairs"])
    assert len(inputs) >= 20
    assert [scan for item in inputs for scan in read_scans(item) if not isinstance(scan, Scan)] == []
    assert read_scan(DATA / "bonn_drusen" / "bscans").image.shape == (49, 496, 512)


def test_spectralis_circle():
    path = DATA / "formats" / "spectralis_circle.vol"
    scan, (labels,) = read_scan(path), read_labels(path)
    assert (scan.pattern, scan.eye, scan.image.shape) == ("circle", "right", (1, 496, 768))
    assert (scan.spacing.axial, scan.spacing.lateral) == pytest.approx((3.8717, 17.891), rel=1e-4)
    assert labels.names == ("ILM", "RNFL-GCL", "BM")
    assert step_at_ilm(scan, labels) > 30


def test_duke_labels_lie_on_their_scan():
    path = DATA / "duke_dme" / "Subject_01.mat"
    scan, graders = read_scan(path), read_labels(path)
    assert (scan.pattern, scan.spacing.bscan, len(graders)) == ("series", None, 2)
    assert all(step_at_ilm(scan, labels) > 30 for labels in graders)
    assert graders[0].fluid.shape == scan.image.shape


def test_jhu_boundaries_pass_through_their_control_points():
    path = DATA / "formats" / "jhu_labels_only.mat"
    (labels,), cells = read_labels(path), loadmat(path)["control_pts"]
    assert labels.boundaries.shape == (49, 9, 1024)
    assert (np.diff(labels.boundaries, axis=1) >= 0).all()
    for boundary, slot in ((0, 0), (2, 3), (8, 9)):
        x, y = cells[10, slot].T - 1
        assert np.interp(x, np.arange(1024), labels.boundaries[10, boundary]) == pytest.approx(y, abs=0.05)


def test_a_real_localizer_is_refused_and_its_steep_bscan_is_not(tmp_path):
    path = DATA / "formats" / "spectralis_circle.vol"
    Image.fromarray(np.fromfile(path, np.uint8, 768**2, offset=2048).reshape(768, 768)).save(tmp_path / "ir.png")
    Image.fromarray(read_scan(path).image[0]).resize((512, 512)).save(tmp_path / "bscan.png")
    assert "localizer" in next(read_scans(tmp_path / "ir.png")).reason
    assert read_scan(tmp_path / "bscan.png").pattern == "line"
