"""Write a report on a scan or a project, as .html, .pdf or .csv.

A scan without labels is segmented, and the report marks it unreviewed.
"""

import argparse
from pathlib import Path

from napari_mcaunet.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("subject", type=Path, metavar="INPUT|PROJECT")
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FILE")
    parser.add_argument("--case", help="one case of the project, by its name or key")
    parser.add_argument("--labels", nargs="+", type=Path, default=[], metavar="FILE", help="labels to measure")
    parser.add_argument("--names", action="store_true", help="include the patient's name, ID and file name")
    options.add_model(parser)
    options.add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    from napari_mcaunet.workflow.reports.reporting import report

    chosen = {name: getattr(args, name) for name in ("case", "labels", "model", "device", "names", "overwrite")}
    report(args.subject, args.output, **chosen)
    options.say(f"Wrote {args.output}.")
    return 0
