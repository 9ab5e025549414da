"""A clear pane over the canvas for what a reading station draws: banner, markers, read-out, strip and sketches.

Drawing these with Qt keeps them out of the layer list, and redraws no image when the mouse moves.
"""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QEvent, QPointF, QRectF, Qt, QTimer
from qtpy.QtGui import QColor, QPainter, QPainterPath, QPen, QPolygonF
from qtpy.QtWidgets import QWidget

from napari_mcaunet.imaging.classes import GREEN, ORANGE, SKY, YELLOW, Modality
from napari_mcaunet.review.lesions import Point
from napari_mcaunet.ui.canvas import captions
from napari_mcaunet.ui.canvas.overlays import SIDE_COLOURS

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station

_ENDS = (("S", "I"), ("A", "P"), ("R", "L"))
_STRIP, _MARGIN = 22, 8
_SHADE = QColor(0, 0, 0, 215)
_RING = 8
_RINGED_BELOW = 5
"""A lesion narrower than this on the screen gets a ring."""


class Glass(QWidget):
    def __init__(self, station: "Station") -> None:
        super().__init__(station.canvas)
        self._station = station
        self.sketch: list[Any] = []
        """Lines of (slice, row, column): a preview, a scribble, a lasso or the ruler."""
        self.sketch_colour, self.sketch_text = "white", ""
        self._flashed: Point | None = None
        self._flash_timer = QTimer(self, singleShot=True, interval=1500, timeout=lambda: self.flash(None))
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.setStyleSheet("background: transparent")
        station.canvas.installEventFilter(self)
        self.resize(station.canvas.size())
        self.show()

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Resize:
            self.resize(event.size())
        return False

    def set_sketch(self, lines: list[Any], colour: str = "white", text: str = "") -> None:
        self.sketch, self.sketch_colour, self.sketch_text = lines, colour, text
        self.update()

    def flash(self, point: Point | None) -> None:
        self._flashed = point
        if point:
            self._flash_timer.start()
        self.update()

    def paintEvent(self, event: Any) -> None:
        station = self._station
        if station.opened is None or station.layers.image is None:
            return
        with QPainter(self) as painter:
            flat, volume = len(station.view.axes) == 2 and min(station.view.axes) >= 0, len(station.case) > 1
            if flat:
                self._marks(painter)
                self._orientation(painter)
                self._scale_bar(painter, self.height() - _MARGIN - volume * _STRIP)
            if volume and station.view.axial:
                self._strip(painter)
            self._banner(painter)
            self._text(
                painter, _MARGIN, self.height() - _MARGIN - volume * _STRIP, captions.read_out(station), above=True
            )

    def _text(
        self,
        painter: Any,
        x: float,
        y: float,
        text: str,
        colour: str = "white",
        *,
        above: bool = False,
        align: float = 0,
    ) -> float:
        """On a dark ground, `align` of its width to the left of x. Returns the y below it."""
        if not text:
            return y
        metrics = painter.fontMetrics()
        text = metrics.elidedText(text, Qt.TextElideMode.ElideRight, self.width() - 3 * _MARGIN)
        width, height = metrics.horizontalAdvance(text) + 8, metrics.height() + 2
        box = QRectF(x - align * width, y - above * height, width, height)
        painter.fillRect(box, _SHADE)
        painter.setPen(QColor(colour))
        painter.drawText(box, Qt.AlignmentFlag.AlignCenter, text)
        return float(y + height)

    def _banner(self, painter: Any) -> None:
        overlays = self._station.overlays
        sides = [(f"side output {side + 1}", SIDE_COLOURS[side]) for side in overlays.sides]
        y: float = _MARGIN
        for text, colour in (*captions.banner(self._station), *sides, *overlays.legend):
            y = self._text(painter, _MARGIN, y, text, colour)

    def _orientation(self, painter: Any) -> None:
        view, width, height = self._station.view, self.width(), self.height()
        if self._station.case.scan.geometry.oriented:
            (top, bottom), (left, right) = (
                _ENDS[axis][::sign] for axis, sign in zip(view.axes, view.signs, strict=True)
            )
            self._text(painter, width / 2, 62, top, YELLOW, align=0.5)
            self._text(painter, width / 2, height - _MARGIN - _STRIP, bottom, YELLOW, above=True, align=0.5)
            self._text(painter, _MARGIN, height / 2, left, YELLOW)
            self._text(painter, width - _MARGIN, height / 2, right, YELLOW, align=1)

    def _scale_bar(self, painter: Any, y: float) -> None:
        zoom = self._station.view.camera.zoom
        power = 10.0 ** math.floor(math.log10(120 / zoom))
        length, right = max(step * power for step in (1, 2, 5) if step * power <= 120 / zoom), self.width() - _MARGIN
        painter.fillRect(QRectF(right - length * zoom, y - 3, length * zoom, 3), QColor("white"))
        self._text(painter, right, y - 4, f"{length:g} {captions.length_unit(self._station)}", above=True, align=1)

    def _strip(self, painter: Any) -> None:
        """Above, how much each slice holds. Below, whether it is unseen, seen, edited or approved."""
        case, overview = self._station.case, self._station.current.overview
        top, step = self.height() - _STRIP, self.width() / len(case)
        painter.fillRect(QRectF(0, top, self.width(), _STRIP), QColor(20, 20, 20))
        heights = np.where(
            overview.amounts, 3 + 12 * np.sqrt(overview.amounts / max(overview.amounts.max(), 1)), 0
        ).round()
        approved = [each is not None for each in case.approvals]
        states = np.select([approved, overview.edited, case.seen, case.proposed], [4, 3, 2, 1], 0)
        for values, findings in ((heights, True), (states, False)):
            starts = np.flatnonzero(np.diff(values, prepend=-1)).tolist()
            for start, stop in zip(starts, [*starts[1:], len(case)], strict=True):
                value = int(values[start])
                y, height = (top + 16 - value, value) if findings else (top + 17, 5)
                colour = SKY if findings else ("#141414", "#444444", "#BBBBBB", ORANGE, GREEN)[value]
                painter.fillRect(QRectF(start * step, y, (stop - start) * step, height), QColor(colour))
        painter.fillRect(QRectF((self._station.view.index + 0.5) * step - 1, top, 2, _STRIP), QColor("white"))

    def _marks(self, painter: Any) -> None:
        station, view = self._station, self._station.view
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        if view.rings and station.case.scan.modality is Modality.FUNDUS and station.layers.findings.visible:
            largest = np.pi * (_RINGED_BELOW / view.camera.zoom / 2) ** 2
            tiny = [e for e in station.measuring.lesions if e.size < largest and station.case.findings[e.point]]
            spots = view.to_screen(np.reshape([each.point for each in tiny], (-1, 3)))
            for at in np.unique(spots // (2 * _RING), axis=0, return_index=True)[1]:  # one ring serves a cluster
                painter.setPen(QPen(QColor(station.case.classes.finding(tiny[at].number).colour), 1))
                painter.drawEllipse(QPointF(*spots[at]), _RING, _RING)
        painter.setPen(QPen(QColor("white"), 1.5))
        if (fovea := station.current.reading.fovea) is not None:
            x, y = view.to_screen((0, *fovea))
            painter.drawLine(QPointF(x - 8, y), QPointF(x + 8, y))
            painter.drawLine(QPointF(x, y - 8), QPointF(x, y + 8))
        if self._flashed and self._flashed[0] == view.index:
            painter.drawEllipse(QPointF(*view.to_screen(self._flashed)), 36, 36)
        path = QPainterPath()
        for line in self.sketch:
            path.addPolygon(QPolygonF([QPointF(x, y) for x, y in view.to_screen(line)]))
        painter.strokePath(path, QPen(_SHADE, 3.5))
        painter.strokePath(path, QPen(QColor(self.sketch_colour), 1.5))
        painter.setRenderHint(QPainter.RenderHint.Antialiasing, False)
        if self.sketch:
            self._text(painter, path.currentPosition().x() + 10, path.currentPosition().y(), self.sketch_text)
