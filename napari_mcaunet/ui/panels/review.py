"""The main dock widget: what a reader needs now at the top, and the rest in tabs."""

from collections.abc import Callable
from typing import Any

import napari
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtWidgets import QMenu, QProgressBar, QScrollArea, QTabWidget, QWidget

from napari_mcaunet.imaging.classes import VERMILION
from napari_mcaunet.ui import dialogs
from napari_mcaunet.ui.panels.finetune import FineTunePanel
from napari_mcaunet.ui.panels.lesions import LesionsTab
from napari_mcaunet.ui.panels.read import ReadTab
from napari_mcaunet.ui.panels.share import share_tab
from napari_mcaunet.ui.panels.worklist import show_worklist
from napari_mcaunet.ui.station import station_of
from napari_mcaunet.ui.widgets import button, column, grid, key_button, text
from napari_mcaunet.workflow.proposing import warm_up

_CHECKED = "QPushButton:checked { background-color: #0072B2; color: white }"


class ReviewPanel(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        station = self.station = station_of(napari_viewer)
        self.segment_button = key_button(station, "Segment", "F5")
        self.progress = QProgressBar(maximumHeight=18)
        self._running = grid([self.progress, button(station, "Cancel", station.cancel)])
        self.device, self.advice, self.message = text(small=True), text(small=True), text()
        self._rescue = button(station, "Not saved! Save elsewhere…", station.save_elsewhere)
        self._rescue.setStyleSheet(f"background: {VERMILION}; color: white")
        self.tabs, self._makers = QTabWidget(focusPolicy=Qt.FocusPolicy.NoFocus), list[Callable[[], Any]]()
        self._add_tab("Read", lambda: ReadTab(station))
        self._add_tab("Lesions", lambda: LesionsTab(station))
        self._add_tab("Fine-tune", lambda: FineTunePanel(station.viewer))
        self._add_tab("Export", lambda: share_tab(station))
        self.tabs.currentChanged.connect(self._build_tab)
        self._build_tab(0)
        top = grid([self._open_button(), self.segment_button, key_button(station, "Keys", "F1")])
        column(top, self._running, self.device, self.advice, self._rescue, self.tabs, self.message, into=self)
        self.layout().setContentsMargins(2, 8, 2, 0)
        self.message.setMinimumHeight(48)
        self.message.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.advice.hide()
        self.setStyleSheet(
            _CHECKED + " QPushButton { padding: 4px 2px } QTabBar::tab { min-width: 0; padding: 3px 8px }"
        )
        self.setMinimumWidth(320)
        station.told.connect(self._tell)
        station.ticked.connect(self._update)
        station.comment_wanted.connect(self._show_read_tab)
        self._update()
        self._tell("Open a scan, drop one on the canvas, or select an Image layer and press Segment.", False)
        QTimer.singleShot(0, self._warm_up)

    def sizeHint(self) -> Any:
        return QSize(330, 600)

    def _open_button(self) -> Any:
        station, menu = self.station, QMenu(self)

        def folder() -> None:
            if chosen := dialogs.choose_folder(self, "Open a folder of DICOM files"):
                station.navigator.open_paths([chosen])

        def files(title: str, then: Callable[[Any], None]) -> Callable[[], None]:
            return lambda: then(chosen) if (chosen := dialogs.choose_files(self, title)) else None

        for title, action in (
            ("Scan file…", files("Open a scan", station.navigator.open_paths)),
            ("DICOM folder…", folder),
            ("Labels for the open scan…", files("Open labels", station.opener.import_labels)),
            ("Worklist and projects", lambda: show_worklist(station)),
        ):
            menu.addAction(title, station.reporting()(action))
        made = button(station, "Open…", lambda: menu.popup(made.mapToGlobal(made.rect().bottomLeft())))
        return made

    def _add_tab(self, title: str, make: Callable[[], Any]) -> None:
        area = QScrollArea(widgetResizable=True, horizontalScrollBarPolicy=Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self._makers.append(make)
        self.tabs.addTab(area, title)

    def _build_tab(self, at: int) -> None:
        if self.tabs.widget(at).widget() is None:
            self.tabs.widget(at).setWidget(page := self._makers[at]())
            page.layout().setContentsMargins(3, 5, 3, 3)

    def _show_read_tab(self) -> None:
        self.tabs.setCurrentIndex(0)

    def _warm_up(self) -> None:
        station = self.station

        def ready(found: tuple[str, str]) -> None:
            station.device_name, station.advice = found

        project, modality = station.session.project, station.learning.modality
        station.tasks.run(lambda: warm_up(project, modality, station.device), ready)

    def _tell(self, message: str, problem: bool) -> None:
        self.message.setText(message)
        self.message.setStyleSheet(f"border-left: 3px solid {VERMILION}; padding-left: 4px" if problem else "")

    def _update(self) -> None:
        station, run = self.station, self.station.run
        self._running.setVisible(bool(run and run.running))
        if run and run.running:
            self.progress.setRange(0, len(run.opened.case) if run.done else 0)
            self.progress.setValue(run.done)
        model = f"{run.model.card.name} · " if run and station.opened else ""
        self.device.setText(
            "Blind: the model is hidden." if station.session.blind else model + (station.device_name or "loading…")
        )
        self.advice.setText(station.advice)
        self.advice.setVisible(bool(station.advice))
        self._rescue.setVisible(bool(station.alarm))
