"""The worklist: a table of the project's cases, and who reads them."""

from pathlib import Path
from typing import Annotated, Any, Literal

import napari
from qtpy.QtCore import QAbstractTableModel, QSize, Qt
from qtpy.QtWidgets import QComboBox, QLineEdit, QTableView, QWidget

from napari_mcaunet.review.store.cases import Status
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.ui import dialogs
from napari_mcaunet.ui.station import Station, station_of
from napari_mcaunet.ui.widgets import button, column, form, grid, text
from napari_mcaunet.workflow.session import Session
from napari_mcaunet.workflow.worklist import COLUMNS, cells

TITLE = "Worklist"


def show_worklist(station: Station) -> None:
    station.dock(TITLE, WorklistPanel(station.viewer))


class _Cases(QAbstractTableModel):
    def __init__(self, station: Station, parent: Any) -> None:
        super().__init__(parent)
        self._station = station
        self.rows = station.navigator.worklist.shown

    def reload(self) -> None:
        self.beginResetModel()
        self.rows = self._station.navigator.worklist.shown
        self.endResetModel()

    def rowCount(self, parent: Any = None) -> int:
        return len(self.rows)

    def columnCount(self, parent: Any = None) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Any, role: int) -> Any:
        return (
            COLUMNS[section]
            if role == Qt.ItemDataRole.DisplayRole and orientation == Qt.Orientation.Horizontal
            else None
        )

    def data(self, index: Any, role: int) -> Any:
        if role != Qt.ItemDataRole.DisplayRole:
            return None
        value = cells(self.rows[index.row()], anonymous=self._station.anonymous)[index.column()]
        return f"{value:.1f}" if isinstance(value, float) else value

    def sort(self, column: int, order: Any) -> None:
        if column >= 0:
            self._station.navigator.worklist.sort(column, descending=order == Qt.SortOrder.DescendingOrder)
            self._station.worklist_changed.emit()


class WorklistPanel(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        station = self._station = station_of(napari_viewer)
        self._cases, self.table, self._count = (
            _Cases(station, self),
            QTableView(focusPolicy=Qt.FocusPolicy.NoFocus),
            text(small=True),
        )
        self.table.setModel(self._cases)
        self.table.setSelectionBehavior(QTableView.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableView.SelectionMode.SingleSelection)
        self.table.setWordWrap(False)
        self.table.setStyleSheet("QTableView, QHeaderView::section { font-size: 11px; padding: 1px }")
        self.table.verticalHeader().hide()
        self.table.verticalHeader().setDefaultSectionSize(20)
        header = self.table.horizontalHeader()
        header.setSortIndicator(-1, Qt.SortOrder.AscendingOrder)
        header.setStretchLastSection(True)
        for at, width in enumerate((100, 74, 62, 74, 80, 60, 120)):
            header.resizeSection(at, width)
        self.table.setSortingEnabled(True)
        self.table.clicked.connect(self._open)
        self.search, self.status = QLineEdit(placeholderText="Filter"), QComboBox(focusPolicy=Qt.FocusPolicy.NoFocus)
        self.status.addItems(["any status", *Status])
        self.search.textChanged.connect(self._filter)
        self.search.returnPressed.connect(station.canvas.setFocus)
        self.status.currentIndexChanged.connect(self._filter)
        actions = [
            button(station, "Add folder…", lambda: self._add(known_only=False)),
            button(station, "Project, reader…", self._choose_session),
            button(
                station,
                "Most useful first",
                self._by_usefulness,
                tip="Order by how much the model would learn from each case",
            ),
            button(station, "Find moved scans…", lambda: self._add(known_only=True)),
        ]
        column(grid([self.search, self.status]), self.table, self._count, grid(actions, 2), into=self)
        self.layout().setContentsMargins(2, 8, 2, 2)
        station.worklist_changed.connect(self._show)
        self._show()

    def sizeHint(self) -> Any:
        return QSize(320, 400)

    def _show(self) -> None:
        station, worklist, scrolled = (
            self._station,
            self._station.navigator.worklist,
            self.table.verticalScrollBar().value(),
        )
        self._cases.reload()
        self.table.verticalScrollBar().setValue(scrolled)
        if (at := worklist.position(station.opened.row.id if station.opened else None)) is not None:
            self.table.selectRow(at)
        self._count.setText(f"{worklist.finished} of {len(worklist)} finished · {station.session.project.folder.name}")

    def _open(self, index: Any) -> None:
        self._station.canvas.setFocus()
        self._station.navigator.open(self._cases.rows[index.row()].id)

    def _filter(self) -> None:
        self._station.navigator.worklist.filter(
            self.search.text(), self.status.currentText() if self.status.currentIndex() else ""
        )
        self._show()

    def _add(self, *, known_only: bool) -> None:
        if folder := dialogs.choose_folder(self, "Choose the folder that holds the scans"):
            self._station.navigator.add([folder], known_only=known_only)

    def _by_usefulness(self) -> None:
        station = self._station

        def show(rows: list[Any]) -> None:
            station.navigator.worklist.arrange([row.id for row in rows])
            station.navigator.reload(station.navigator.prefetch)
            station.tell("The cases that the model would learn most from come first.")

        progress = station.tasks.progress(lambda share: station.tell(f"Looking at unread cases: {share:.0%}"))
        station.tasks.run(lambda: station.session.by_usefulness(station.device, progress), show)

    def _choose_session(self) -> None:
        station, now = self._station, self._station.session
        modes = ("reading", "blind", "adjudicating")

        def choose(
            project: Annotated[
                Path, {"mode": "d", "tooltip": "A project, or an empty folder for a new one"}
            ] = now.project.folder,
            reader: str = now.author,
            mode: Literal["reading", "blind", "adjudicating"] = modes[now.blind + 2 * now.adjudicating],  # type: ignore[assignment]
            share_with_the_folders_group: bool = False,
        ) -> None:
            chosen = Project.create(project, shared=share_with_the_folders_group)
            station.use(Session(chosen, reader, blind=mode == "blind", adjudicating=mode == "adjudicating"))

        fields = form(station, choose, call_button=False)
        if dialogs.ask(self, "Project and reader", fields.native):
            fields()
