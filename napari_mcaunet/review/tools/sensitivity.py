"""Proposals drawn again from the logits: from other side outputs, or at other thresholds."""

from collections.abc import Iterable

import numpy as np
from skimage.measure import label

from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Change, Edit, Origin, Threshold
from napari_mcaunet.review.lesions import Point
from napari_mcaunet.review.tools.whole_lesions import section_at


def rethreshold(case: Case, slices: Iterable[int], threshold: Threshold, action: str = "sensitivity") -> Edit:
    changes = []
    for index in slices:
        if not case.is_approved(index):
            values = threshold.findings(case.predicted(index), index)
            changes.append(Change.masked(index, values != case.findings[index], values, Origin.PROPOSED))
    return Edit(action, changes, threshold)


class LesionThreshold:
    """One lesion's own threshold, in its slice. It remembers the lesion, which may vanish and come back."""

    def __init__(self, case: Case, point: Point, threshold: Threshold) -> None:
        self._case, self._threshold, (self._index, row, column) = case, threshold, point
        case.predicted(self._index)
        self.number = int(case.findings[point])
        box, mask = section_at(case.findings[self._index], row, column)
        self._before = case.findings[self._index].copy()
        self._lesion = np.zeros(self._before.shape, bool)
        self._lesion[box] = mask
        self._reached = self._lesion.copy()

    def covers(self, point: Point) -> bool:
        return point[0] == self._index and bool(self._reached[point[1:]])

    def edit(self, offset: float) -> Edit:
        threshold = Threshold(self._threshold.sides, {**self._threshold.offsets, self.number: offset})
        moved = threshold.findings(self._case.predicted(self._index), self._index)
        pieces = label((moved == self.number) & (self._lesion | (self._before == 0)), connectivity=1)
        new = np.isin(pieces, np.setdiff1d(pieces[self._lesion], [0]))
        self._reached |= new
        values = np.where(new, np.uint8(self.number), self._before * ~self._lesion)
        return Edit("lesion sensitivity", [Change.masked(self._index, self._reached, values, Origin.PROPOSED)])
