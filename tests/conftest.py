"""Fixtures that every test may use."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from benchmarks.common import DATA

os.environ.setdefault("OMP_NUM_THREADS", "1")  # tests run side by side, and torch's idle threads spin
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")


def _needed(folder: Path) -> Path:
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is absent; set MCAUNET_DATA")
    return folder


@pytest.fixture(scope="session")
def data():
    """The public CT and fundus data."""
    return _needed(DATA)


@pytest.fixture(scope="session")
def reference_models():
    """The starter weights and the golden tensors that pin the network down."""
    return _needed(DATA.parent / "models")


@pytest.fixture(autouse=True)
def private_home(tmp_path_factory, monkeypatch):
    """Keep the default project and the settings out of the user's own folders."""
    monkeypatch.setenv("MCAUNET_HOME", str(tmp_path_factory.mktemp("home")))


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs a CUDA device")


@pytest.fixture(scope="session")
def program():
    """Finds another project's program."""

    def find(name):
        if (path := shutil.which(name) or shutil.which(name, path="/usr/sbin")) is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find
