"""Magnified crops of tiny lesions, most doubtful first. One key settles each."""

from typing import Any

import numpy as np
from qtpy.QtCore import QAbstractListModel, QSize, Qt
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import QListView, QWidget

from napari_mcaunet.imaging.prediction import around
from napari_mcaunet.imaging.views import enhanced, outlined
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Layer
from napari_mcaunet.review.tools.doubt import is_open
from napari_mcaunet.review.tools.triage import Spot, decide_spot, find_spots
from napari_mcaunet.ui.station import Station
from napari_mcaunet.ui.widgets import as_pixmap, column, text

TITLE = "Tiny lesions"
_SIDE, _FIELD = 132, 36
"""A crop's side on the screen, and in pixels of the network's grid."""


def toggle_gallery(station: Station) -> None:
    if station.undock(TITLE):
        return
    case = station.case
    prediction = case.predicted(station.view.index)

    def find() -> list[Spot]:
        spots = (spot for index in prediction.done.nonzero()[0].tolist() for spot in find_spots(prediction, index))
        return sorted((spot for spot in spots if is_open(case, spot.point)), key=lambda spot: -spot.doubt)

    def show(spots: list[Spot]) -> None:
        if not spots:
            station.tell("No tiny lesion is left to decide on.")
            return
        station.dock(TITLE, gallery := Gallery(station, spots), with_case=True)
        gallery.crops.setFocus()

    station.for_case(find, show)


class _Spots(QAbstractListModel):
    def __init__(self, case: Case, spots: list[Spot], parent: Any) -> None:
        super().__init__(parent)
        self._case, self.spots, self._icons = case, spots, dict[int, Any]()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.spots)

    def data(self, index: Any, role: int) -> Any:
        case, spot = self._case, self.spots[index.row()]
        if role == Qt.ItemDataRole.DecorationRole:
            return self._icons.get(index.row()) or self._icons.setdefault(index.row(), self._icon(spot))
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        if not case.origins[Layer.FINDINGS][spot.point]:
            return case.classes.finding(spot.number).name + ("?\nnear miss" if spot.near_miss else "?\n")
        value = int(case.findings[spot.point])
        return f"✓ {case.classes.finding(value).name}\n" if value else "✗ rejected\n"

    def _icon(self, spot: Spot) -> Any:
        case, index = self._case, spot.point[0]
        box = around(spot.point[1:], _FIELD / 2 * case.predicted(index).placement.zoom[0], case.scan.shape[1:])
        labels = np.zeros(case.scan.shape[1:], np.uint8)
        labels[spot.box] = spot.mask * np.uint8(spot.number)
        pixmap = as_pixmap(outlined(enhanced(case.scan.pixels[index][box]), labels[box], case.classes.findings, _SIDE))
        icon = QIcon(pixmap)
        icon.addPixmap(pixmap, QIcon.Mode.Selected)  # untinted
        return icon


class _Crops(QListView):
    def __init__(self, station: Station, spots: list[Spot]) -> None:
        super().__init__()
        self._station, self._spots = station, spots
        self.setViewMode(QListView.ViewMode.IconMode)
        self.setMovement(QListView.Movement.Static)
        self.setResizeMode(QListView.ResizeMode.Adjust)
        self.setUniformItemSizes(True)
        self.setIconSize(QSize(_SIDE, _SIDE))
        self.setGridSize(QSize(_SIDE + 14, _SIDE + 44))
        self.setStyleSheet("QListView::item:selected { background: #0072B2; color: white }")
        self.setModel(_Spots(station.case, spots, self))
        self.selectionModel().currentChanged.connect(self._look)
        self.setCurrentIndex(self.model().index(0))
        station.edited.connect(self.viewport().update)

    def _look(self, index: Any) -> None:
        point = self._spots[index.row()].point
        self._station.view.jump(point, 3 * _FIELD * self._station.case.predicted(point[0]).placement.zoom[0])

    def keyPressEvent(self, event: Any) -> None:
        key, row, case = event.key(), self.currentIndex().row(), self._station.case
        keys = Qt.Key
        values = {keys.Key_K: self._spots[row].number, keys.Key_D: 0, keys.Key_Delete: 0}
        values |= dict(
            zip((getattr(keys, f"Key_{digit}") for digit in range(1, 10)), case.classes.numbers, strict=False)
        )
        if key in values:
            self._station.editor.apply(decide_spot(case, self._spots[row], values[key]))
            self.setCurrentIndex(self.model().index(min(row + 1, len(self._spots) - 1)))
        elif key in (keys.Key_G, keys.Key_Escape):
            self._station.undock(TITLE)
            self._station.view.fit()
        elif key in (keys.Key_Left, keys.Key_Right, keys.Key_Up, keys.Key_Down, keys.Key_Home, keys.Key_End):
            super().keyPressEvent(event)
        else:
            event.ignore()  # on to napari, so that undo and approval work from here


class Gallery(QWidget):
    def __init__(self, station: Station, spots: list[Spot]) -> None:
        super().__init__()
        self.crops = _Crops(station, spots)
        classes = ", ".join(f"{at} {each.name}" for at, each in enumerate(station.case.classes.findings[:9], 1))
        column(
            text(f"{len(spots)} spots. K keeps, D rejects, {classes}. Arrows move, G closes.", small=True),
            self.crops,
            into=self,
        )
        self.layout().setContentsMargins(2, 8, 2, 2)
