"""A reader's labels as a Segmentation, to export or report."""

import numpy as np

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.model.card import Card
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Layer
from napari_mcaunet.review.store.cases import CaseRow, load_scan
from napari_mcaunet.review.store.project import Project, StoreError
from napari_mcaunet.review.store.readings import Reading, load_case, stored_proposals
from napari_mcaunet.workflow.models import find_model
from napari_mcaunet.workflow.segmentation import Segmentation


def segmentation_of(project: Project, case: Case, reading: Reading) -> Segmentation:
    """It shares the case's arrays. It is made even when the project cannot be read, so that work can be rescued."""
    corrected = {0} if case.origins[Layer.ANATOMY].any() else set()
    edited = {
        index: mask for index, plane in enumerate(case.origins[Layer.FINDINGS]) if (mask := plane.ravel() > 0).any()
    }
    for index, mask in edited.items():
        corrected |= _numbers(case.findings[index].ravel()[mask])
    card = None
    try:
        for index, proposal in stored_proposals(project, reading):
            if index in edited:
                corrected |= _numbers(proposal[edited[index]])
        model = find_model(project, reading.model)
        card = model.card if model else None
    except StoreError:
        corrected |= set(case.classes.numbers) if edited else set()
    approved_by = reading.reader if case.approved and not reading.mark else ""
    return Segmentation(
        case.scan,
        case.findings,
        case.anatomy,
        case.classes,
        reading.model,
        card,
        case.prediction,
        frozenset(corrected),
        approved_by,
        reading.eye,
        reading.fovea,
        reading.mark,
        gaps(case, reading),
        _unassessed(case, card),
    )


def _unassessed(case: Case, card: Card | None) -> frozenset[int]:
    """Each slice was searched for the classes that it was approved for, or else for those of its model."""
    sought = (card or case).classes.numbers
    return frozenset(case.classes.numbers).difference(
        frozenset.intersection(*(frozenset(approval or sought) for approval in set(case.approvals)))
    )


def gaps(case: Case, reading: Reading) -> tuple[str, ...]:
    blank = [case.is_blank(index) for index in range(len(case))]
    unseen = np.count_nonzero(~case.seen & ~np.array(blank)) if case.approved else 0
    notes = (
        (sum(blank), "were neither segmented nor read, so the measurements leave them out."),
        (len(reading.outdated), "still hold the proposals of an earlier model."),
        (unseen, "were approved without being viewed."),
    )
    return tuple(f"Incomplete: {count} of {len(case)} slices {text}" for count, text in notes if count)


def _numbers(values: np.ndarray) -> set[int]:
    return set(np.flatnonzero(np.bincount(values)).tolist()) - {0}


def stored_case(project: Project, row: CaseRow, reading: Reading) -> Case:
    return load_case(project, reading, load_scan(project, row), project.classes(Modality(row.modality)))
