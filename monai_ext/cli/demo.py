"""`octlayers demo`."""

import argparse
from pathlib import Path
from typing import Any


def register(commands: Any) -> None:
    parser = commands.add_parser("demo", help="segment a generated scan; needs no data and no download")
    parser.add_argument("-o", "--output", default=Path("demo"), type=Path, metavar="OUT", help="default: %(default)s")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    import numpy as np

    from monai_ext import io
    from monai_ext.api import segment_cohort
    from monai_ext.data.phantom import make_phantom
    from monai_ext.metrics import compare, summarise

    scan, truth = make_phantom(drusen=5, cysts=3)
    source = args.output / "input" / "phantom.npy"
    with io.atomic_write(source) as temporary:
        np.save(temporary, scan.image)
    if segment_cohort(io.find_inputs([source]), args.output, spacing=scan.spacing, eye=scan.eye):
        return 1
    result = io.load_surfaces(args.output / "phantom" / "surfaces.npz")
    error = summarise([compare(result, truth, axial=scan.spacing.axial)])[-1]["mad_um"]
    print(f"Mean boundary error on this synthetic scan: {error:.1f} um")
    return 0
