"""Kill the app with SIGKILL at random moments while it edits and saves, and look at what the store holds."""

import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import ROOT, ensure_screen
from mcaunet_resources import CT_SAMPLE
from napari_mcaunet.imaging.arrays import scan_from_array
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.workflow.session import Session

SHAPE = (12, 512, 512)
_APART = 5


def add_arguments(parser):
    parser.add_argument("--kills", type=int, default=100)


def place(number):
    """Where the stroke with this number goes: each has pixels of its own."""
    index, row, column = np.unravel_index(number, (SHAPE[0], 100, 100))
    return int(index), int(row) * _APART + 2, int(column) * _APART + 2


def victim(folder, first):
    """The app, painting through its Labels layer without end, and printing each stroke once it is made."""
    from benchmarks.driver import Driver, spin, wait

    driver = Driver.start(Session(folder, "simulated"))
    wait(lambda: driver.station.opened)
    layer = driver.station.layers.findings
    layer.brush_size = 3
    for number in range(first, sys.maxsize):
        driver.station.view.go_to_slice(place(number)[0])
        layer.paint(place(number), 1 + number % 2)
        print(json.dumps([number, time.time()]), flush=True)
        spin(0.01)


def kill_repeatedly(folder, kills, grace=2.0):
    """An edit counts as lost if it is missing though it was made over `grace` seconds before the kill."""
    ensure_screen()
    session, chance = Session(folder / "project", "simulated"), random.Random(0)
    with session.open(scan_from_array(open_scan(CT_SAMPLE).pixels.repeat(SHAPE[0], axis=0), "IPL")) as opened:
        opened.segment()
    must_hold, first, corrupt, lost, oldest = [], 0, 0, set(), 0.0
    for _ in range(kills):
        command = [sys.executable, "-m", "benchmarks.crash", str(session.project.folder), str(first)]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as app:
            lines = [next(line for line in app.stdout if line.startswith("["))]  # napari prints its notices here too
            time.sleep(chance.uniform(0.2, 3.5))
            app.kill()
            killed = time.time()
            strokes = [json.loads(line) for line in (*lines, *app.stdout) if line[0] + line[-1] == "[\n"]
        first = strokes[-1][0] + 2
        try:
            with session.project.read() as db:
                corrupt += db.execute("PRAGMA integrity_check").fetchone()[0] != "ok"
            with session.open(1) as opened:
                case = opened.case
        except Exception:
            corrupt += 1
            continue

        def held(number, case=case):
            return (case.findings[place(number)], case.origins[0][place(number)]) == (1 + number % 2, 2)

        oldest = max([oldest, *(killed - made for number, made in strokes if not held(number))])
        must_hold += [number for number, made in strokes if killed - made > grace or held(number)]
        lost.update(number for number in must_hold if not held(number))
    return {
        "kills": kills,
        "corrupt": corrupt,
        "lost": len(lost),
        "strokes_stored": len(must_hold),
        "oldest_unsaved_s": oldest,
    }


def run(args):
    with tempfile.TemporaryDirectory() as folder:
        return kill_repeatedly(Path(folder), args.kills)


if __name__ == "__main__":
    victim(sys.argv[1], int(sys.argv[2]))
