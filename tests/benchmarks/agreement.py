"""What int8 and cropping change on real scans. It needs OCT_DATA."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from monai_ext import io
from monai_ext.analysis import analyse
from monai_ext.api import load_segmenter
from monai_ext.data.labelled import read_entry
from monai_ext.data.manifest import Manifest
from monai_ext.inference import cores
from monai_ext.inference.band import find_band
from monai_ext.metrics import compare, summarise
from monai_ext.scan import Spacing, Surfaces
from tests.benchmarks.timing import row, table

CLINIC = ("kermany_classes", "kermany_lesions", "octid")
REPEATS = 5  # Makes a Duke eye's 11 B-scans a volume.


def agreement(bench):
    if bench.data:
        duke(bench.data)
        cropping(bench.data)


def central_thickness(scan, surfaces, fovea):
    arrays = {name: value.repeat(REPEATS, 0) for name, value in vars(surfaces).items() if isinstance(value, np.ndarray)}
    volume = replace(scan, image=scan.image.repeat(REPEATS, 0), spacing=Spacing(3.87, 11.3, 123), pattern="volume")
    analysis = analyse(volume, Surfaces(**{**vars(surfaces), **arrays}), fovea=fovea)
    return analysis.measurement("retina", "central").thickness_um or np.nan


def duke(data):
    manifest = Manifest("duke_dme", data / "duke_dme")
    eyes = [read_entry(entry) for entry in manifest.entries("test")]
    figures = {}
    for name, precision in (("Fast model", "auto"), ("PyTorch in float32", "float32")):
        segmenter = load_segmenter(device="cpu", precision=precision)
        comparisons, thickness, fluid = [], [], []
        for scan, graders in eyes:
            surfaces = segmenter(scan)
            comparisons.append(compare(surfaces, graders[0], axial=3.87, columns=manifest.columns))
            thickness.append(central_thickness(scan, surfaces, fovea=(27, 384)))
            fluid.append(surfaces.fluid.sum())
        mean = summarise(comparisons)[-1]
        figures[name] = [mean["fluid_dice"], sum(fluid) / 1000, mean["mad_um"], *thickness]
    figures["Difference"] = np.subtract(*figures.values())
    central = [f"CST {number}, um" for number in range(1, len(eyes) + 1)]
    table("Duke test eyes", "Fluid Dice", "Fluid, 1000 px", "MAD, um", *central)
    for name, values in figures.items():
        row(name, *(f"{value:.3f}" for value in values))


def cropping(data):
    cropped, whole = load_segmenter(device="cpu"), load_segmenter(device="cpu")
    whole.backend = replace(whole.backend, crops=False)

    def check(file):
        scan = io.scan_from_array(io.read_scan(file).image)
        scan = replace(scan, spacing=Spacing(3.87))  # No guessed scale, so that the band is in the scan's rows.
        band = find_band(cropped.backend.normalised(scan)[0][0])
        ours, uncropped = cropped(scan), whole(scan)
        beyond = [
            (result.boundaries < band.start) | (result.boundaries > band.stop - 1) for result in (uncropped, ours)
        ]
        outside = bool((uncropped.boundary_reliable & beyond[0] & ~beyond[1]).any())
        if outside:
            print(f"note: look at {file.name}: uncropped, it has a reliable boundary outside the band")
        flipped = replace(scan, image=scan.image[:, ::-1])
        passes = analyse(flipped, cropped(flipped)).status == "ok"
        return Counter(
            scans=1,
            kept=(band.stop - band.start) / scan.image.shape[1],
            outside=outside,
            passes=passes,
            by_cropping=passes and analyse(flipped, whole(flipped)).status != "ok",
        )

    totals = {}
    for name in CLINIC:
        files = [file for file in sorted((data / name).rglob("*.*g")) if "masks" not in file.parts]
        with ThreadPoolExecutor(cores()) as pool:
            totals[name] = sum(pool.map(check, files), Counter())
    table("Cropping", "Scans", "Rows kept, %", "Boundary outside the band", "`ok` upside down", "Only when cropped")
    for name, total in totals.items():
        kept = 100 * total["kept"] / total["scans"]
        row(f"`{name}`", total["scans"], kept, total["outside"], total["passes"], total["by_cropping"])
