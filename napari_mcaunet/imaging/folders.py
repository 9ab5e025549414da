"""The folders that the product keeps for one user."""

import os
import shutil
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


def trim_cache(folder: Path, limit: int, keep: int = 3) -> None:
    """Delete the least recently touched subfolders beyond `limit` bytes, but never the newest `keep`."""
    entries = sorted((each for each in folder.iterdir() if each.is_dir()), key=lambda each: -each.stat().st_mtime)
    total = 0
    for position, entry in enumerate(entries):
        total += sum(file.stat().st_size for file in entry.iterdir())
        if total > limit and position >= keep:
            shutil.rmtree(entry, ignore_errors=True)
