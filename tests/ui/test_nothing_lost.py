import random

import numpy as np
import pytest

from benchmarks import crash
from benchmarks.driver import spin
from napari_mcaunet.ui import dialogs
from tests.scans import save, slices, state


@pytest.mark.parametrize("seed", [0, 1])
def test_store_and_screen_are_always_equal(start, tmp_path, monkeypatch, seed):
    monkeypatch.setattr(dialogs, "confirm", lambda *args: True)
    driver = start(*(save(slices(3, patient=name), tmp_path / name) for name in "abc"))
    choices, last = random.Random(seed), {}
    keys = {
        "undo": "Ctrl+Z",
        "redo": "Ctrl+Shift+Z",
        "approve": "A",
        "all": "Ctrl+Return",
        "again": "F5",
        "on": "PgDown",
        "back": "PgUp",
    }
    for action in choices.choices([*keys, "paint", "reopen"], [4, 2, 2, 1, 1, 2, 2, 6, 0.5], k=40):
        left = driver.station.current
        if action == "reopen":
            driver.close()
            driver = start()
        elif action == "paint":
            driver.station.layers.findings.mode = choices.choice(["paint", "erase"])
            driver.drag(
                *((driver.station.view.index, choices.randrange(128), choices.randrange(128)) for _ in range(2))
            )
        else:
            driver.key(keys[action])
        driver.settle()
        opened, layers = driver.station.current, driver.station.layers
        opened.saver.flush()
        stored = opened.other(opened.reading)
        assert state(stored) == state(opened.case), action
        np.testing.assert_array_equal(layers.findings.data, stored.findings)
        np.testing.assert_array_equal(layers.image.data, stored.scan.pixels)
        if action in ("on", "back", "reopen") and opened.row.id in last:
            assert state(stored) == last[opened.row.id]
        last |= {left.row.id: state(left.case), opened.row.id: state(stored)}
    spin()


def test_a_killed_app_has_a_sound_store_with_its_edits(tmp_path):
    figures = crash.kill_repeatedly(tmp_path, 3, grace=10)
    assert (figures["kills"], figures["corrupt"], figures["lost"]) == (3, 0, 0)
    assert figures["strokes_stored"] > 3
