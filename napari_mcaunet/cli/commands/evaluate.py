"""Score a model on a labelled data set."""

import argparse
import json
from pathlib import Path

from napari_mcaunet.cli import options

_COLUMNS = {
    "dice": "Dice",
    "precision": "precision",
    "sensitivity": "sensitivity",
    "auc_pr": "AUC-PR",
    "auc_roc": "AUC-ROC",
    "lesion_sensitivity": "lesions found",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dataset", type=Path, metavar="DATASET")
    parser.add_argument("--healthy", action="store_true", help="DATASET is a folder of scans free of findings")
    parser.add_argument("--json", action="store_true", help="print fractions as JSON, with means over images too")
    options.add_where(parser)
    options.add_model(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from napari_mcaunet.workflow.training import evaluate

    scores = evaluate(
        args.dataset,
        args.model,
        args.where,
        device=args.device,
        healthy=args.healthy,
        notify=options.say_once(),
        progress=lambda entries: tqdm(entries, unit="case", delay=1, leave=False),
    )
    if args.json:
        print(json.dumps(scores))
        return 0
    print(f"{scores['cases']} cases, {scores['images']} images; pixels pooled, in percent")
    print(f"{'':24}" + "".join(f"{title:>14}" for title in _COLUMNS.values()) + "  false alarms an image")
    for name, own in scores["classes"].items():
        cells = ("-" if own[column] is None else f"{100 * own[column]:.1f}" for column in _COLUMNS)
        print(f"{name:24}" + "".join(f"{cell:>14}" for cell in cells) + f"{own['false_alarms_per_image']:23.1f}")
    return 0
