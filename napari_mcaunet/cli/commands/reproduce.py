"""Train what one of the paper's tables needs, and print our figures beside the paper's."""

import argparse
from pathlib import Path

from napari_mcaunet.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", metavar="TABLE", help="2 to 8, or 'folds' for MCA-UNet alone on the five CT folds")
    parser.add_argument("--data", required=True, type=Path, help="MedSeg's CT slices (2, 3, 7, folds) or IDRiD")
    parser.add_argument(
        "-o", "--output", type=Path, default=Path("reproduction"), help="runs are kept and resumed here"
    )
    parser.add_argument("--folds", type=int, nargs="+", choices=range(5), default=list(range(5)))
    parser.add_argument("--recipe", metavar="NAME|FILE", help="another recipe than the paper's")
    parser.add_argument("--steps", type=int, help="at most this many steps a run")
    options.add_device(parser)


def run(args: argparse.Namespace) -> int:
    from mcaunet_training.paper.tables import TABLES
    from mcaunet_training.recipe import load_recipe
    from napari_mcaunet.imaging.errors import UserError

    if (table := TABLES.get(args.table)) is None:
        raise UserError(f"There is no table '{args.table}'; choose from {', '.join(TABLES)}.")
    recipe = load_recipe(args.recipe or {"ct": "paper-ct", "fundus": "paper-idrid"}[table.modality])
    recipe = recipe.changed(steps=args.steps) if args.steps else recipe

    from mcaunet_training.paper.reproduce import Experiment
    from mcaunet_training.paper.summary import as_markdown, plot

    with options.training_bar() as report:
        experiment = Experiment(
            table,
            args.data,
            recipe,
            args.output,
            args.folds,
            args.device,
            options.say_once(),
            lambda name, each: report(each, name),
        )
        results = [experiment.score(row) for row in table.rows]
    print(as_markdown(table, results))
    plot(table, results, picture := args.output / f"table-{args.table}.png")
    options.say(f"Wrote {picture}.")
    return 0
