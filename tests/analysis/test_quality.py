"""Unreliable A-scans, the verdict, and the shape of the tables."""

import json
from dataclasses import replace

import numpy as np
import pytest

from monai_ext.analysis import MEASUREMENT_COLUMNS, SUMMARY_COLUMNS, analyse
from monai_ext.data.phantom import make_phantom
from monai_ext.errors import InputError
from monai_ext.scan import Surfaces

pytestmark = pytest.mark.filterwarnings("error")


def flat(x, y):
    return 300


def test_sigma_is_not_shrunk_by_the_number_of_ascans(slab):
    for row in analyse(*slab(flat, sigma=1.5)).measurements:
        assert row.sigma_um == pytest.approx(1.5 * np.sqrt(2) * 4, rel=1e-4)


def test_unreliable_ascans_are_left_out_and_counted(slab):
    scan, surfaces = slab(flat)
    surfaces.reliable[:, ::4] = False
    surfaces.boundaries[:, 1, ::4] += 50
    analysis = analyse(scan, surfaces)
    assert (analysis.status, analysis.reason) == ("ok", "")
    disc = analysis.measurement("retina", "etdrs_6mm")
    assert (disc.thickness_um, disc.coverage) == (300, 1)
    assert disc.reliable_fraction == pytest.approx(0.75, abs=0.01)
    assert disc.volume_mm3 == pytest.approx(0.3 * np.pi * 9, rel=1e-4)


def test_a_mostly_unreliable_sector_gets_no_figure(slab):
    scan, surfaces = slab(flat)
    surfaces.reliable[27:38, 54:70] = False
    analysis = analyse(scan, surfaces)
    central = analysis.measurement("retina", "central")
    assert central.thickness_um is None and central.coverage == 1 and 0 < central.reliable_fraction < 0.5
    assert analysis.status == "ok" and "central sector" in analysis.reason


@pytest.mark.parametrize(("flagged", "reason"), [(52, "40% of A-scans"), (129, "100% of A-scans")])
def test_too_many_unreliable_ascans_need_review(slab, flagged, reason):
    scan, surfaces = slab(flat)
    surfaces.reliable[:, :flagged] = False
    analysis = analyse(scan, surfaces)
    assert analysis.status == "review" and reason in analysis.reason
    assert (analysis.summary()["mean_thickness_um"] is None) == (flagged == 129)


def test_a_method_without_sigma_says_so(slab):
    analysis = analyse(*slab(flat, sigma=np.nan))
    assert analysis.status == "ok" and "reliability was not checked" in analysis.reason
    assert all(row.sigma_um is None and row.thickness_um == 300 for row in analysis.measurements)


def test_missing_boundaries_lower_coverage(slab):
    scan, surfaces = slab(lambda x, y: np.where(x > 1000, np.nan, 300))
    analysis = analyse(scan, surfaces)
    assert analysis.measurement("retina", "outer_nasal").coverage < 0.01
    assert analysis.measurement("retina", "whole_scan").thickness_um == 300
    surfaces.boundaries[:, 1] = np.nan
    assert analyse(scan, surfaces).status == "review"


def test_one_boundary_gives_no_rows(slab):
    scan, surfaces = slab(flat)
    analysis = analyse(scan, Surfaces.from_labels(surfaces.boundaries[:, :1], ("ILM",)))
    assert analysis.measurement_rows("a") == [] and "single boundary" in analysis.reason


def test_the_rows_fit_the_columns_and_json():
    scan, truth = make_phantom(shape=(25, 140, 64), cysts=1, drusen=1)
    analysis = analyse(scan, truth)
    rows, summary = analysis.measurement_rows("eye 1"), analysis.summary()
    assert ",".join(MEASUREMENT_COLUMNS).startswith(
        "scan,eye,layer,region,thickness_um,sigma_um,volume_mm3,coverage,reliable_fraction"
    )
    assert {tuple(row) for row in rows} == {MEASUREMENT_COLUMNS} and tuple(summary) == SUMMARY_COLUMNS
    assert json.loads(json.dumps([summary, rows], allow_nan=False)) == [summary, rows]
    assert [summary[key] for key in ("bscans", "spacing_bscan_um", "eye", "fovea_origin")] == [
        25,
        250,
        "right",
        "found",
    ]
    central = {row["layer"]: row["thickness_um"] for row in rows if row["region"] == "central"}
    assert summary["central_thickness_um"] == central["retina"]
    assert central.pop("retina") == pytest.approx(sum(central.values()), abs=0.01)


def test_boundaries_of_another_scan_are_refused(slab):
    scan, surfaces = slab(flat)
    with pytest.raises(InputError, match="do not belong"):
        analyse(replace(scan, image=scan.image[:3]), surfaces)
