"""A table of figures that fits a narrow panel."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QTableWidget, QTableWidgetItem

_LEAST_NAME_WIDTH, _PADDING = 76, 10


class Table(QTableWidget):
    """Read-only, and as high as its rows."""

    def __init__(self) -> None:
        super().__init__(focusPolicy=Qt.FocusPolicy.NoFocus, editTriggers=QTableWidget.EditTrigger.NoEditTriggers)
        self._rows: Sequence[Sequence[str]] = ()
        self.setStyleSheet("QTableWidget, QHeaderView::section { font-size: 10px; padding: 1px }")
        self.setSelectionMode(QTableWidget.SelectionMode.NoSelection)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.verticalHeader().hide()
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Fixed)
        self.horizontalHeader().setMinimumSectionSize(20)
        self.hide()

    def show_rows(self, rows: Sequence[Sequence[str]]) -> None:
        """The first row is the header."""
        self._rows = ()  # filling the table resizes it
        self.setVisible(len(rows) > 1)
        if rows:
            self.setColumnCount(len(rows[0]))
            self.setRowCount(len(rows) - 1)
            self.setHorizontalHeaderLabels(rows[0])
            for row, cells in enumerate(rows[1:]):
                for at, cell in enumerate(cells):
                    self.setItem(row, at, QTableWidgetItem(cell))
        self._rows = rows
        self._fit()

    def resizeEvent(self, event: Any) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        if len(self._rows) < 2:
            return
        for at, (title, width) in enumerate(zip(self._rows[0], self._widths(), strict=True)):
            lines = (
                self.fontMetrics().elidedText(line, Qt.TextElideMode.ElideRight, width - 4) for line in _lines(title)
            )
            self.setColumnWidth(at, width)
            self.horizontalHeaderItem(at).setText("\n".join(lines))
            self.horizontalHeaderItem(at).setToolTip(f"<p>{html.escape(title)}</p>")
        self.resizeRowsToContents()
        self.setFixedHeight(self.horizontalHeader().sizeHint().height() + self.verticalHeader().length() + 6)

    def _widths(self) -> list[int]:
        """Figures are never broken. Headings get what is left, and then the rows' names."""
        _, *columns = zip(*self._rows, strict=True)
        least = np.array([self._widest(cells) for _, *cells in columns])
        more = np.maximum([self._widest(_lines(title)) for title, *_ in columns] - least, 0)
        spare = self.viewport().width() - _LEAST_NAME_WIDTH - least.sum()
        widths = (least + more * np.clip(spare / max(more.sum(), 1), 0, 1)).astype(int).tolist()
        return [self.viewport().width() - sum(widths), *widths]

    def _widest(self, texts: Iterable[str]) -> int:
        return int(max(map(self.fontMetrics().horizontalAdvance, texts))) + _PADDING


def _lines(title: str) -> list[str]:
    return title.rsplit(" ", 1)
