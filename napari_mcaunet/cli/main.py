"""Parse the command line, run one subcommand, and turn a failure into one sentence."""

import argparse
import atexit
import gc
import importlib
import pkgutil
import sys
from collections.abc import Sequence

from napari_mcaunet.cli import commands
from napari_mcaunet.imaging.errors import UserError, describe


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mcaunet", description="Segment, review and learn lesions in chest CT and fundus photographs."
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for found in pkgutil.iter_modules(commands.__path__):
        command = importlib.import_module(f"{commands.__name__}.{found.name}")
        text = command.__doc__ or ""
        subparser = subparsers.add_parser(found.name, help=text.partition("\n")[0], description=text)
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    gc.set_threshold(20_000)  # importing torch makes a million objects, and collecting among them slows start and exit
    atexit.register(gc.freeze)
    try:
        return int(args.run(args))
    except (UserError, OSError) as error:
        print(f"mcaunet: {describe(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
