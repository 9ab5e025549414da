"""The folders that the product keeps for one user."""

import os
from pathlib import Path

import platformdirs

_NAME = "napari-mcaunet"


def home_folder() -> Path:
    """Holds the default project and the settings. `MCAUNET_HOME` moves it."""
    return _private(os.environ.get("MCAUNET_HOME") or platformdirs.user_data_dir(_NAME, appauthor=False))


def cache_folder() -> Path:
    """Holds compiled models and no patient data, and may be deleted. `MCAUNET_CACHE` moves it."""
    return _private(os.environ.get("MCAUNET_CACHE") or platformdirs.user_cache_dir(_NAME, appauthor=False))


def _private(name: str) -> Path:
    folder = Path(name)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder
