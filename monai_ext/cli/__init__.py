"""The `octlayers` command. Each subcommand is a module here, and imports what is slow only when it runs."""

import argparse
import sys
from collections.abc import Sequence

import monai_ext
from monai_ext.cli import demo, experiments, manifest, segment, zoo
from monai_ext.errors import InputError, describe


def main(argv: Sequence[str] | None = None) -> int:
    """Exit status: 0 when every input was processed, 1 when some failed, 2 for a wrong call or no input."""
    parser = argparse.ArgumentParser(
        prog="octlayers", description="Retinal layer segmentation in OCT. For research; not a medical device."
    )
    parser.add_argument("--version", action="version", version=monai_ext.__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (segment, demo, manifest, zoo, experiments):
        command.register(commands)
    args = parser.parse_args(argv)
    try:
        return args.run(args)
    except BrokenPipeError:  # The reader of our output, such as `head`, has seen enough.
        return 0
    except (InputError, OSError) as error:
        print(f"error: {describe(error)}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to go on.", file=sys.stderr)
        return 130
