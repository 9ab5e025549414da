"""A project's corrections as a data set. Patients that it holds out have the split 'test'."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from mcaunet_training.datasets.entry import Entry, Notify, Truth
from napari_mcaunet.imaging.classes import ClassSet, Modality
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.review.store.cases import load_scan
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.review.teaching import Taught, lessons, patient_splits, taught_cases


def project_entries(project: Project, modality: Modality | None = None) -> list[Entry]:
    splits = patient_splits(project)
    return [
        taught_entry(project, each, splits.get(each.case.patient, "train"))
        for each in taught_cases(project, modality)[0]
    ]


def taught_entry(project: Project, taught: Taught, split: str, most: int | None = None) -> Entry:
    """With `most`, only that many slices are taken: the edited ones first, each kind spread evenly."""
    columns = {"split": split, "modality": taught.case.modality, "reader": taught.reading.reader}
    truths = partial(_truths, project, taught, most)
    return Entry(taught.case.name, taught.case.patient, partial(load_scan, project, taught.case), truths, columns)


def _truths(
    project: Project, taught: Taught, most: int | None, scan: Scan, classes: ClassSet, notify: Notify
) -> Iterator[Truth]:
    chosen = set(taught.slices)
    for finding in project.classes(scan.modality).findings:
        if finding.number not in classes.numbers:
            notify(f"Label {finding.name} is no class of the model, and counts as background.")
    if most is not None and len(chosen) > most:
        edited = _spread([each.index for each in lessons(project, taught.reading) if each.edited], most * 3 // 4)
        chosen = {*edited, *_spread(sorted(chosen - set(edited)), most - len(edited))}
    for lesson in lessons(project, taught.reading, scan.shape[1:]):
        if lesson.index in chosen:
            yield Truth(lesson.index, *lesson.masks(classes), edited=lesson.planes[2:].max(axis=0) > 0)


def _spread(values: list[int], count: int) -> list[int]:
    return (
        values if len(values) <= count else [values[int(at)] for at in (np.arange(count) + 0.5) * len(values) / count]
    )
