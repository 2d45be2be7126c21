"""`octlayers experiments`."""

import argparse
import importlib.util
import math
from pathlib import Path
from typing import Any

QUICK = ("accuracy", "slopes", "noise", "robustness", "clinic")
WITH_TRAINING = ("heads", "ablation")


def register(commands: Any) -> None:
    parser = commands.add_parser("experiments", help="rerun the papers' experiments on the trained bundles")
    parser.add_argument("data", type=Path, help="holds duke_dme/, and optionally bonn_drusen/ and bioptigen_pairs/")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="OUT", help="for tables, plots and MLflow")
    parser.add_argument(
        "--only",
        nargs="+",
        choices=(*QUICK, *WITH_TRAINING),
        default=QUICK,
        help=f"default: all but {' and '.join(WITH_TRAINING)}, which train",
    )
    parser.add_argument(
        "--bundles", nargs="+", metavar="NAME|DIR", help="the first is under test (default: all shipped)"
    )
    parser.add_argument("--manifest", default="duke_dme", help="the split of duke_dme/ (default: the published one)")
    parser.add_argument("--no-mlflow", action="store_true", help="do not log to OUT/mlflow.db")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from monai_ext.engines import Tracker
    from monai_ext.experiments.study import Study
    from monai_ext.io import write_table

    bundles = args.bundles or _shipped_bundles()
    study = Study(args.data, args.output, bundles, args.manifest)
    params = {"bundles": bundles, "manifest_sha256": study.manifest.sha256}
    with Tracker("experiments", args.output, params=params, enabled=not args.no_mlflow) as tracker:
        for experiment in args.only:
            for name, rows in importlib.import_module(f"monai_ext.experiments.{experiment}").run(study).items():
                path = args.output / f"{name}.csv"
                write_table(path, list(dict.fromkeys(key for row in rows for key in row)), rows)
                tracker.log({key: value for row in rows for key, value in _metrics(name, row).items()})
                for file in args.output.glob(f"{name}.*"):
                    tracker.save(file)
                print(f"Wrote {path}")
    return 0


def _shipped_bundles() -> list[str]:
    """Those that can run here, the default first."""
    from monai_ext.api import DEFAULT_BUNDLE
    from monai_ext.zoo.build import bundle_names

    names = sorted(bundle_names(), key=lambda name: name != DEFAULT_BUNDLE)
    if importlib.util.find_spec("maxflow") is None:
        print('Leaving out forest_graph, which needs pip install ".[graph]"')
        names.remove("forest_graph")
    return names


def _metrics(table: str, row: dict[str, Any]) -> dict[str, float]:
    """A row's figures, named by the table and the row's text cells."""
    prefix = "/".join([table, *(Path(value).name for value in row.values() if isinstance(value, str))])
    return {
        f"{prefix}/{key}": value
        for key, value in row.items()
        if isinstance(value, int | float) and math.isfinite(value)
    }
