"""Keep an open case on disk, from a thread of its own so that a slow share never holds the window."""

import copy
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from filelock import FileLock, Timeout

from napari_mcaunet.imaging.errors import UserError, describe
from napari_mcaunet.review.case import FIRST_PROPOSAL, NEW_PROPOSAL, Case, Event
from napari_mcaunet.review.store import journal
from napari_mcaunet.review.store.project import Project, StoreError, now
from napari_mcaunet.review.store.readings import Reading, StoredSlice, write_revision

DELAY = 0.4
"""Seconds between writes."""
PAUSE = 30.0
"""A longer gap between two signs of life is a break, and no reading time."""


def lock_reading(project: Project, case_id: int, reader: str) -> FileLock:
    """Only one window edits a reading. The system frees the lock when its process dies."""
    path = project.subfolder("locks") / f"{case_id}-{reader.encode().hex()[:200]}"
    lock = FileLock(path, thread_local=False, mode=0o660)
    try:
        lock.acquire(blocking=False)
    except Timeout as error:
        raise UserError(f"{reader} has this case open in another window; close it there first.") from error
    return lock


@dataclass
class _Pending:
    slices: set[int] = field(default_factory=set)
    entries: list[journal.Entry] = field(default_factory=list)
    last_slices: frozenset[int] = frozenset()
    """Those of the last entry."""
    proposals: list[tuple[str, int, bytes]] = field(default_factory=list)


class Autosaver:
    """Changes to `case` and to `reading` reach the store within about `DELAY`. What fails is kept and tried again."""

    def __init__(self, project: Project, case: Case, reading: Reading, author: str) -> None:
        self.project, self.case, self.reading, self.author = project, case, reading, author
        self.failure = ""
        """Why the last write failed, or nothing."""
        self.summarise: Callable[[], None] = lambda: None
        """Brings the reading's derived fields up to date, before labels are written."""
        self._pending = _Pending()
        self.written = copy.deepcopy(reading)
        self._last_sign, self._journalled = time.monotonic(), reading.seconds
        self._guard, self._writing, self._stop = threading.Lock(), threading.Lock(), threading.Event()
        case.listeners.append(self._on_event)
        threading.Thread(target=self._run, name="autosave", daemon=True).start()

    def note_activity(self, *, resumed: bool = False) -> None:
        """`resumed` says that the reader was elsewhere until now."""
        moment = time.monotonic()
        if not resumed and moment - self._last_sign < PAUSE:
            self.reading.seconds += moment - self._last_sign
        self._last_sign = moment

    def note_proposal(self, model: str, index: int, packed: bytes) -> None:
        with self._guard:
            self._pending.proposals.append((model, index, packed))

    def log(self, action: str, slices: frozenset[int] = frozenset(), pixels: int = 0) -> None:
        spent, self._journalled = self.reading.seconds - self._journalled, self.reading.seconds
        entry = journal.Entry(
            now(), self.author, self.case.scan.key, action, len(slices), pixels, self.reading.model, spent
        )
        with self._guard:
            entries = self._pending.entries
            if entries and entries[-1].action == action:  # the dabs of one stroke, or the slices of one proposal
                last, slices = entries.pop(), slices | self._pending.last_slices
                entry = entry._replace(
                    slices=len(slices), pixels=last.pixels + pixels, active_seconds=last.active_seconds + spent
                )
            self._pending.last_slices = slices
            entries.append(entry._replace(active_seconds=round(entry.active_seconds, 3)))

    def mark_all(self) -> None:
        with self._guard:
            self._pending.slices.update(range(len(self.case)))

    def flush(self) -> None:
        """Write now. Raises StoreError if it cannot."""
        with self._writing:
            with self._guard:
                pending, self._pending = self._pending, _Pending()
            try:
                self._write(pending)
                self.failure = ""
            except Exception as error:
                with self._guard:
                    self._pending.slices |= pending.slices
                    self._pending.entries[:0] = pending.entries
                    self._pending.proposals[:0] = pending.proposals
                self.failure = describe(error)
                raise StoreError(self.failure) from error

    def close(self) -> None:
        """Write what is left and stop. If the write fails, it goes on trying."""
        self.flush()
        self.abandon()

    def abandon(self) -> None:
        self._stop.set()
        self.case.listeners.remove(self._on_event)

    def _on_event(self, event: Event) -> None:
        if event.action not in (FIRST_PROPOSAL, NEW_PROPOSAL):
            self.reading.touched = True
            self.note_activity()
        with self._guard:
            self._pending.slices |= event.slices
        self.log(event.action, event.slices, sum(change.where.size for change in event.changes))

    def _run(self) -> None:
        while not self._stop.wait(DELAY):
            try:
                self.flush()
            except StoreError:
                continue

    def _write(self, pending: _Pending) -> None:
        self.reading.approved = self.case.approved
        self.reading.seen = self.case.seen.nonzero()[0].tolist()
        if pending.slices:
            self.summarise()
        reading = copy.deepcopy(self.reading)
        if pending == _Pending() and reading == self.written:
            return
        slices = [StoredSlice.of(self.case, index) for index in sorted(pending.slices)]
        with self.project.write() as db:
            reading.write(db)
            if slices:
                write_revision(db, reading, ", ".join(dict.fromkeys(each.action for each in pending.entries)), slices)
            rows = [(reading.case_id, *each) for each in pending.proposals]
            db.executemany("INSERT OR IGNORE INTO proposals VALUES (?, ?, ?, ?)", rows)
            journal.append(db, pending.entries)
        self.written = reading
