"""Open, scroll, sort and filter 10,000 cases, and watch memory over 200 changes of case."""

import gc
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil

from benchmarks.common import median_ms
from benchmarks.driver import Driver, spin, wait
from benchmarks.series import long_series
from benchmarks.window import longest_hold_ms
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.scan import Details, Source
from napari_mcaunet.review.store.cases import NewCase, add_cases
from napari_mcaunet.ui.panels.worklist import WorklistPanel
from napari_mcaunet.workflow.session import Session

CASES, CHANGES = 10_000, 200


def run(args):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        session = Session(folder / "project", "simulated")
        session.add(long_series(folder / "scans" / str(number), 4) for number in range(CHANGES + 22))
        rest = (
            NewCase(
                f"{n:032}",
                Modality.CT,
                f"scan-{n}",
                Details(f"P{n * 7919 % CASES}", date="2026-01-01"),
                Source((folder / str(n),)),
            )
            for n in range(len(session.cases()), CASES)
        )
        add_cases(session.project, rest)
        with closing(Driver.start(session)) as driver:
            driver.settle()
            station, memory = driver.station, []
            for change in range(CHANGES + 20):
                driver.key("PgDown")
                driver.settle()
                if change % 20 == 19:
                    gc.collect()
                    memory.append(round(psutil.Process().memory_info().rss / 1e6))
            panel, start = station.window.findChild(WorklistPanel), time.perf_counter()
            station.navigator.reload()
            stall = longest_hold_ms(lambda: not station.tasks.pending)
            wait(lambda: panel.table.model().rowCount() == CASES)
            opening, bar = 1000 * (time.perf_counter() - start), panel.table.verticalScrollBar()
            steps = [median_ms(lambda at=at: (bar.setValue(at), spin()), 1, 0) for at in range(0, CASES, 37)]
            order = panel.table.horizontalHeader().sortIndicatorOrder()
            sorting = median_ms(lambda: (panel.table.model().sort(0, order), spin()), 1, 0)
            filtering = median_ms(lambda: (panel.search.setText("p1"), spin()), 1, 0)
    return {
        "cases": CASES,
        "open_ms": opening,
        "stall_ms": max(stall, *steps, sorting, filtering),
        "memory_growth_mb": memory[-1] - memory[0],
        "memory_mb": memory,
    }
