"""`octlayers zoo`."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

_SOURCE = "a zoo: a folder, an http(s) address, or hf://OWNER/REPOSITORY[@REVISION]"


def register(commands: Any) -> None:
    zoo = commands.add_parser("zoo", help="list, pack, install, export and accelerate bundles")
    actions = zoo.add_subparsers(required=True, metavar="ACTION")

    parser = actions.add_parser("list", help="show the bundles on this machine, or those in a zoo")
    parser.add_argument("source", nargs="?", metavar="SOURCE", help=_SOURCE)
    parser.set_defaults(run=run_list)

    parser = actions.add_parser("pack", help="add a training run or a bundle to a zoo folder, with a model card")
    parser.add_argument("bundle", metavar="RUN|NAME", help="a training run's folder, or a bundle")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="ZOO", help="the zoo's folder")
    parser.add_argument("--name", help="default: the method's name and the run folder's")
    parser.add_argument("--version", metavar="X.Y.Z", help="default: the bundle's, or the next free one")
    parser.set_defaults(run=run_pack)

    parser = actions.add_parser("install", help="install a bundle from a zoo, so that --bundle NAME finds it")
    parser.add_argument("name", metavar="NAME")
    parser.add_argument("source", metavar="SOURCE", help=_SOURCE)
    parser.add_argument("--version", metavar="X.Y.Z", help="default: the newest")
    parser.add_argument("--as", dest="rename", metavar="NAME", help="install it under another name")
    parser.add_argument("--dir", type=Path, metavar="DIR", help="install into this folder instead of the user's own")
    parser.add_argument("--replace", action="store_true", help="delete an installed bundle of that name")
    parser.set_defaults(run=run_install)

    parser = actions.add_parser("export", help="write a bundle's network as TorchScript or ONNX")
    parser.add_argument("bundle", metavar="NAME|DIR")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE", help="ends with .ts or .onnx")
    parser.set_defaults(run=run_export)

    parser = actions.add_parser("accelerate", help="write a bundle's fast model for CPUs, as training does")
    parser.add_argument("bundle", metavar="NAME|DIR")
    parser.add_argument("scans", nargs="+", type=Path, metavar="SCANS", help="files or folders that it was trained on")
    parser.set_defaults(run=run_accelerate)


def _print_table(rows: Sequence[Sequence[Any]]) -> None:
    # A zoo's text comes from others, and must not steer the terminal.
    cells = [["".join(char if char.isprintable() else " " for char in str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())


def run_list(args: argparse.Namespace) -> int:
    from monai_ext.errors import InputError
    from monai_ext.inference.bundles import known_bundles
    from monai_ext.inference.configs import read_config
    from monai_ext.zoo.sources import list_releases

    if args.source:
        offered = [(r.name, r.version, f"{r.size / 1e6:.1f}", r.description) for r in list_releases(args.source)]
        _print_table([("NAME", "VERSION", "MB", "DESCRIPTION"), *offered])
        return 0
    rows = [("NAME", "VERSION", "FOLDER", "DESCRIPTION")]
    for name, folder in sorted(known_bundles().items()):
        try:
            metadata = read_config(folder / "configs" / "metadata.json")
        except InputError:
            metadata = {"description": "Damaged: its metadata.json cannot be read."}
        weights = "" if (folder / "models" / "model.pt").is_file() else "(No weights.) "
        rows.append((name, metadata.get("version", ""), str(folder), f"{weights}{metadata.get('description', '')}"))
    _print_table(rows)
    return 0


def run_pack(args: argparse.Namespace) -> int:
    from monai_ext.zoo.pack import pack

    archive = pack(args.bundle, args.output, name=args.name, version=args.version)
    command = shlex.join(["octlayers", "zoo", "install", archive.stem.rpartition("_v")[0], str(args.output)])
    print(f"Packed {archive}. Install it with:\n  {command}")
    return 0


def run_install(args: argparse.Namespace) -> int:
    from monai_ext.zoo.install import CODE_NOTICE, install

    folder = install(
        args.name, args.source, version=args.version, folder=args.dir, rename=args.rename, replace=args.replace
    )
    print(f"note: {CODE_NOTICE}", file=sys.stderr)
    bundle = shlex.quote(str(folder.resolve()) if args.dir else folder.name)
    print(f"Installed {folder}. Use it with:\n  octlayers segment SCANS -o OUT --bundle {bundle}")
    return 0


def run_export(args: argparse.Namespace) -> int:
    from monai_ext.zoo.export import export

    difference = export(args.bundle, args.output)
    print(f"Wrote {args.output}. Its boundaries are within {difference:.1g} rows of PyTorch's on a generated scan.")
    return 0


def run_accelerate(args: argparse.Namespace) -> int:
    from monai_ext.zoo.accelerate import accelerate

    print(f"Fast model: {accelerate(args.bundle, args.scans)}")
    return 0
