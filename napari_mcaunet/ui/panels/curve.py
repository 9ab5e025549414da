"""A small line plot, for the loss and the profile."""

from collections.abc import Sequence
from typing import Any

from qtpy.QtCore import QPointF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

Line = tuple[Sequence[tuple[float, float]], str]


class Curve(QWidget):
    def __init__(self, title: str) -> None:
        super().__init__(minimumHeight=70, maximumHeight=70)
        self._title, self.lines, self._right = title, list[Line](), 0.0

    def show_lines(self, lines: list[Line], right: float = 0) -> None:
        """Both axes start at 0; x goes at least to `right`."""
        self.lines, self._right = lines, right
        self.update()

    def paintEvent(self, event: Any) -> None:
        points = [point for line, _ in self.lines for point in line]
        right, top = (
            max([least, *(point[axis] for point in points)]) for axis, least in enumerate((self._right + 1e-9, 1e-9))
        )
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), QColor(128, 128, 128, 40))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.drawText(
                self.rect().adjusted(4, 1, -4, 0), Qt.AlignmentFlag.AlignRight, f"{self._title} (0 to {top:.2g})"
            )
            for line, colour in self.lines:
                painter.setPen(QPen(QColor(colour), 1.5))
                height = self.height() - 2
                painter.drawPolyline(
                    QPolygonF([QPointF(x / right * self.width(), height - y / top * (height - 16)) for x, y in line])
                )
