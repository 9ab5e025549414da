"""The Read tab: classes, tools, approval, and the case's notes."""

from functools import partial
from typing import Any

from qtpy.QtWidgets import QLineEdit, QWidget

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.review.measure.measuring import scope
from napari_mcaunet.review.store.cases import Status
from napari_mcaunet.ui.canvas.pointer import Tool
from napari_mcaunet.ui.panels import options
from napari_mcaunet.ui.panels.history import HistorySection
from napari_mcaunet.ui.station import Station
from napari_mcaunet.ui.widgets import button, column, fold, grid, key_button, swatch, text

MOST_CHARACTERS = 2000


class ReadTab(QWidget):
    def __init__(self, station: Station) -> None:
        super().__init__()
        self._station, make = station, partial(key_button, station)
        self._scope, self._classes, self._shown_classes = text(small=True), column(), None
        self._class_buttons: list[Any] = []
        self._tools = {Tool.SMART: make("Smart", "S", checkable=True), Tool.LASSO: make("Lasso", "Q", checkable=True)}
        self._modes = {
            mode: button(station, title, partial(station.pointer.choose_napari_mode, mode), checkable=True)
            for mode, title in (("paint", "Brush (2)"), ("erase", "Erase (1)"))
        }
        self._marks = {
            Status.FLAGGED: make("Flag", "Shift-Q", checkable=True, show_key=False),
            Status.UNGRADABLE: make("Ungradable", "Shift-A", checkable=True, show_key=False),
        }
        self._carry, self._slice = make("Carry", "K"), make("Slice OK", "A")
        self.approve = make("Approve and next", "Control-Enter")
        self.approve.setStyleSheet("QPushButton:enabled { background: #007A59; color: white; padding: 7px }")
        self.comment, self.grade = (
            self._note(*each) for each in (("comment", "Comment (Shift+C)"), ("grade", "Your grade"))
        )
        first = (self._tools[Tool.SMART], *self._modes.values(), self._tools[Tool.LASSO])
        tools = grid([*first, make("Sides", "T"), make("Doubt", "J"), make("Gallery", "G"), self._carry], 4)
        tools.setStyleSheet("QPushButton { font-size: 12px }")
        column(
            self._scope,
            self._classes,
            tools,
            self.approve,
            grid([self._slice, *self._marks.values()]),
            self.comment,
            self.grade,
            fold("View", lambda: options.view_section(station)),
            fold("Side outputs", lambda: options.SidesSection(station)),
            fold("Sensitivity", lambda: options.SensitivitySection(station)),
            fold("Brush and small lesions", lambda: options.brush_section(station)),
            fold("Revisions and other readers", lambda: HistorySection(station)),
            fold("Model and device", lambda: options.ModelSection(station)),
            None,
            into=self,
        )
        station.case_changed.connect(self._show_case)
        station.view_changed.connect(self._show_state)
        station.ticked.connect(self._show_progress)
        station.comment_wanted.connect(self.comment.setFocus)
        self._show_case()

    def _note(self, name: str, hint: str) -> Any:
        field = QLineEdit(placeholderText=hint, maxLength=MOST_CHARACTERS)
        field.textEdited.connect(lambda value: setattr(self._station.current.reading, name, value))
        field.returnPressed.connect(self._station.canvas.setFocus)
        return field

    def _show_case(self) -> None:
        opened = self._station.opened
        self.setEnabled(opened is not None)
        self.comment.setText(opened.reading.comment if opened else "")
        self.grade.setText(opened.reading.grade if opened else "")
        self.grade.setVisible(bool(opened and opened.case.scan.modality is Modality.FUNDUS))
        for each in (self._carry, self._slice):
            each.setEnabled(bool(opened and len(opened.case) > 1))
        if opened and opened.case.classes != self._shown_classes:
            self._show_classes(opened.case.classes)
        self._show_state()

    def _show_classes(self, classes: Any) -> None:
        self._shown_classes, choose = classes, self._station.editor.choose_class
        places = [*range(len(classes.findings)), -1]
        self._class_buttons = [
            button(self._station, each.name + f" (Alt+{at + 1})" * (at < 9), partial(choose, at), checkable=True)
            for at, each in zip(places, classes.outputs, strict=True)
        ]
        for made, each in zip(self._class_buttons, classes.outputs, strict=True):
            made.setIcon(swatch(each.colour))
            made.setStyleSheet("text-align: left; padding: 3px 6px")
        if old := self._classes.layout().takeAt(0):
            old.widget().deleteLater()
        self._classes.layout().addWidget(grid(self._class_buttons, 1))

    def _show_state(self) -> None:
        station = self._station
        if station.opened is None or station.layers.findings is None:
            return
        active, layers = station.viewer.layers.selection.active, station.layers
        chosen = -1 if active is layers.anatomy else station.case.classes.numbers.index(station.editor.value)
        for at, made in enumerate(self._class_buttons):
            made.setChecked(at == chosen % len(self._class_buttons))
        for tool, made in self._tools.items():
            made.setChecked(station.pointer.tool is tool)
        for mode, made in self._modes.items():
            made.setChecked(active in (layers.findings, layers.anatomy) and active.mode == mode)
        for mark, made in self._marks.items():
            made.setChecked(station.current.reading.mark == mark)
        self._show_progress()

    def _show_progress(self) -> None:
        station = self._station
        self.approve.setEnabled(not station.segmenting)
        self._scope.setText(
            scope(station.case.scan.modality, station.run.model.card.classes) if station.opened and station.run else ""
        )
