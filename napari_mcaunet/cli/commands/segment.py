"""Segment scans, and write their labels.

With one input, an OUTPUT that ends in .nii, .nii.gz, .nrrd, .png, .tif or .dcm is the findings label map.
Otherwise OUTPUT is a folder, with findings, anatomy and measurements for each case; a second run skips what is done.
"""

import argparse
import os
from datetime import timedelta
from pathlib import Path

from napari_mcaunet.cli import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", type=Path, metavar="INPUT", help="files, or folders to search")
    parser.add_argument("-o", "--output", required=True, type=Path)
    formats = ("nii.gz", "seg.nrrd", "png", "tif", "dcm")
    parser.add_argument(
        "--format",
        type=lambda text: text.removeprefix("."),
        choices=formats,
        help="of the labels in a folder (default: what suits each scan)",
    )
    parser.add_argument("--side-outputs", action="store_true", help="also write the four side outputs' label maps")
    parser.add_argument("--probabilities", action="store_true", help="also write each class's probability map")
    options.add_model(parser)
    options.add_overwrite(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from napari_mcaunet.workflow.batch import segment_files

    shape = "segmenting {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(total=1.0, bar_format=shape, delay=0.5, leave=False, disable=None) as bar:
        outcome = segment_files(
            args.inputs,
            args.output,
            args.model,
            args.device,
            suffix=args.format and f".{args.format}",
            sides=args.side_outputs,
            probabilities=args.probabilities,
            overwrite=args.overwrite,
            notify=options.say,
            progress=lambda share: bar.update(share - bar.n),
        )
    counts = (len(outcome.written), len(outcome.done_before), len(outcome.failed))
    if sum(counts) > 1 or outcome.done_before:
        options.say("{} written, {} done before, {} failed.".format(*counts))
    elif outcome.written:
        options.say(f"Wrote {outcome.written[0]}.")
    if "LOCAL_RANK" in os.environ:
        _wait_for_the_others()
    return 1 if outcome.failed else 0


def _wait_for_the_others() -> None:
    """torchrun ends every process as soon as one exits with a failure."""
    import torch.distributed as dist

    dist.init_process_group("gloo", timeout=timedelta(days=7))
    dist.barrier()
    dist.destroy_process_group()
