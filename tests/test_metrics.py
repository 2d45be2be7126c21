from dataclasses import replace

import numpy as np
import pytest

from monai_ext.data.labelled import read_entry
from monai_ext.data.manifest import Manifest
from monai_ext.metrics import compare, summarise
from monai_ext.scan import Surfaces


def test_scores_against_analytic_answers():
    fluid = np.zeros((2, 1, 4, 10), bool)
    fluid[0, 0, 0, :4] = fluid[1, 0, 0, 2:8] = True
    labels = np.array([[[10.0] * 10, [12.0] * 10]])
    labels[0, 1, 5:] = np.nan
    result = Surfaces.from_labels(np.array([[[11.0] * 9 + [30], [9.0] * 5 + [40] * 5]]), ("a", "b"), fluid[1])
    result = replace(result, sigma=np.ones((1, 2, 10)), reliable=np.arange(10)[None] < 8)
    a, b, mean = summarise([compare(result, Surfaces.from_labels(labels, ("a", "b"), fluid[0]), axial=2.0)])
    assert (a["mad_px"], b["mad_px"], b["bias_px"], mean["mad_um"]) == pytest.approx((2.9, 3, -3, 5.9))
    assert a["rmse_px"] == pytest.approx(40.9**0.5)
    assert (a["coverage"], b["coverage"], mean["fluid_dice"]) == pytest.approx((0.9, 0, 0.4))
    assert (mean["crossing_fraction"], mean["flagged_fraction"], mean["gross_flagged_fraction"]) == (0.5, 0.2, 1)


def test_unknown_spacing_leaves_micrometres_empty():
    labels = Surfaces.from_labels(np.ones((1, 1, 4)), ("a",))
    mean = summarise([compare(labels, labels)])[-1]
    assert mean["mad_px"] == 0
    assert np.isnan(mean["mad_um"])


def test_the_second_grader_scores_as_the_protocol_says(oct_data):
    manifest = Manifest("duke_dme", oct_data / "duke_dme")
    scans = [read_entry(entry) for entry in manifest.entries("test")]
    comparisons = [compare(two, one, axial=scan.spacing.axial, columns=manifest.columns) for scan, (one, two) in scans]
    assert summarise(comparisons)[-1]["mad_um"] == pytest.approx(7.50, abs=0.01)
