"""`octlayers review`."""

import argparse
from pathlib import Path
from typing import Any


def register(commands: Any) -> None:
    parser = commands.add_parser("review", help="look at, correct and accept a study's scans in a browser")
    parser.add_argument("output", type=Path, metavar="OUT", help="a results folder")
    parser.add_argument("--port", type=int, default=0, metavar="N", help="default: any free one")
    parser.add_argument("--grader", metavar="NAME", help="signs the changes; default: your login name")
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> int:
    from monai_ext.study.review import ReviewServer

    server = ReviewServer(args.output, port=args.port, grader=args.grader or _login_name())
    print(f"Open {server.url}\nOnly this computer can reach it. Ctrl+C stops it.", flush=True)
    server.serve()
    return 0


def _login_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except OSError, KeyError:  # a container's user may have none; the page then asks
        return ""
