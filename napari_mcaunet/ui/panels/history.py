"""Earlier revisions and other readers' labels: look at the difference, or take them."""

from datetime import datetime
from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QListWidget, QWidget

from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.review.agreement import agreement
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.measure.results import number_text
from napari_mcaunet.review.store.readings import Reading, list_readings, list_revisions
from napari_mcaunet.ui.station import Station
from napari_mcaunet.ui.table import Table
from napari_mcaunet.ui.widgets import button, column, grid

Choice = tuple[str, Reading, int | None]


class HistorySection(QWidget):
    def __init__(self, station: Station) -> None:
        super().__init__()
        self._station, self._choices = station, list[Choice]()
        self.list, self.table = QListWidget(maximumHeight=130, focusPolicy=Qt.FocusPolicy.NoFocus), Table()
        actions = [
            button(station, *each)
            for each in (("Refresh", self.refresh), ("Compare", self.compare), ("Restore", self.restore))
        ]
        column(self.list, grid(actions), self.table, into=self)
        station.case_changed.connect(self._on_case)

    def showEvent(self, event: Any) -> None:
        self._on_case()

    def _on_case(self) -> None:
        self._show(([], []))
        if self._station.opened and self.isVisible():
            self.refresh()

    def refresh(self) -> None:
        opened = self._station.current

        def read() -> tuple[list[Choice], list[list[str]]]:
            opened.saver.flush()
            readings = [] if opened.blind else list_readings(opened.project, opened.row.id)
            others: list[Choice] = [
                (f"reader {each.reader}", each, None)
                for each in readings
                if each.touched and each.reader != opened.reading.reader
            ]
            own: list[Choice] = [
                (
                    f"{datetime.fromisoformat(each.time).astimezone():%d %b %H:%M:%S}  {each.actions}",
                    opened.reading,
                    each.id,
                )
                for each in list_revisions(opened.project, opened.reading)
                if not (opened.blind and "proposal" in each.actions)
            ]
            rows = [
                [" / ".join(each.readers), each.finding, number_text(each.dice), number_text(each.kappa)]
                for each in agreement(opened.project, [readings], opened.case.classes)
            ]
            return others + own, rows

        self._station.for_case(read, self._show)

    def _show(self, found: tuple[list[Choice], list[list[str]]]) -> None:
        self._choices, rows = found
        self.list.clear()
        self.list.addItems([title for title, *_ in self._choices])
        self.table.show_rows([["readers", "class", "Dice", "kappa"], *rows])

    def _with_choice(self, then: Any) -> None:
        if self.list.currentRow() < 0:
            raise UserError("Choose a revision or a reader in the list first.")
        (title, reading, revision), opened = self._choices[self.list.currentRow()], self._station.current
        self._station.for_case(lambda: opened.other(reading, revision), lambda other: then(other, title))

    def compare(self) -> None:
        self._with_choice(self._station.overlays.show_difference)

    def restore(self) -> None:
        def take(other: Case, title: str) -> None:
            self._station.case.restore(other)
            self._station.tell(f"Restored: {title}. Ctrl+Z undoes it.")

        self._with_choice(take if self._own_choice() else self._take_labels)

    def _own_choice(self) -> bool:
        return self.list.currentRow() < 0 or self._choices[self.list.currentRow()][2] is not None

    def _take_labels(self, other: Case, title: str) -> None:
        self._station.current.take_labels(other)
        self._station.tell(f"Took the labels of {title}, to be approved by you.")
