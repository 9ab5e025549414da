"""Export a project: its approved cases as an nnU-Net data set, or its journal as a .csv file."""

import argparse
from pathlib import Path

from napari_mcaunet.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", type=Path, metavar="PROJECT")
    parser.add_argument("-o", "--output", required=True, type=Path, help="a new folder, or FILE.csv for the journal")
    parser.add_argument("--modality", choices=("ct", "fundus"), help="default: that of the first approved case")


def run(args: argparse.Namespace) -> int:
    from napari_mcaunet.imaging.classes import Modality
    from napari_mcaunet.review.store.journal import export_journal
    from napari_mcaunet.review.store.project import Project
    from napari_mcaunet.workflow.nnunet import export_nnunet

    project = Project(args.project)
    if args.output.suffix.lower() == ".csv":
        export_journal(project, args.output)
    else:
        for message in export_nnunet(project, args.output, args.modality and Modality(args.modality)):
            options.say(f"Left out: {message}")
    options.say(f"Wrote {args.output}.")
    return 0
