"""The window beside bare napari: first overlay, scrolling, stalls, and the change of case."""

import statistics
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from benchmarks.common import DATA, median_ms
from benchmarks.driver import LEFT, NONE, Driver, QApplication, QEvent, send_mouse, spin, wait
from benchmarks.series import long_series
from mcaunet_training.jobs.folder import State
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.workflow.session import Session

SLICES = 255


@contextmanager
def window(*scans):
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Driver.start(Session(Path(folder, "project"), "simulated"), scans)) as driver,
    ):
        driver.settle()
        yield driver


@contextmanager
def bare_napari(canvas_size):
    import napari

    with closing(napari.Viewer()) as viewer:
        canvas, main = viewer.window._qt_viewer.canvas.native, viewer.window._qt_window
        spin(0.3)
        main.resize(main.size() + canvas_size - canvas.size())
        spin(0.3)
        yield viewer, canvas


def draw(canvas):
    """Until the screen shows it. Qt would otherwise merge redraws."""
    canvas.update()
    QApplication.sendPostedEvents(None, QEvent.Type.UpdateRequest)
    spin()


def longest_hold_ms(done):
    """The longest turn of the event loop until `done()`."""
    longest = 0
    while not done():
        start = time.perf_counter()
        spin()
        time.sleep(0.001)  # a thread that holds the interpreter shows here too
        longest = max(longest, time.perf_counter() - start)
    return 1000 * longest


def scroll_ms(viewer, canvas):
    steps = iter(range(60, 200))
    return median_ms(lambda: (viewer.dims.set_current_step(0, next(steps)), draw(canvas)), 100, 5)


def first_overlay_ms(driver):
    """From the click on Segment to the visible slice's mask on the screen, with nothing cached."""
    import shutil

    station, times = driver.station, []
    for _ in range(7):
        shutil.rmtree(station.session.project.folder / "cache", ignore_errors=True)
        spin(0.3)
        start = time.perf_counter()
        driver.panel.segment_button.click()
        while station.view.index in station.run.waiting:
            spin()
            time.sleep(0.0005)
        draw(station.canvas)
        times.append(1000 * (time.perf_counter() - start))
        station.cancel()
        driver.settle()
    return statistics.median(times)


def stalls(driver):
    station = driver.station
    driver.key("F5")
    segmenting = longest_hold_ms(lambda: not station.run.running)
    station.case.seen[:] = True
    station.current.approve()
    end = time.monotonic() + 3
    saving = longest_hold_ms(lambda: time.monotonic() > end)
    station.learning.start(0.2)
    training = longest_hold_ms(
        lambda: station.learning.status and station.learning.status[1] is State.DONE and not station.tasks.pending
    )
    station.case.undo()
    return {"segmenting": segmenting, "saving": saving, "training": training}


def next_case_ms(driver):
    station, times = driver.station, []
    for _ in range(3):
        station.navigator.prefetch()
        driver.settle()
        ahead, start = station.navigator.ahead, time.perf_counter()
        station.navigator.open(ahead.row.id)
        wait(lambda ahead=ahead: station.opened is ahead)
        draw(station.canvas)
        times.append(1000 * (time.perf_counter() - start))
        driver.settle()
    return statistics.median(times)


def click_overhead():
    """A smart click on a 4288×2848 photograph, against a dab of napari's own brush, from mouse to screen."""
    path, places = (
        DATA / "idrid/1. Original Images/b. Testing Set/IDRiD_57.jpg",
        np.random.default_rng(0).uniform(0.35, 0.65, (60, 2)),
    )

    def click_ms(canvas):
        remaining = iter(places * (canvas.width(), canvas.height()))

        def click():
            send_mouse(canvas, QEvent.Type.MouseButtonPress, at := next(remaining), LEFT, LEFT)
            send_mouse(canvas, QEvent.Type.MouseButtonRelease, at, LEFT, NONE)
            draw(canvas)

        return median_ms(click, 50, 3)

    with window(path) as driver:
        for key in ("S", "Alt+3"):
            driver.key(key)
        ours, size = click_ms(driver.station.canvas), driver.station.canvas.size()
        assert driver.station.case.is_edited(0)
    with bare_napari(size) as (viewer, canvas):
        viewer.add_image(pixels := open_scan(path).pixels[0])
        labels = viewer.add_labels(np.zeros(pixels.shape[:2], np.uint8))
        labels.mode = "paint"
        theirs = click_ms(canvas)
        assert labels.data.any()
    return {"click_overhead": ours / theirs, "click_ms": ours, "napari_dab_ms": theirs}


def run(args):
    from benchmarks.network import fast_ms

    with (
        tempfile.TemporaryDirectory() as folder,
        window(*(long_series(Path(folder, name), SLICES) for name in "ab")) as driver,
    ):
        ours = {"scroll": scroll_ms(driver.viewer, driver.station.canvas), "next_case": next_case_ms(driver)}
        ours["first_overlay"], held = first_overlay_ms(driver), stalls(driver)
        case, size = driver.station.case, driver.station.canvas.size()
    with bare_napari(size) as (viewer, canvas):

        def add():
            viewer.layers.clear()
            spin()
            start = time.perf_counter()
            viewer.add_image(case.scan.pixels, contrast_limits=(-1350, 150), interpolation2d="linear")
            for labels in (case.anatomy, case.findings):
                viewer.add_labels(labels)
            draw(canvas)
            return 1000 * (time.perf_counter() - start)

        theirs = {"next_case": statistics.median(add() for _ in range(5)), "first_overlay": fast_ms("ct")}
        viewer.layers.pop(1)
        theirs["scroll"] = scroll_ms(viewer, canvas)
    ratios = {name: ours[name] / theirs[name] for name in ours}
    return ratios | {"stall_ms": max(held.values()), "stalls_ms": held, "ours_ms": ours, "against_ms": theirs}
