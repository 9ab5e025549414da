"""Which of a project's labels count, and which of their pixels a model may learn from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from napari_mcaunet.imaging.classes import ClassSet, Modality
from napari_mcaunet.imaging.scan import LabelMap, Mask
from napari_mcaunet.review.case import Approval
from napari_mcaunet.review.edits import Origin
from napari_mcaunet.review.store.cases import ADJUDICATED, CaseRow, Status, list_cases
from napari_mcaunet.review.store.planes import unpack
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.review.store.readings import Reading, list_readings, stored_slices


@dataclass(frozen=True, eq=False)
class Lesson:
    """One slice that has something to teach."""

    index: int
    planes: LabelMap
    """Findings, anatomy, and the origins of each."""
    checked: Approval
    """The classes for which the whole slice was seen and approved."""
    proposed: bool

    @property
    def edited(self) -> bool:
        return bool(self.planes[2:].any())

    def masks(self, classes: ClassSet) -> tuple[Mask, Mask]:
        """Where each output is present, and where that is known."""
        findings, anatomy = self.planes[:2]
        set_finding, set_anatomy = self.planes[2:] == Origin.SET
        present = np.stack([*(findings == number for number in classes.numbers), anatomy > 0])
        if self.checked is None:
            return present, np.stack([*[set_finding] * len(classes.findings), set_anatomy])
        has_anatomy = self.proposed or self.planes[3].any()  # an empty map that nobody drew does not say "no lung"
        return present, np.array([*(number in self.checked for number in classes.numbers), has_anatomy])[:, None, None]


@dataclass(frozen=True)
class Taught:
    case: CaseRow
    reading: Reading
    slices: tuple[int, ...]
    whole: int
    """How many of the slices were seen and approved."""


def lessons(project: Project, reading: Reading, plane: tuple[int, ...] = (-1,)) -> Iterator[Lesson]:
    """Without `plane`, the planes come out flat."""
    seen = set(reading.seen)
    for stored in stored_slices(project, reading):
        planes = unpack(stored.packed).reshape(4, *plane)
        checked = stored.approval if stored.number in seen else None
        if checked is not None or (planes[2:] == Origin.SET).any():
            yield Lesson(stored.number, planes, checked, stored.proposed)


def counting_reading(project: Project, readings: list[Reading]) -> Reading | None:
    """The adjudicator's, else the only reader's, else one that all agree with. None means a dispute, or no work.

    Among readers who agree, one who flagged the case counts first.
    """
    worked = [each for each in readings if each.touched or each.mark]
    if len(worked) > 1:  # a stroke that was undone is no work
        worked = [each for each in worked if each.mark or _holds_work(project, each)] or worked
    if adjudicated := [each for each in worked if each.reader == ADJUDICATED]:
        return adjudicated[0]
    if len(worked) < 2:
        return next(iter(worked), None)
    if not all(_agree(project, a, b) for i, a in enumerate(worked) for b in worked[:i]):
        return None
    return max(worked, key=lambda each: (bool(each.mark), each.approved, _extent(project, each)))


def _holds_work(project: Project, reading: Reading) -> bool:
    slices = stored_slices(project, reading)
    return any(each.approval is not None or unpack(each.packed).reshape(4, -1)[2:].any() for each in slices)


def _extent(project: Project, reading: Reading) -> tuple[int, int]:
    """How many slices it teaches whole, and at all."""
    whole = [each.checked is not None for each in lessons(project, reading)]
    return sum(whole), len(whole)


def _agree(project: Project, first: Reading, second: Reading) -> bool:
    """On every pixel of findings that both have vouched for."""
    if (first.mark == Status.UNGRADABLE) != (second.mark == Status.UNGRADABLE):
        return False
    others, other = lessons(project, second), None
    for lesson in lessons(project, first):
        while other is None or other.index < lesson.index:
            if (other := next(others, None)) is None:
                return True
        if other.index == lesson.index:
            differs = lesson.planes[0] != other.planes[0]
            for each in (lesson, other):
                if each.checked is None:
                    differs &= each.planes[2] == Origin.SET
            if differs.any():
                return False
    return True


def readings_by_case(project: Project) -> dict[int, list[Reading]]:
    grouped: dict[int, list[Reading]] = {}
    for reading in list_readings(project):
        grouped.setdefault(reading.case_id, []).append(reading)
    return grouped


def taught_cases(project: Project, modality: Modality | None = None) -> tuple[list[Taught], list[CaseRow]]:
    """The cases that can be learned from, and those left out as in dispute. Flagged and ungradable ones are neither."""
    taught, disputed, readings = [], [], readings_by_case(project)
    for case in list_cases(project):
        own = readings.get(case.id, [])
        if modality not in (None, case.modality) or not any(each.touched for each in own):
            continue
        if (reading := counting_reading(project, own)) is None:
            disputed.append(case)
        elif not reading.mark and (found := [(each.index, each.checked) for each in lessons(project, reading)]):
            whole = sum(checked is not None for _, checked in found)
            taught.append(Taught(case, reading, tuple(index for index, _ in found), whole))
    return taught, disputed


def classes_shown(project: Project, taught: Taught, numbers: set[int]) -> set[int]:
    """Which of these findings the case has an example of."""
    shown: set[int] = set()
    for lesson in lessons(project, taught.reading) if numbers else ():
        findings = lesson.planes[0] if lesson.checked else lesson.planes[0][lesson.planes[2] == Origin.SET]
        shown |= {number for number in numbers - shown if (findings == number).any()}
    return shown


def learnable_classes(project: Project, modality: Modality, known: ClassSet, cases: Sequence[Taught]) -> ClassSet:
    """The project's classes, less the new ones that these cases never show: a model must not claim to find those."""
    classes = project.classes(modality)
    unseen = set(classes.numbers) - set(known.numbers)
    for taught in cases:
        unseen -= classes_shown(project, taught, unseen)
    return replace(classes, findings=tuple(each for each in classes.findings if each.number not in unseen))


def patient_splits(project: Project) -> dict[str, str]:
    with project.read() as db:
        return dict(db.execute("SELECT patient, split FROM splits").fetchall())
