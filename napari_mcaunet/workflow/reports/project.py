"""The report on a project: progress, reading time, agreement, and the correction that each model needed."""

from collections import Counter

import numpy as np

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.review.agreement import agreement
from napari_mcaunet.review.measure.results import number_text
from napari_mcaunet.review.store.cases import CaseRow, Status, list_cases
from napari_mcaunet.review.store.planes import unpack
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.review.store.readings import Reading, stored_proposals, stored_slices
from napari_mcaunet.review.teaching import counting_reading, readings_by_case
from napari_mcaunet.workflow.models import find_model
from napari_mcaunet.workflow.reports.case import case_row
from napari_mcaunet.workflow.reports.document import Document, Section
from napari_mcaunet.workflow.results import segmentation_of, stored_case


def project_document(project: Project, *, names: bool = False, measured: bool = False) -> Document:
    """`measured` reads every scan that a reader has worked on, for the CSV's measurements."""
    cases, readings = list_cases(project), readings_by_case(project)
    counting = {case.id: counting_reading(project, readings.get(case.id, [])) for case in cases}
    rows = [_row(project, case, counting[case.id], names, measured) for case in cases]
    statuses = Counter(row["status"] for row in rows)
    worked = [reading for own in readings.values() for reading in own if reading.touched]
    agreed = [
        [" and ".join(each.readers), each.finding, str(each.slices), number_text(each.dice), number_text(each.kappa)]
        for modality in Modality
        for each in agreement(
            project, (readings.get(c.id, []) for c in cases if c.modality == modality), project.classes(modality)
        )
    ]
    sections = [
        Section(
            "Progress",
            table=[["status", "cases"], *([s, str(statuses[s])] for s in Status if statuses[s])],
        ),
        Section("Reading time", ["Active time: pauses of over 30 seconds do not count."], _times(worked)),
        Section(
            "Agreement",
            [
                "Pooled over the slices that both readers approved."
                if agreed
                else "No two readers have approved the same slice."
            ],
            [["readers", "class", "slices", "Dice", "kappa"], *agreed] if agreed else [],
        ),
        Section(
            "Correction that each model needed",
            ["Changed pixels are a share of those that the proposal or the approved labels mark."],
            _corrections(project, [reading for reading in worked if reading.approved and reading.model]),
        ),
    ]
    done = statuses[Status.APPROVED]
    return Document(
        "Project summary", f"{done} of {len(cases)} cases approved.", done == len(cases), {}, sections, rows
    )


def _row(project: Project, case: CaseRow, reading: Reading | None, names: bool, measured: bool) -> dict[str, object]:
    identity = {"patient name": case.patient_name, "patient ID": case.patient_id, "file": case.name} if names else {}
    row: dict[str, object] = {"case": case.key[:8], **identity, "modality": case.modality, "date": case.date}
    if reading is None:
        return row | {"status": (Status.IN_DISPUTE if case.readers else Status.NEW).value, "reader": case.readers}
    row |= {
        "status": reading.status,
        "reader": reading.reader,
        "comment": reading.comment,
        "grade": reading.grade,
        "seconds": round(reading.seconds, 1),
    }
    if measured and reading.mark != Status.UNGRADABLE:
        try:
            return (
                row
                | case_row(segmentation_of(project, stored_case(project, case, reading), reading), names=names)
                | row
            )
        except UserError:
            row["notes"] = "The scan could not be read, so it is not measured."
    return row


def _times(readings: list[Reading]) -> list[list[str]]:
    table = [["reader", "approved cases", "minutes in all", "median seconds a case"]]
    for reader in sorted({each.reader for each in readings}):
        own = [each for each in readings if each.reader == reader]
        done = [each.seconds for each in own if each.approved]
        median = float(np.median(done)) if done else None
        table.append([reader, str(len(done)), number_text(sum(each.seconds for each in own) / 60), number_text(median)])
    return table


def _corrections(project: Project, readings: list[Reading]) -> list[list[str]]:
    table = [["model", "approved cases", "approved unchanged", "pixels changed (%)", "median seconds"]]
    for digest in dict.fromkeys(each.model for each in readings):
        own = [each for each in readings if each.model == digest]
        counts = np.zeros((len(own), 2))
        for count, reading in zip(counts, own, strict=True):
            final = {each.number: each.packed for each in stored_slices(project, reading)}
            for index, proposal in stored_proposals(project, reading):
                labels = unpack(final[index]).reshape(4, -1)[0]
                count += np.count_nonzero(labels != proposal), np.count_nonzero(labels | proposal)
        model, share = find_model(project, digest), 100 * counts[:, 0].sum() / max(counts[:, 1].sum(), 1)
        figures = (len(own), int(np.sum(counts[:, 0] == 0)), share, float(np.median([each.seconds for each in own])))
        table.append([model.title if model else digest, *map(number_text, figures)])
    return table
