"""One reader at work on one project."""

import getpass
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path

from napari_mcaunet.imaging.arguments import listed
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.discovery import Found, find_scans
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import read_scan
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.review.store.cases import ADJUDICATED, CaseRow, NewCase, Status, add_cases, list_cases, load_scan
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.review.store.readings import list_readings
from napari_mcaunet.review.teaching import counting_reading
from napari_mcaunet.workflow.models import active_model
from napari_mcaunet.workflow.open_case import OpenCase
from napari_mcaunet.workflow.predictors import get_predictor, ignore
from napari_mcaunet.workflow.proposing import estimate

_AT_ONCE = 200


@dataclass
class Added:
    cases: list[int] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


class Session:
    """Without a folder it uses the default project, and without a name the login's."""

    def __init__(
        self,
        project: Project | str | Path | None = None,
        reader: str = "",
        *,
        blind: bool = False,
        adjudicating: bool = False,
    ) -> None:
        self.project = project if isinstance(project, Project) else Project.create(project)
        self.author = reader.strip() or getpass.getuser()
        if len(self.author) > 64 or self.author == ADJUDICATED:
            raise UserError(f"A reader's name has at most 64 characters, and is not '{ADJUDICATED}'.")
        self.blind, self.adjudicating = blind, adjudicating
        self.reader = ADJUDICATED if adjudicating else self.author

    def cases(self) -> list[CaseRow]:
        return list(map(self._as_seen, self.own_cases()))

    def own_cases(self) -> list[CaseRow]:
        """With the status of this reader's own work, which is quick even for an adjudicator."""
        return list_cases(self.project, self.reader, blind=self.blind)

    def row(self, case_id: int) -> CaseRow:
        (row,) = list_cases(self.project, self.reader, blind=self.blind, case_id=case_id)
        return self._as_seen(row)

    def _as_seen(self, row: CaseRow) -> CaseRow:
        """Until an adjudicator works on a case, its status is that which its readers have brought it to."""
        if not (self.adjudicating and row.readers and row.status == Status.NEW):
            return row
        reading = counting_reading(self.project, list_readings(self.project, row.id))
        return row._replace(status=reading.status if reading else Status.IN_DISPUTE.value)

    def require_sight(self) -> None:
        if self.blind:
            raise UserError("The model and the other readers are hidden in blind mode.")

    def add(
        self,
        paths: Path | str | Iterable[Path | str],
        progress: Callable[[float], object] = ignore,
        *,
        known_only: bool = False,
    ) -> Added:
        """Add the scans in files and folders, without copying them. One that has moved finds its labels again."""
        listing = find_scans(listed(paths))
        added = Added(problems=[*listing.failed, *listing.skipped])
        known = {row.key for row in self.own_cases()} if known_only else None
        for start in range(0, len(listing.scans), _AT_ONCE):
            cases = []
            for number, found in enumerate(listing.scans[start : start + _AT_ONCE], start):
                try:
                    cases.append(self._new_case(found))
                except UserError as error:
                    added.problems.append(str(error))
                progress((number + 1) / len(listing.scans))
            added.cases += add_cases(self.project, [case for case in cases if known is None or case.key in known])
        return added

    def _new_case(self, found: Found) -> NewCase:
        """DICOM is known by its headers; anything else must be read."""
        if found.modality is None:
            return NewCase.of(self.project, read_scan(found.source))
        return NewCase(found.source.selector, found.modality, found.name, found.details, found.source)

    def open(self, what: int | Scan) -> OpenCase:
        """A case by its number, or a scan, which is added if it is new."""
        if isinstance(what, Scan):
            scan, row = what, self.row(add_cases(self.project, [NewCase.of(self.project, what)])[0])
        else:
            scan = load_scan(self.project, row := self.row(what))
        return OpenCase(self.project, row, scan, self.reader, self.author, blind=self.blind)

    @property
    def last_case(self) -> int | None:
        found: int | None = self.project.setting(f"last case/{self.reader}")
        return found

    @last_case.setter
    def last_case(self, case_id: int) -> None:
        self.project.set_setting(f"last case/{self.reader}", case_id)

    def by_usefulness(self, device: str = "auto", progress: Callable[[float], object] = ignore) -> list[CaseRow]:
        """The unread cases, those first that the active model would learn most from, one patient at a time."""
        unknown = [row for row in self.cases() if row.doubt is None and row.status == Status.NEW]
        for number, row in enumerate(unknown):
            try:
                predictor = get_predictor(active_model(self.project, Modality(row.modality)).path, device)
                estimate(self.project, row.id, load_scan(self.project, row), predictor)
            except UserError:
                continue  # it stays last, and opening it names the cause
            progress((number + 1) / len(unknown))
        rows, turns = self.cases(), dict[str, int]()
        for row in rows:
            turns[row.patient] = turns.get(row.patient, 0) + (row.status != Status.NEW)
        ranked = []
        for row in sorted((row for row in rows if row.status == Status.NEW), key=lambda row: -(row.doubt or 0)):
            ranked.append((turns[row.patient], row))
            turns[row.patient] += 1
        return [row for _, row in sorted(ranked, key=lambda pair: pair[0])]
