"""What each slice of a case holds, kept up to date as it is edited."""

import numpy as np

from napari_mcaunet.review.case import Case, Event


class Overview:
    def __init__(self, case: Case) -> None:
        self._case = case
        self.amounts = np.zeros(len(case), np.int64)
        """Pixels of findings."""
        self.edited = np.zeros(len(case), bool)
        if len(case) > 1:
            self._update(Event("", frozenset(range(len(case)))))
            case.listeners.append(self._update)

    @property
    def any_edited(self) -> bool:
        return bool(self.edited.any()) if len(self._case) > 1 else self._case.is_edited(0)

    def _update(self, event: Event) -> None:
        for index in {change.index for change in event.changes} if event.action else event.slices:
            self.amounts[index] = np.count_nonzero(self._case.findings[index])
            self.edited[index] = self._case.is_edited(index)
