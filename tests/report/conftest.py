import shutil
from dataclasses import replace

import numpy as np
import pytest

from monai_ext.analysis import analyse
from monai_ext.data.phantom import make_phantom
from monai_ext.report import write_report


@pytest.fixture
def segmented():
    """A phantom as a method would return it, with a sigma, and B-scan 3 partly unreliable."""
    scan, truth = make_phantom(shape=(25, 160, 96), cysts=1, drusen=2)
    truth.reliable[3, 10:40] = False
    return scan, replace(truth, sigma=np.full_like(truth.boundaries, 1.5))


@pytest.fixture
def report(tmp_path):
    def write(scan, surfaces, name="eye"):
        path = tmp_path / name / "report.html"
        write_report(path, name, scan, surfaces, analyse(scan, surfaces), bundle="my_bundle", bundle_version="1.2.3")
        return path

    return write


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("needs Chromium on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A tab that fails its test on a script error or on any use of the network."""
    tab = browser.new_page(viewport={"width": 1300, "height": 1100}, offline=True)
    faults = []
    tab.on("pageerror", faults.append)
    tab.on("request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url))
    yield tab
    tab.close()
    assert faults == []
