"""The whole `mcaunet segment` command, start-up and writing included, against the baseline's network time alone."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.baselines import baseline_ms
from benchmarks.series import long_series

SLICES, FILES = 255, 200


def add_arguments(parser):
    parser.add_argument("--tenfold", action="store_true", help="also time a series ten times as long")


def command_seconds(source, output):
    """Also the process's peak memory in GB."""
    script = "import resource, sys; from napari_mcaunet.cli.main import main; assert not main(sys.argv[1:]); "
    script += "print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)"
    start = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", script, "segment", source, "-o", output, "--device=cpu"],
        check=True,
        stdout=subprocess.PIPE,
    )
    return time.perf_counter() - start, int(done.stdout) / 1e6


def run(args):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        series = long_series(folder / "series", SLICES)
        command_seconds(series / "00000.dcm", folder / "warm.nii.gz")  # the first run ever builds the compiled model
        seconds, memory = command_seconds(series, folder / "labels.nii.gz")
        for number in range(FILES):
            long_series(folder / "files" / str(number), 1)
        figures = {
            "vs_eager": SLICES * baseline_ms("eager", "ct") / 1000 / seconds,
            "seconds": seconds,
            "peak_gb": memory,
            "with_measurements_s": command_seconds(series, folder / "case")[0],
            "one_slice_s": command_seconds(series / "00000.dcm", folder / "one.nii.gz")[0],
            "batch_of_200_s": command_seconds(folder / "files", folder / "batch")[0],
        }
        if args.tenfold:
            figures["tenfold_s"], figures["tenfold_peak_gb"] = command_seconds(
                long_series(folder / "ten", 10 * SLICES), folder / "ten.nii.gz"
            )
    return figures
