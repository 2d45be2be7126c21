"""`octlayers manifest`."""

import argparse
import os
import shlex
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from monai_ext.errors import InputError

if TYPE_CHECKING:
    from monai_ext.authoring.entries import Entry
    from monai_ext.data.manifest import Manifest

_TILES = 32
_LISTED = 12


def register(commands: Any) -> None:
    manifest = commands.add_parser("manifest", help="pair your scans with labels for training, and check them")
    actions = manifest.add_subparsers(required=True, metavar="ACTION")

    build = actions.add_parser("build", help="pair scans with labels, split them by subject, and check the result")
    add = build.add_argument
    add("scans", type=_absolute, nargs="?", metavar="SCANS", help="a scan, a folder to search, or a results folder")
    add("labels", type=_absolute, nargs="?", metavar="LABELS", help="the same for labels (default: among the scans)")
    add("-o", "--output", required=True, type=_absolute, metavar="FILE", help="the manifest, such as manifest.json")
    add("--boundaries", type=_items, default=(), metavar="NAME,...", help="top down (default: those in the files)")
    add("--spacing", metavar="AXIAL[,LATERAL[,BSCAN]]", help="in micrometres; overrides the files'")
    add("--stack", action="store_true", help="read a folder of images as one volume, in natural order")
    add("--label-files", metavar="PATTERN", help="only such files are labels, e.g. '*_grader1.png' or labels.nii.gz")
    add("--layer-values", type=_items, default=(), metavar="V,...", help="each layer's value in the masks, top down")
    add("--fluid-value", metavar="V", help="fluid's value in the masks")
    add("--one-based", action="store_true", help="tables count B-scans, A-scans and rows from 1")
    add("--corrected", action="store_true", help="of a results folder, take only the B-scans that were corrected")
    add("--unlabelled", type=_absolute, action="append", default=[], metavar="DIR", help="scans with no labels")
    add("--dry", type=_absolute, action="append", default=[], metavar="DIR", help="scans known to hold no fluid")
    add("--lesions", type=_absolute, nargs=2, metavar=("SCANS", "MASKS"), help="scans with lesion masks only")
    add("--lesion-values", type=_items, default=(), metavar="KIND=V,...", help="in those masks, e.g. IRF=1,SRF=2")
    add("--sheet", type=_absolute, metavar="CSV", help="the study sheet: which scans, their patients and spacing")
    add("--subject", metavar="REGEX", help="finds the subject in a scan's path (default: its folder or name's start)")
    add("--validation", type=float, default=0.2, metavar="SHARE", help="of the subjects (default: %(default)s)")
    add("--test", type=float, default=0.0, metavar="SHARE", help="of the subjects (default: %(default)s)")
    add("--seed", type=int, default=0, help="for the split (default: %(default)s)")
    add("--description", metavar="TEXT", help="what the data is, for the model card")
    add("--licence", metavar="TEXT", help="the data's terms, for the model card")
    add("--replace", action="store_true", help="overwrite an existing manifest")
    build.set_defaults(run=run_build)

    check = actions.add_parser("check", help="read every scan and label, list the problems and draw a contact sheet")
    check.add_argument("manifest", metavar="MANIFEST", help="a JSON file, or a shipped one such as duke_dme")
    check.add_argument("--dataset-dir", "--dataset_dir", type=_absolute, metavar="D", help="default: where it was")
    check.set_defaults(run=run_check)


def _absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (resolve would follow links out of the data folder)


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")]


def run_build(args: argparse.Namespace) -> int:
    from monai_ext.anatomy import DUKE_BOUNDARIES
    from monai_ext.authoring.building import make_splits, write_manifest
    from monai_ext.authoring.survey import survey
    from monai_ext.data.manifest import Manifest
    from monai_ext.io import LabelStyle
    from monai_ext.io.labels.masks import parse_mask_value
    from monai_ext.options import parse_spacing

    if args.output.suffix != ".json":
        raise InputError(f"{args.output}: a manifest's name ends with .json; give one such as manifest.json")
    spacing = parse_spacing(args.spacing)
    fluid = None if args.fluid_value is None else parse_mask_value(args.fluid_value)
    style = LabelStyle(args.boundaries, [*map(parse_mask_value, args.layer_values)], fluid, int(args.one_based))
    about = {"description": args.description, "licence": args.licence, "lesion_values": _lesion_values(args)}
    root, groups = _find_entries(args)
    groups = [[replace(entry, spacing=spacing or entry.spacing) for entry in group] for group in groups]
    splits = make_splits(groups, root, subject=args.subject, validation=args.validation, test=args.test, seed=args.seed)
    pairs = {entry.image: entry.fields["label"] for group in groups for entry in group if "label" in entry.fields}
    labels = survey(pairs, style, spacing) if pairs else {"boundaries": list(args.boundaries or DUKE_BOUNDARIES)}
    write_manifest(args.output, root, {**about, **labels, **splits}, replace=args.replace)
    print(f"Wrote {args.output}")
    return _check(Manifest(args.output, root), args.output.parent)


def _lesion_values(args: argparse.Namespace) -> dict[str, list[int | str]] | None:
    from monai_ext.io.labels.masks import parse_mask_value, show_mask_value

    if bool(args.lesions) != bool(args.lesion_values) or not all("=" in item for item in args.lesion_values):
        raise InputError("give --lesions SCANS MASKS together with the masks' values, as --lesion-values IRF=1,SRF=2")
    values: dict[str, list[int | str]] = {}
    for kind, _, value in (item.partition("=") for item in args.lesion_values):
        values.setdefault(kind.strip(), []).append(show_mask_value(parse_mask_value(value.strip())))
    return values or None


def _find_entries(args: argparse.Namespace) -> tuple[Path, list[list[Entry]]]:
    """The data folder, and the entries from each place that the call names. Prints what is left out."""
    from monai_ext.authoring import entries
    from monai_ext.authoring.building import data_folder
    from monai_ext.data.inspection import relative
    from monai_ext.study import read_sheet

    rows = read_sheet(args.sheet) if args.sheet else []
    others = [*(args.lesions or ()), *args.dry, *args.unlabelled]
    scans = args.scans or (data_folder(*(row.path for row in rows)) if rows and not others else None)
    if not scans and not others:
        raise InputError("no scans were given; give SCANS, --sheet, --unlabelled, --dry or --lesions")
    groups = []
    if scans:
        options = {"stack": args.stack, "pattern": args.label_files, "corrected_only": args.corrected}
        groups.append(entries.labelled(scans, args.labels, **options))
    if args.lesions:
        groups.append(entries.paired(*args.lesions, key="lesions", stack=args.stack))
    groups += [entries.unlabelled(place, stack=args.stack, dry=True) for place in args.dry]
    groups += [entries.unlabelled(place, stack=args.stack) for place in args.unlabelled]
    groups = entries.listed_once([entries.with_sheet(found, rows) if rows else found for found in groups])

    images = (entry.image for found in groups for entry in found.entries)
    root = data_folder(*filter(None, (scans, args.labels)), *others, *(image.parent for image in images))
    is_empty = not any(found.entries for found in groups) or (scans and not groups[0].entries)
    left_out = [(path, why) for found in groups for path, why in found.left_out.items() if path != args.sheet]
    for path, reason in left_out[:_LISTED] if is_empty else left_out:
        print(f"Left out {relative(path, root)}: {reason}")
    if is_empty:
        raise InputError(
            f"{scans or others[0]}: no scan has a label; name them alike, as in a.png and a_mask.png, "
            "give --stack if a folder of pictures has one label file, or give the folder as --unlabelled"
        )
    return root, [found.entries for found in groups]


def run_check(args: argparse.Namespace) -> int:
    from monai_ext.data.manifest import Manifest

    manifest = Manifest(args.manifest, args.dataset_dir)
    own = Path(args.manifest).is_file()
    if own and args.dataset_dir is None:
        manifest.dataset_dir = (manifest.path.parent / manifest.fields.get("dataset_dir", ".")).resolve()
    return _check(manifest, _absolute(manifest.path).parent if own else Path.cwd())


def _check(manifest: Manifest, folder: Path) -> int:
    """Print what the manifest holds and what is wrong with it, and draw its contact sheet in `folder`."""
    from monai_ext.authoring.discovery import SHEET_SUFFIX
    from monai_ext.authoring.review import review
    from monai_ext.report.contact_sheet import draw_tile, write_contact_sheet

    result = review(manifest, samples=_TILES, draw=draw_tile)
    print("\n".join(result.summary))
    if result.tiles:
        # Inside a stack's folder, the sheet would become one of its B-scans.
        sheet = (folder.parent if folder in result.folders else folder) / f"{manifest.path.stem}{SHEET_SUFFIX}"
        write_contact_sheet(sheet, result.tiles, manifest.names)
        print(f"Look at the labels in {sheet}")
    for problem in result.problems:
        print(f"problem: {problem}", file=sys.stderr)
    if result.problems:
        return 1
    print(f"No problems found. Train with:\n  {_train_command(manifest)}")
    return 0


def _train_command(manifest: Manifest) -> str:
    from monai_ext.inference.bundles import find_bundle

    bundle = find_bundle("ordered_psdf")
    weights = bundle / "models" / "model.pt"
    # Absolute paths, as MONAI's command line reads some relative ones as numbers, lists or code.
    options = {
        "config_file": bundle / "configs" / "train.json",
        "dataset_dir": manifest.root,
        "manifest": manifest.path,
        "output_dir": Path("runs") / manifest.path.stem,
        **({"checkpoint": weights} if weights.is_file() else {}),
    }
    arguments = [part for key, path in options.items() for part in (f"--{key}", str(_absolute(path)))]
    fine_tuning = ["--max_epochs", "10", "--learning_rate", "0.002"] if weights.is_file() else []
    return shlex.join([sys.executable, "-m", "monai.bundle", "run", *arguments, *fine_tuning])
