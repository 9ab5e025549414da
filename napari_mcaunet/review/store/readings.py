"""One reader's work on one case: its notes, its revisions, and the proposals it started from."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple, Self

import numpy as np

from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.scan import LabelMap, Scan
from napari_mcaunet.review.case import Approval, Case
from napari_mcaunet.review.edits import Threshold
from napari_mcaunet.review.store.cases import work_status
from napari_mcaunet.review.store.planes import pack, unpack
from napari_mcaunet.review.store.project import Project, now

_JSON_FIELDS = ("fovea", "seen", "view")


@dataclass
class Reading:
    """All of a reading but its pixels."""

    case_id: int
    reader: str
    touched: bool = False
    """Whether the reader has edited or approved anything."""
    approved: bool = False
    mark: str = ""
    """'flagged' or 'ungradable'."""
    comment: str = ""
    grade: str = ""
    eye: str = ""
    """As the grader confirmed it."""
    fovea: list[float] | None = None
    model: str = ""
    """The hash of the model whose proposal the labels began as."""
    seen: list[int] = field(default_factory=list)
    view: dict[str, Any] = field(default_factory=dict)
    """Where the reader left off: place, window, threshold and outdated slices."""
    burden: float | None = None
    seconds: float = 0.0

    @property
    def status(self) -> str:
        return work_status(self.mark, approved=self.approved)

    @property
    def threshold(self) -> Threshold:
        offsets = {int(number): value for number, value in self.view.get("offsets", {}).items()}
        return Threshold(tuple(self.view.get("sides", (0,))), offsets)

    @threshold.setter
    def threshold(self, new: Threshold) -> None:
        offsets = {str(number): value for number, value in new.offsets.items()}
        self.view = self.view | {"sides": list(new.sides), "offsets": offsets}

    @property
    def outdated(self) -> frozenset[int]:
        """The slices that still hold the proposal of the model before `model`."""
        return frozenset(self.view.get("outdated", ()))

    @outdated.setter
    def outdated(self, new: frozenset[int]) -> None:
        self.view = self.view | {"outdated": sorted(new)}

    @classmethod
    def from_row(cls, row: sqlite3.Row) -> Self:
        return cls(**{name: json.loads(value) if name in _JSON_FIELDS else value for name, value in dict(row).items()})

    def write(self, db: sqlite3.Connection) -> None:
        names = [each.name for each in fields(self)]
        values = [json.dumps(getattr(self, name)) if name in _JSON_FIELDS else getattr(self, name) for name in names]
        db.execute(f"REPLACE INTO readings ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})", values)


class StoredSlice(NamedTuple):
    number: int
    approval: Approval
    proposed: bool
    packed: bytes

    @classmethod
    def of(cls, case: Case, index: int) -> Self:
        with case.lock:
            planes = np.stack([each[index] for each in (*case.labels, *case.origins)])
            approval, proposed = case.approvals[index], bool(case.proposed[index])
        return cls(index, approval, proposed, pack(planes))


class Revision(NamedTuple):
    id: int
    time: str
    actions: str


def list_readings(project: Project, case_id: int | None = None) -> list[Reading]:
    where, values = ("", ()) if case_id is None else ("WHERE case_id = ?", (case_id,))
    with project.read() as db:
        return [Reading.from_row(row) for row in db.execute(f"SELECT * FROM readings {where} ORDER BY 1, 2", values)]


def get_reading(project: Project, case_id: int, reader: str) -> Reading:
    return next((each for each in list_readings(project, case_id) if each.reader == reader), Reading(case_id, reader))


def write_revision(db: sqlite3.Connection, reading: Reading, actions: str, slices: Iterable[StoredSlice]) -> None:
    key = (reading.case_id, reading.reader)
    revision = db.execute("INSERT INTO revisions VALUES (NULL, ?, ?, ?, ?)", (*key, now(), actions)).lastrowid
    db.executemany(
        "INSERT INTO slices VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(*key, each.number, revision, json.dumps(each.approval), each.proposed, each.packed) for each in slices],
    )


def list_revisions(project: Project, reading: Reading) -> list[Revision]:
    """Newest first."""
    query = "SELECT id, time, actions FROM revisions WHERE case_id = ? AND reader = ? ORDER BY id DESC"
    with project.read() as db:
        return [Revision(*row) for row in db.execute(query, (reading.case_id, reading.reader))]


def stored_slices(project: Project, reading: Reading, revision: int | None = None) -> list[StoredSlice]:
    """Each slice as it stood at a revision, by default the newest."""
    query = """
        SELECT slice, approval, proposed, planes FROM slices JOIN (
            SELECT case_id, reader, slice, max(revision) AS revision FROM slices
            WHERE case_id = ? AND reader = ? AND revision <= coalesce(?, revision) GROUP BY slice
        ) USING (case_id, reader, slice, revision) ORDER BY slice
    """
    with project.read() as db:
        rows = db.execute(query, (reading.case_id, reading.reader, revision)).fetchall()
    return [
        StoredSlice(index, None if approval == "null" else tuple(json.loads(approval)), bool(proposed), packed)
        for index, approval, proposed, packed in rows
    ]


def load_case(project: Project, reading: Reading, scan: Scan, classes: ClassSet, revision: int | None = None) -> Case:
    case = Case(scan, classes)
    for stored in stored_slices(project, reading, revision):
        planes = unpack(stored.packed).reshape(4, *scan.shape[1:])
        for target, plane in zip((*case.labels, *case.origins), planes, strict=True):
            if plane.any():  # pages of zeros that are never written take no memory
                target[stored.number] = plane
        case.approvals[stored.number], case.proposed[stored.number] = stored.approval, stored.proposed
    case.seen[reading.seen], case.threshold, case.model = True, reading.threshold, reading.model
    return case


def stored_proposals(project: Project, reading: Reading) -> Iterator[tuple[int, LabelMap]]:
    """The findings that the reading's model proposed for each slice, flat."""
    query = "SELECT slice, planes FROM proposals WHERE case_id = ? AND model = ? ORDER BY slice"
    with project.read() as db:
        rows = db.execute(query, (reading.case_id, reading.model)).fetchall()
    return ((index, unpack(packed).reshape(2, -1)[0]) for index, packed in rows)
