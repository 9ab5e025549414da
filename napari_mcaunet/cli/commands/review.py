"""Open napari on a project, and make the project if it is new."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("project", nargs="?", type=Path, metavar="PROJECT", help="a folder (default: your own project)")
    parser.add_argument("--add", nargs="+", type=Path, default=[], metavar="PATH", help="scans to add; none is copied")
    parser.add_argument("--reader", default="", help="your name (default: your login)")
    modes = parser.add_mutually_exclusive_group()
    modes.add_argument("--blind", action="store_true", help="hide the model and the other readers")
    modes.add_argument("--adjudicate", action="store_true", help="set the labels that count")
    parser.add_argument("--share", action="store_true", help="let the folder's group read and write the project")


def run(args: argparse.Namespace) -> int:
    from napari_mcaunet.imaging.errors import UserError
    from napari_mcaunet.review.store.project import Project
    from napari_mcaunet.ui.app import run_window
    from napari_mcaunet.workflow.session import Session

    if missing := next((path for path in args.add if not path.exists()), None):
        raise UserError(f"{missing} does not exist.")
    project = Project.create(args.project, shared=args.share)
    run_window(Session(project, args.reader, blind=args.blind, adjudicating=args.adjudicate), args.add)
    return 0
