"""The append-only record of who did what."""

import sqlite3
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from napari_mcaunet.imaging.atomic import require_new
from napari_mcaunet.imaging.tables import write_csv
from napari_mcaunet.review.store.project import Project


class Entry(NamedTuple):
    time: str
    reader: str
    case_key: str
    action: str
    slices: int = 0
    pixels: int = 0
    model: str = ""
    active_seconds: float = 0.0
    """Since the reader's last entry, without pauses."""


def append(db: sqlite3.Connection, entries: Iterable[Entry]) -> None:
    db.executemany("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", entries)


def read_journal(project: Project) -> list[Entry]:
    with project.read() as db:
        return [Entry(*row) for row in db.execute(f"SELECT {', '.join(Entry._fields)} FROM journal ORDER BY id")]


def export_journal(project: Project, path: Path) -> None:
    require_new(path)
    write_csv(path, Entry._fields, (entry._asdict() for entry in read_journal(project)))
