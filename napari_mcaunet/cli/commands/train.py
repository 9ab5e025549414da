"""Train a model from scratch, fine-tune one, or run a job's folder."""

import argparse
from pathlib import Path

from napari_mcaunet.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("datasets", nargs="*", type=Path, metavar="DATASET", help="data sets, a project, or one job")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE", help="the .safetensors to write")
    parser.add_argument("--from", dest="parent", metavar="MODEL", help="'ct', 'fundus' or a model file to start from")
    parser.add_argument("--recipe", metavar="NAME|FILE", help="a built-in recipe or a TOML file")
    parser.add_argument("--minutes", type=float, metavar="N", help="train for this long (fine-tuning: 2)")
    options.add_where(parser)
    options.add_device(parser)
    options.add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    from napari_mcaunet.workflow.training import train

    with options.training_bar() as report:
        train(
            args.datasets,
            args.output,
            parent=args.parent,
            recipe=args.recipe,
            where=args.where,
            minutes=args.minutes,
            device=args.device,
            overwrite=args.overwrite,
            notify=options.say_once(),
            report=report,
        )
    options.say(f"Wrote {args.output}.")
    return 0
