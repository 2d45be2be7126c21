"""Both pages in headless Chromium."""

from dataclasses import replace

import numpy as np
import pytest

from monai_ext.analysis import analyse
from monai_ext.report import write_index
from monai_ext.scan import Scan, Surfaces


def wait_for_bscan(page, index):
    page.wait_for_selector(f"#bscan[data-drawn='{index}']", timeout=10_000)


def pixels(page, canvas):
    return page.locator(canvas).evaluate("canvas => canvas.toDataURL()")


def click_map(page, right, down):
    """Click the thickness map at shares of its square."""
    side = page.locator("#thickness-map").bounding_box()["height"] - 40
    page.click("#thickness-map", position={"x": 20 + right * side, "y": 20 + down * side})


def test_every_control_moves_through_the_bscans(page, report, segmented):
    page.goto(report(*segmented).as_uri())
    wait_for_bscan(page, 12)
    page.keyboard.press("ArrowRight")
    wait_for_bscan(page, 13)
    page.hover("#bscan")
    page.mouse.wheel(0, 100)
    wait_for_bscan(page, 14)
    page.fill("#slider", "24")
    wait_for_bscan(page, 24)
    page.locator("[data-bscan]").first.click()
    wait_for_bscan(page, 3)


@pytest.mark.parametrize(("order", "expected"), [(1, 18), (-1, 6)])
def test_a_click_on_the_map_goes_to_that_ascan(page, report, segmented, order, expected):
    scan, surfaces = segmented
    page.goto(report(replace(scan, positions=scan.positions[::order]), surfaces).as_uri())
    click_map(page, 0.75, 0.25)
    wait_for_bscan(page, expected)
    _, ascan, thickness, *_ = page.inner_text("#readout").replace(":", "").split()
    assert int(ascan) == pytest.approx(0.75 * 95, abs=1.5)
    top, *_, bottom = surfaces.boundaries[expected, :, int(ascan)]
    assert float(thickness) == pytest.approx((bottom - top) * 3.87, abs=0.6)


def test_each_switch_changes_the_picture_and_changes_it_back(page, report, segmented):
    scan, surfaces = segmented
    index = int(surfaces.fluid.sum(axis=(1, 2)).argmax())
    surfaces.reliable[index, :5] = False
    page.goto(report(replace(scan, image=np.pad(scan.image, ((0, 0), (0, 100), (0, 0)))), surfaces).as_uri())
    page.fill("#slider", str(index))
    wait_for_bscan(page, index)
    for switch in ("#show-boundaries", "#show-bands", "#show-fluid", "#show-unreliable", "#zoom"):
        before = pixels(page, "#bscan")
        page.uncheck(switch)
        assert pixels(page, "#bscan") != before, switch
        page.check(switch)
        assert pixels(page, "#bscan") == before, switch
    before = pixels(page, "#thickness-map")
    page.select_option("#layer", "RNFL")
    assert pixels(page, "#thickness-map") != before and "RNFL" in page.inner_text(".maps h2")


def test_odd_results_still_draw(page, report, segmented):
    scan, surfaces = segmented
    rows = surfaces.boundaries
    cases = {
        "no spacing": (Scan(scan.image, pattern="volume"), surfaces, 2),
        "one float B-scan": (Scan(scan.image[:1] / np.float32(255)), Surfaces.from_labels(rows[:1], surfaces.names), 0),
        "radial": (replace(scan, pattern="radial"), surfaces, 0),
        "one boundary": (scan, Surfaces.from_labels(rows[:, :1], ("</script>",)), 0),
        "own names": (scan, Surfaces.from_labels(rows[:, :2], ("<i>", "b")), 1),
        "all missing": (scan, Surfaces.from_labels(rows * np.nan, surfaces.names), 1),
        "all unreliable": (scan, replace(surfaces, reliable=np.zeros_like(surfaces.reliable)), 2),
    }
    for name, (odd_scan, odd_surfaces, maps) in cases.items():
        page.goto(report(odd_scan, odd_surfaces, name).as_uri())
        wait_for_bscan(page, len(odd_scan.image) // 2)
        assert page.locator(".map").count() == maps, name
        text = page.inner_text("body")
        assert odd_surfaces.names[0] in text and not {"nan", "None", "undefined"} & set(text.split()), name


def test_awkward_names_stay_text_and_their_links_work(page, report, segmented, tmp_path):
    names = ["<b>", "50% of #1?", "é &amp; \"x'", "javascript:alert(1)", "=1+1"]
    summary = analyse(*segmented).summary()
    for name in names:
        report(*segmented, name)
    write_index(tmp_path / "index.html", [{"scan": name, "source": "</script>", **summary} for name in names])
    for position, name in enumerate(names):
        page.goto((tmp_path / "index.html").as_uri())
        link = page.locator("#cohort a").nth(position)
        assert link.inner_text() == name
        link.click()
        wait_for_bscan(page, 12)
        assert page.inner_text("h1") == name


def test_a_large_cohort_is_paged_filtered_and_worst_first(page, tmp_path):
    rows = [{"scan": f"eye {i}", "status": "ok", "reliable_fraction": 1 - i / 10_000} for i in range(1000)]
    rows[0]["source"] = "</script><b>'s"
    rows.append({"scan": "dim", "status": "review", "reason": "dark", "reliable_fraction": "0.4"})
    rows.append({"scan": "cut", "source": "cut.vol", "status": "failed", "reason": "truncated"})
    write_index(tmp_path / "index.html", rows)
    page.goto((tmp_path / "index.html").as_uri())
    names = page.locator("#cohort a")
    assert "truncated" in page.inner_text("tbody tr") and names.all_inner_texts()[:2] == ["dim", "eye 999"]
    page.click("#next")
    assert page.inner_text("#range").endswith("400 of 1,002") and names.first.inner_text() == "eye 801"
    page.fill("#search", "<B>'s")
    assert names.all_inner_texts() == ["eye 0"]
    page.fill("#search", "")
    page.uncheck("[value=ok]")
    assert page.locator("tbody tr").count() == 2 and page.is_disabled("#next")
