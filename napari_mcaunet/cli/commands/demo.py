"""Open napari on the sample scans, segmented."""

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It has no options."""


def run(args: argparse.Namespace) -> int:
    from mcaunet_resources import CT_SAMPLE, FUNDUS_SAMPLE, SAMPLES
    from napari_mcaunet.imaging.folders import home_folder
    from napari_mcaunet.ui.app import run_window
    from napari_mcaunet.workflow.session import Session

    session = Session(home_folder() / "demo")  # a project of its own keeps the samples out of real training sets
    for path in (CT_SAMPLE, FUNDUS_SAMPLE, SAMPLES):
        session.add([path])
    run_window(session)
    return 0
