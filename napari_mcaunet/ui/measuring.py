"""Measurements that follow the reader's edits, worked out in the background once the hand rests."""

from typing import TYPE_CHECKING

from qtpy.QtCore import QObject, QTimer, Signal

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.review.lesions import Lesion
from napari_mcaunet.review.measure.measuring import NO_FINDINGS, measure
from napari_mcaunet.review.measure.presence import NO_LUNG, lacks_lung
from napari_mcaunet.review.measure.results import Measurements
from napari_mcaunet.workflow.results import gaps

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station


class Measuring(QObject):
    changed = Signal()

    def __init__(self, station: "Station") -> None:
        super().__init__(station)
        self._station = station
        self.result: Measurements | None = None
        self.warning = ""
        self.watched = False
        """A volume takes seconds, so it is measured only while someone looks."""
        self._busy = False
        self._shown: Lesion | None = None
        self._timer = QTimer(self, singleShot=True, interval=500, timeout=self._start)

    @property
    def lesions(self) -> list[Lesion]:
        return self.result.lesions if self.result else []

    def reset(self) -> None:
        self.result, self.warning = None, ""
        self.changed.emit()
        self.request()

    def request(self) -> None:
        self._timer.start()

    def show_lesion(self, lesion: Lesion) -> None:
        self._shown = lesion
        on_photograph = self._station.case.scan.modality is Modality.FUNDUS
        self._station.view.jump(lesion.point, max(500, 4 * lesion.size**0.5) if on_photograph else None)

    def next_lesion(self) -> None:
        """From the largest to the smallest."""
        if self.result is None:
            case = self._station.case
            self._station.for_case(
                lambda: measure(case.scan, case.findings, case.anatomy, case.classes), self._first_lesion
            )
        elif not self.lesions:
            self._station.tell(NO_FINDINGS)
        else:
            at = self.lesions.index(self._shown) + 1 if self._shown in self.lesions else 0
            self.show_lesion(self.lesions[at % len(self.lesions)])

    def _first_lesion(self, result: Measurements) -> None:
        self.result = result
        self.next_lesion()

    def check_lungs(self) -> None:
        case = self._station.case
        if case.proposed.all():
            self._station.for_case(lambda: not lacks_lung(case.scan, case.anatomy), self._note_lungs)

    def _note_lungs(self, found: bool) -> None:
        self.warning = "" if found else NO_LUNG
        self._station.view_changed.emit()

    def _start(self) -> None:
        opened = self._station.opened
        if opened is None or not (self.watched or len(opened.case) == 1):
            self.result = None
            return
        if self._busy or self._station.segmenting:
            self.request()
            return
        case, reading, self._busy = opened.case, opened.reading, True

        def work() -> Measurements:
            result = measure(case.scan, case.findings, case.anatomy, case.classes, reading.eye, reading.fovea)
            result.notes[:0] = gaps(case, reading)
            return result

        def show(result: Measurements) -> None:
            self._busy = False
            if self._station.opened is opened:
                self.result = result
                self._note_lungs(NO_LUNG not in result.notes or not case.proposed.all())
                self.changed.emit()

        def failed(error: Exception) -> None:
            self._busy = False
            self._station.fail(error)

        self._station.tasks.run(work, show, failed)
