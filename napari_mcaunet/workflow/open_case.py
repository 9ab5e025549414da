"""A case that one reader has open: locked, saving itself, and ready for proposals."""

from collections.abc import Iterable

import numpy as np
from filelock import FileLock

from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.review.case import FIRST_PROPOSAL, NEW_PROPOSAL, Case, Event
from napari_mcaunet.review.edits import Layer
from napari_mcaunet.review.measure.measuring import burden
from napari_mcaunet.review.overview import Overview
from napari_mcaunet.review.store.autosave import Autosaver, lock_reading
from napari_mcaunet.review.store.cases import ADJUDICATED, CaseRow, NewCase, add_cases, list_cases
from napari_mcaunet.review.store.project import Project, is_project
from napari_mcaunet.review.store.readings import Reading, get_reading, load_case
from napari_mcaunet.workflow.models import Model, active_model, find_model, joined_classes
from napari_mcaunet.workflow.proposing import Proposal, estimate, propose
from napari_mcaunet.workflow.results import segmentation_of
from napari_mcaunet.workflow.segmentation import Segmentation


class OpenCase:
    """`reader` names whose labels these are, and `author` who is at work; they differ for an adjudicator."""

    def __init__(self, project: Project, row: CaseRow, scan: Scan, reader: str, author: str, *, blind: bool) -> None:
        self.project, self.row, self.blind = project, row, blind
        self._lock: FileLock = lock_reading(project, row.id, reader)
        try:
            self.reading: Reading = get_reading(project, row.id, reader)
            classes = project.classes(scan.modality)
            hidden = blind and not self.reading.touched
            self.case = Case(scan, classes) if hidden else load_case(project, self.reading, scan, classes)
        except BaseException:
            self._lock.release()
            raise
        self.overview = Overview(self.case)
        self.case.listeners.append(self._follow_proposals)  # before the saver's, whose journal names the model
        self._attach(author)
        if hidden and self.reading.model:
            self.reading.model, self.reading.outdated = "", frozenset()
            self.saver.mark_all()

    def _attach(self, author: str) -> None:
        self.saver = Autosaver(self.project, self.case, self.reading, author)
        self.saver.summarise = self._summarise

    def _follow_proposals(self, event: Event) -> None:
        """Keep the reading's model, threshold and outdated slices those of the case."""
        case, reading = self.case, self.reading
        if case.model != reading.model:
            renewing = event.action in (FIRST_PROPOSAL, NEW_PROPOSAL)
            reading.outdated = frozenset(np.flatnonzero(case.proposed).tolist() if renewing else ())
        reading.outdated = self._unapproved(reading.outdated)
        reading.threshold, reading.model = case.threshold, case.model

    def _summarise(self) -> None:
        self.reading.burden = burden(self.case.scan, self.case.findings, self.case.anatomy)

    def plan(self, model: Model | None = None) -> tuple[Model, frozenset[int]]:
        """The model to run and the slices that take its proposal.

        A model that the reader asks for proposes everywhere. Unasked, an untouched case follows the active model,
        and any other keeps its own model and labels.
        """
        if self.blind:
            raise UserError("The model is hidden in blind mode.")
        if model and model.card.modality is not self.case.scan.modality:
            raise UserError(
                f"This is a {self.case.scan.modality.noun}, but the model reads a {model.card.modality.noun}."
            )
        own = find_model(self.project, self.reading.model) if self.reading.touched else None
        chosen = model or own or active_model(self.project, self.case.scan.modality)
        renewed = model is not None or (not self.reading.touched and chosen.hash != self.reading.model)
        return chosen, self._unapproved(range(len(self.case))) if renewed else self.unsegmented

    @property
    def unsegmented(self) -> frozenset[int]:
        """The slices that a cancelled or failed run did not reach."""
        return self._unapproved(self.reading.outdated.union(np.flatnonzero(~self.case.proposed).tolist()))

    def _unapproved(self, slices: Iterable[int]) -> frozenset[int]:
        return frozenset(index for index in slices if not self.case.is_approved(index))

    def take(self, proposal: Proposal) -> None:
        """On the thread that edits the case."""
        self.case.prediction = proposal.prediction
        if proposal.planes is not None:
            findings, anatomy = proposal.planes
            self.case.propose(proposal.index, findings, anatomy, proposal.prediction.model)
            self.reading.outdated -= {proposal.index}
            self.saver.note_proposal(proposal.prediction.model, proposal.index, proposal.packed)

    def segment(self, model: Model | None = None, device: str = "auto") -> None:
        """The whole of it at once, for scripts."""
        for proposal in propose(self.project, self.case.scan, *self.plan(model), device=device):
            self.take(proposal)
        self.note_estimates()

    def note_estimates(self) -> None:
        prediction, scan = self.case.prediction, self.case.scan
        if prediction and prediction.complete and prediction.model == active_model(self.project, scan.modality).hash:
            estimate(self.project, self.row.id, scan, prediction)

    @property
    def overrules_unchanged(self) -> bool:
        """Whether an adjudicator's approval would put a bare proposal in the place of the readers' labels."""
        others = self.reading.reader == ADJUDICATED and self.row.readers not in ("", ADJUDICATED)
        return others and not (self.case.approved or self.overview.any_edited)

    @property
    def unseen(self) -> int:
        return int(np.count_nonzero(~self.case.seen))

    def approve(self, slices: Iterable[int] | None = None) -> None:
        """Slices, or the whole case. Those that were never on view are approved but not taught."""
        self.case.approve(range(len(self.case)) if slices is None else slices)
        if slices is None:
            self.mark("")

    def mark(self, mark: str) -> None:
        if mark != self.reading.mark:
            self.reading.mark = mark
            self.saver.log(mark or "unmark")

    def other(self, reading: Reading, revision: int | None = None) -> Case:
        """An earlier revision, or another reader's labels, to look at or to `case.restore`."""
        if self.blind and reading.reader != self.reading.reader:
            raise UserError("Other readers are hidden in blind mode.")
        return load_case(self.project, reading, self.case.scan, self.case.classes, revision)

    def take_labels(self, other: Case) -> None:
        """A colleague's labels, without their approval. Where they had no anatomy, as in blind mode, ours stays."""
        other.approvals = [None] * len(other)
        for index in np.flatnonzero(~other.proposed):
            if not other.origins[Layer.ANATOMY][index].any():
                other.anatomy[index] = self.case.anatomy[index]
                other.origins[Layer.ANATOMY][index] = self.case.origins[Layer.ANATOMY][index]
        self.case.restore(other)

    def result(self) -> Segmentation:
        return segmentation_of(self.project, self.case, self.reading)

    def move_to(self, project: Project) -> None:
        """Go on in another project, when this one can no longer be written."""
        scan, reader, rows = self.case.scan, self.reading.reader, list_cases(project)
        classes = joined_classes(project, scan.modality, self.case.classes, "this case") if rows else self.case.classes
        number = next((row.id for row in rows if row.key == scan.key), None) or _add_case(project, scan)
        there = get_reading(project, number, reader)
        renamed = there == self.saver.written and not is_project(self.project.folder)
        if (there.touched or there.mark or there.comment) and not renamed:
            raise UserError(f"{project.folder} holds other work of yours on this case; choose an empty folder.")
        project.set_setting(f"classes/{scan.modality}", classes.to_dict())
        if renamed:
            self._lock.release()  # it has moved with the folder
        lock = lock_reading(project, number, reader)
        self.case.classes = classes
        self.saver.abandon()
        self._lock.release()
        self.project, self._lock, self.reading.case_id = project, lock, number
        (self.row,) = list_cases(project, self.reading.reader, case_id=number)
        self._attach(self.saver.author)
        self.saver.mark_all()
        self.saver.log("saved elsewhere")
        self.saver.flush()

    def close(self) -> None:
        """Raises StoreError, and stays open, if the work cannot be saved."""
        self.saver.close()
        self._lock.release()

    def discard(self) -> None:
        self.saver.abandon()
        self._lock.release()

    def __enter__(self) -> "OpenCase":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _add_case(project: Project, scan: Scan) -> int:
    """The project keeps the pixels itself if their files have gone."""
    reachable = scan.source is not None and all(path.exists() for path in scan.source.paths)
    kept = scan if reachable else Scan(scan.pixels, scan.modality, scan.key, scan.name, scan.geometry, scan.details)
    return add_cases(project, [NewCase.of(project, kept)])[0]
