"""The cases of a project: where their scans lie, and the worklist's view of them."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Self

from napari_mcaunet.imaging.arrays import COPY_SUFFIX, write_copy
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import read_scan
from napari_mcaunet.imaging.scan import Details, Scan, Source
from napari_mcaunet.review.store.project import Project

ADJUDICATED = "(adjudicated)"
"""The reader under whom an adjudicator's labels are kept."""


class Status(StrEnum):
    NEW = "new"
    IN_PROGRESS = "in progress"
    APPROVED = "approved"
    FLAGGED = "flagged"
    UNGRADABLE = "ungradable"
    IN_DISPUTE = "in dispute"


def work_status(mark: str, *, approved: bool) -> str:
    """Of a reading that holds work."""
    return mark or (Status.APPROVED if approved else Status.IN_PROGRESS).value


class MovedScanError(UserError):
    """A case's files are not where they were."""


@dataclass(frozen=True)
class NewCase:
    key: str
    modality: Modality
    name: str
    details: Details
    source: Source

    @classmethod
    def of(cls, project: Project, scan: Scan) -> Self:
        """Pixels with no file of their own are copied into the project."""
        source = scan.source
        if source is None:
            source = Source((project.subfolder("scans") / f"{scan.key}{COPY_SUFFIX}",))
            if not source.paths[0].exists():
                write_copy(source.paths[0], scan)
        return cls(scan.key, scan.modality, scan.name, scan.details, source)


class CaseRow(NamedTuple):
    """One line of the worklist, as one reader sees it."""

    id: int
    key: str
    modality: str
    name: str
    patient: str
    patient_id: str
    patient_name: str
    date: str
    description: str
    status: str
    readers: str
    burden: float | None
    doubt: float | None
    comment: str


def add_cases(project: Project, cases: Iterable[NewCase]) -> list[int]:
    """A scan that is known already keeps its case and labels, and is only given its new place."""
    numbers = []
    with project.write() as db:
        for case in cases:
            d = case.details
            patient = hashlib.sha256(d.patient_id.encode()).hexdigest()[:32] if d.patient_id else case.key
            db.execute(
                "INSERT OR IGNORE INTO cases VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)",
                (
                    case.key,
                    case.modality,
                    case.name,
                    patient,
                    d.patient_id,
                    d.patient_name,
                    d.date,
                    d.description,
                    d.eye,
                ),
            )
            (number,) = db.execute("SELECT id FROM cases WHERE key = ?", (case.key,)).fetchone()
            db.execute("INSERT OR REPLACE INTO sources VALUES (?, ?)", (number, _source_text(project, case.source)))
            numbers.append(number)
    return numbers


def _source_text(project: Project, source: Source) -> str:
    """Files inside the project are stored relative to it, so that it can move."""
    inside = all(path.is_relative_to(project.folder) for path in source.paths)
    paths = [(path.relative_to(project.folder) if inside else path).as_posix() for path in source.paths]
    return json.dumps({"paths": paths, "selector": source.selector})


def case_source(project: Project, case_id: int) -> Source:
    with project.read() as db:
        stored = json.loads(db.execute("SELECT source FROM sources WHERE case_id = ?", (case_id,)).fetchone()[0])
    return Source(tuple(project.folder / Path(path) for path in stored["paths"]), stored["selector"])


def load_scan(project: Project, case: CaseRow) -> Scan:
    source = case_source(project, case.id)
    if missing := next((path for path in source.paths if not path.exists()), None):
        raise MovedScanError(f"{missing} is no longer there; point the project at the folder it has moved to.")
    scan = read_scan(source)
    if scan.key != case.key:
        raise MovedScanError(f"{source.paths[0]} now holds another scan; point the project at the original.")
    return scan


def list_cases(project: Project, reader: str = "", *, blind: bool = False, case_id: int | None = None) -> list[CaseRow]:
    """A blind reader sees nothing of the model or of other readers."""
    query = """
        SELECT c.id, c.key, c.modality, c.name, c.patient, c.patient_id, c.patient_name, c.date, c.description,
            CASE WHEN r.mark != '' THEN r.mark WHEN r.approved THEN 'approved' WHEN r.touched THEN 'in progress'
                ELSE 'new' END,
            coalesce((SELECT group_concat(o.reader, ', ') FROM readings o
                WHERE o.case_id = c.id AND (o.touched OR o.mark != '') AND (NOT :blind OR o.reader = :reader)), ''),
            CASE WHEN r.touched THEN r.burden WHEN NOT :blind THEN c.burden END,
            CASE WHEN NOT :blind THEN c.doubt END,
            coalesce(r.comment, '')
        FROM cases c LEFT JOIN readings r ON r.case_id = c.id AND r.reader = :reader
    """
    with project.read() as db:
        db.row_factory = None
        ending = "ORDER BY c.id" if case_id is None else "WHERE c.id = :id"
        rows = db.execute(query + ending, {"reader": reader, "blind": blind, "id": case_id}).fetchall()
    return list(map(CaseRow._make, rows))


def set_estimates(project: Project, case_id: int, burden: float | None, doubt: float) -> None:
    with project.write() as db:
        db.execute("UPDATE cases SET burden = ?, doubt = ? WHERE id = ?", (burden, doubt, case_id))
