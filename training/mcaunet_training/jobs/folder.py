"""Make, start, watch and cancel a job. No torch.

The folder is the whole state, so any process finds a job again: it runs while its lock is held.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from mcaunet_training.datasets.entry import Entry
from mcaunet_training.jobs.frozen import freeze
from mcaunet_training.recipe import Recipe
from napari_mcaunet.imaging.atomic import atomic_folder, atomic_path
from napari_mcaunet.imaging.errors import UserError, reading
from napari_mcaunet.model.card import Card

FORMAT = 1
_STARTING_SECONDS = 20


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    CANCELLED = "cancelled"
    FAILED = "failed"
    INTERRUPTED = "interrupted"
    """Killed, or not started yet. It can be resumed."""

    @property
    def active(self) -> bool:
        return self in (State.QUEUED, State.RUNNING)


@dataclass(frozen=True)
class Job:
    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "model.safetensors"

    @property
    def parent(self) -> Path:
        return self.folder / "parent.safetensors"

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint.safetensors"

    @property
    def progress_file(self) -> Path:
        return self.folder / "progress.txt"

    @property
    def exists(self) -> bool:
        return (self.folder / "job.json").is_file()

    @property
    def cancelled(self) -> bool:
        return (self.folder / "cancel").exists()

    @classmethod
    def create(cls, folder: Path, entries: Sequence[Entry], card: Card, recipe: Recipe, parent: Path) -> Self:
        with atomic_folder(folder) as draft:
            freeze(entries, card.classes, draft / "data")
            shutil.copyfile(parent, cls(draft).parent)
            settings = {"format": FORMAT, "card": json.loads(card.to_json()), "recipe": recipe.model_dump()}
            (draft / "job.json").write_text(json.dumps(settings, indent=1))
        return cls(folder)

    def settings(self) -> tuple[Card, Recipe]:
        with reading(path := self.folder / "job.json"):
            settings = json.loads(path.read_text())
            if settings["format"] > FORMAT:
                raise UserError(f"it has job format {settings['format']}, which needs a newer napari-mcaunet.")
            return Card.from_dict(settings["card"]), Recipe.model_validate(settings["recipe"])

    def start(self) -> subprocess.Popen[bytes]:
        """Start or resume it in a process that outlives this one, and that leaves the reader a core."""
        (self.folder / "cancel").unlink(missing_ok=True)
        self.record(State.QUEUED)
        cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
        threads = str(max(cores - 1, 1))
        flags = getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0) | getattr(subprocess, "DETACHED_PROCESS", 0)
        with (self.folder / "log.txt").open("ab") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "mcaunet_training.jobs", str(self.folder.absolute())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | {"OMP_NUM_THREADS": threads, "MKL_NUM_THREADS": threads},
                start_new_session=True,
                creationflags=flags,
            )
        threading.Thread(target=process.wait, daemon=True).start()
        return process

    def cancel(self) -> None:
        (self.folder / "cancel").touch()

    def lock(self) -> FileLock:
        return FileLock(self.folder / "running.lock", mode=0o660)

    def record(self, state: State, message: str = "") -> None:
        with atomic_path(self.folder / "status.json") as draft:
            draft.write_text(json.dumps({"state": state, "message": message, "time": time.time()}))

    def status(self) -> tuple[State, str]:
        """The state, and for a failure its cause."""
        try:
            with self.lock().acquire(blocking=False):
                alive, noted = False, self._noted()
        except Timeout:
            alive, noted = True, self._noted()
        state = State(noted["state"])
        if self.model.exists():
            return State.DONE, ""
        if not state.active or alive or (state is State.QUEUED and time.time() - noted["time"] < _STARTING_SECONDS):
            return state, noted["message"]
        if shutil.disk_usage(self.folder).free < 1 << 20:  # then the job could not even say so
            return State.FAILED, "The disk is full."
        return State.INTERRUPTED, "It was killed, perhaps for lack of memory, or the computer was switched off."

    def _noted(self) -> dict[str, Any]:
        path = self.folder / "status.json"
        noted: dict[str, Any] = (
            json.loads(path.read_text()) if path.exists() else {"state": "interrupted", "message": ""}
        )
        return noted

    def curve(self) -> list[tuple[float, float]]:
        """The share done and the loss, for each step so far."""
        lines = self.progress_file.read_text().split("\n")[:-1] if self.progress_file.exists() else []
        steps = {cells[0]: (float(cells[1]), float(cells[2])) for line in lines if len(cells := line.split()) == 3}
        return list(steps.values())


def list_jobs(folder: Path) -> list[Job]:
    """Oldest first."""
    return [Job(path.parent) for path in sorted(folder.glob("[!.]*/job.json"))]
