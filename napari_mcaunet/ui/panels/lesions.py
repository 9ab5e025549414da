"""The Lesions tab: live measurements, and a list that jumps to each lesion."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QListWidget, QListWidgetItem, QWidget

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.review.lesions import Lesion
from napari_mcaunet.review.measure.measuring import NO_FINDINGS
from napari_mcaunet.review.measure.results import number_text
from napari_mcaunet.ui.panels.curve import Curve
from napari_mcaunet.ui.station import Station
from napari_mcaunet.ui.table import Table
from napari_mcaunet.ui.widgets import column, grid, key_button, swatch, text

LISTED = 500
_EYES = {"Which eye?": "", "Right eye": "right", "Left eye": "left"}


class LesionsTab(QWidget):
    def __init__(self, station: Station) -> None:
        super().__init__()
        self._station, self._lesions = station, list[Lesion]()
        self.list = QListWidget(minimumHeight=150, maximumHeight=150, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.list.itemClicked.connect(lambda item: station.measuring.show_lesion(self._lesions[self.list.row(item)]))
        self.eye = QComboBox(focusPolicy=Qt.FocusPolicy.NoFocus)
        self.eye.addItems(list(_EYES))
        self.eye.activated.connect(self._confirm_eye)
        self._fundus = grid([self.eye, key_button(station, "Place fovea", "Shift-S")])
        self.tables, self._notes, self._profile = (
            (Table(), Table()),
            text(small=True),
            Curve("share of the lung, top to bottom"),
        )
        column(self._fundus, self.list, *self.tables, self._profile, self._notes, None, into=self)
        station.measuring.changed.connect(self._show)

    def showEvent(self, event: Any) -> None:
        self._station.measuring.watched = True
        self._station.measuring.request()
        self._show()

    def hideEvent(self, event: Any) -> None:
        self._station.measuring.watched = False

    def _confirm_eye(self) -> None:
        self._station.current.reading.eye = _EYES[self.eye.currentText()]
        self._station.measuring.request()
        self._station.view_changed.emit()

    def _show(self) -> None:
        opened, result = self._station.opened, self._station.measuring.result
        if not self.isVisible():
            return
        self.list.clear()
        self._fundus.setVisible(bool(opened and opened.case.scan.modality is Modality.FUNDUS))
        self._profile.setVisible(bool(opened and result and result.profile))
        for table, rows in zip(self.tables, result.tables() if opened and result else ([], []), strict=True):
            table.show_rows(rows)
        if opened is None or result is None:
            self._notes.setText("Measuring…" if opened else "")
            return
        classes = opened.case.classes
        self.eye.setCurrentIndex(list(_EYES.values()).index(opened.reading.eye))
        self._lesions = result.lesions[:LISTED]
        for lesion in self._lesions:
            finding, where = classes.finding(lesion.number), f", slice {lesion.point[0] + 1}" * (len(opened.case) > 1)
            title = f"{finding.name}, {number_text(lesion.size * result.scale)} {result.unit}{where}"
            self.list.addItem(QListWidgetItem(swatch(finding.colour), title))
        self._profile.show_lines(
            [(list(enumerate(result.profile.get(each.name, ()))), each.colour) for each in classes.findings]
        )
        more = [f"The list shows the {LISTED} largest."] * (len(result.lesions) > LISTED)
        self._notes.setText("\n".join([*result.notes, *more, *([] if result.lesions else [NO_FINDINGS])]))
