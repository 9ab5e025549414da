"""A real window, under Xvfb where there is no screen."""

import logging
import sys

import pytest

from benchmarks.driver import Driver
from napari_mcaunet.workflow.session import Session


@pytest.fixture(autouse=True)
def no_error_in_a_slot(monkeypatch, caplog):
    from napari.settings import get_settings

    get_settings().application.save_window_geometry = get_settings().application.save_window_state = False
    errors = []
    monkeypatch.setattr(logging.getLogger("vispy"), "propagate", True)  # it only logs what a key or click raises
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: errors.append(error))
    yield
    for error in errors:
        raise error
    assert not [
        each.getMessage() for each in caplog.get_records("call") if each.name == "vispy" and each.levelname == "ERROR"
    ]


@pytest.fixture
def start(tmp_path):
    """Opens the window as `mcaunet review` does."""
    drivers = []

    def start(*scans, **options):
        drivers.append(
            driver := Driver.start(Session(tmp_path / "project", **{"reader": "simulated"} | options), scans)
        )
        driver.settle()
        return driver

    yield start
    from napari_mcaunet.ui.station import STATIONS

    for driver in drivers:
        if driver.station in STATIONS.values():
            driver.close()
