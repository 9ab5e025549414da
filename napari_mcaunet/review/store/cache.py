"""Predictions kept in the project's cache. They are read a slice at a time, and may be deleted."""

import contextlib
import json
import secrets
import threading
from collections import OrderedDict
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.atomic import atomic_path
from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.folders import trim_cache
from napari_mcaunet.imaging.prediction import Placement, Prediction
from napari_mcaunet.review.store.project import Project

CACHE_BYTES = 8 << 30
_RECENT = 8
_NOTE = "prediction.json"


class FilePlanes:
    """float16 planes in a flat file. Plain reads, not a memory map: a map ends the process when a share vanishes."""

    def __init__(self, path: Path, shape: tuple[int, ...]) -> None:
        self.path, self.shape = path, shape
        self.unwritten: dict[int, NDArray[np.float16]] = {}
        """What the disk refused stays in memory."""
        self._recent: OrderedDict[int, NDArray[np.float16]] = OrderedDict()
        self._bytes, self._lock = 2 * int(np.prod(shape)), threading.Lock()

    def __getitem__(self, index: int) -> NDArray[np.float16]:
        if (values := self.unwritten.get(index, self._recent.get(index))) is None:
            values = np.fromfile(self.path, np.float16, self._bytes // 2, offset=index * self._bytes).reshape(
                self.shape
            )
        self._remember(index, values)
        return values

    def __setitem__(self, index: int, values: NDArray[np.float16]) -> None:
        values = np.ascontiguousarray(values)
        self._remember(index, values)
        try:
            with self.path.open("r+b" if self.path.exists() else "wb") as file:
                file.seek(index * self._bytes)
                file.write(values.data)
        except OSError:
            self.unwritten[index] = values

    def _remember(self, index: int, values: NDArray[np.float16]) -> None:
        with self._lock:
            self._recent[index] = values
            self._recent.move_to_end(index)
            if len(self._recent) > _RECENT:
                self._recent.popitem(last=False)


def new_planes(project: Project, key: str, model: str, *shapes: tuple[int, ...]) -> tuple[FilePlanes, FilePlanes]:
    """Files for the logits and the inputs, in a folder that no other process writes."""
    folder = project.folder / "cache" / f"{key}-{model}-{secrets.token_hex(3)}"
    with contextlib.suppress(OSError):
        trim_cache(project.subfolder("cache"), CACHE_BYTES)
        folder.mkdir()
    return FilePlanes(folder / "logits", shapes[0]), FilePlanes(folder / "inputs", shapes[1])


def keep_prediction(prediction: Prediction) -> None:
    """Mark a complete prediction as fit to be found again."""
    logits, inputs = prediction.logits, prediction.inputs
    if isinstance(logits, FilePlanes) and isinstance(inputs, FilePlanes) and not (logits.unwritten or inputs.unwritten):
        note = {
            "shapes": [logits.shape, inputs.shape],
            "slices": len(prediction.done),
            "placement": asdict(prediction.placement),
            "classes": prediction.classes.to_dict(),
        }
        with contextlib.suppress(OSError), atomic_path(logits.path.with_name(_NOTE)) as draft:
            draft.write_text(json.dumps(note))


def find_prediction(project: Project, key: str, model: str) -> Prediction | None:
    for path in (project.folder / "cache").glob(f"{key}-{model}-*/{_NOTE}"):
        with contextlib.suppress(OSError):
            note: dict[str, Any] = json.loads(path.read_text())
            logits, inputs = (
                FilePlanes(path.with_name(name), tuple(shape))
                for name, shape in zip(("logits", "inputs"), note["shapes"], strict=True)
            )
            if all(each.path.stat().st_size == 2 * note["slices"] * np.prod(each.shape) for each in (logits, inputs)):
                path.parent.touch()
                placement = Placement(**{name: tuple(value) for name, value in note["placement"].items()})
                classes = ClassSet.from_dict(note["classes"])
                return Prediction(logits, inputs, placement, classes, model, np.ones(note["slices"], bool))
    return None
