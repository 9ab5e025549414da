"""Work a real window with mouse and key events. Tests, benchmarks and the manual's pictures all use it."""

import time

from benchmarks.common import ensure_screen

ensure_screen()

from qtpy.QtCore import QEvent, QPoint, QPointF, Qt  # noqa: E402
from qtpy.QtGui import QKeySequence, QMouseEvent, QWheelEvent  # noqa: E402
from qtpy.QtTest import QTest  # noqa: E402
from qtpy.QtWidgets import QApplication, QPushButton  # noqa: E402

LEFT, RIGHT, NONE = Qt.MouseButton.LeftButton, Qt.MouseButton.RightButton, Qt.MouseButton.NoButton
PLAIN = Qt.KeyboardModifier.NoModifier
_MODIFIERS = {
    "Ctrl": Qt.KeyboardModifier.ControlModifier,
    "Shift": Qt.KeyboardModifier.ShiftModifier,
    "Alt": Qt.KeyboardModifier.AltModifier,
}


def spin(seconds=0.0):
    end = time.monotonic() + seconds
    while True:
        QApplication.processEvents()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)
        if time.monotonic() >= end:
            return
        time.sleep(0.002)


def wait(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            raise TimeoutError("the window did not get there")
        spin(0.002)


def send_mouse(widget, kind, position, button, held):
    at = QPointF(*position)
    QApplication.sendEvent(
        widget, QMouseEvent(kind, at, QPointF(widget.mapToGlobal(at.toPoint())), button, held, PLAIN)
    )


class Driver:
    def __init__(self, viewer):
        from napari_mcaunet.ui.station import station_of

        self.viewer, self.station, self.messages = viewer, station_of(viewer), []
        self.station.told.connect(lambda message, problem: self.messages.append(message))

    @classmethod
    def start(cls, session, add=()):
        from napari_mcaunet.ui.app import open_window

        return cls(open_window(session, add))

    @property
    def panel(self):
        from napari_mcaunet.ui.panels.review import ReviewPanel

        return self.station.window.findChild(ReviewPanel)

    def settle(self):
        """Until nothing is left to do in the background."""
        spin()
        wait(lambda: not self.station.tasks.pending and not self.station.editor.busy)
        spin()

    def open(self, path):
        self.viewer.open(str(path), plugin="napari-mcaunet")
        self.settle()

    def key(self, keys, widget=None, action=QTest.keyClick):
        *names, last = keys.split("+")
        modifiers = PLAIN
        for name in names:
            modifiers |= _MODIFIERS[name]
        code = QKeySequence(last)[0]
        action(widget or self.station.canvas, code.key() if hasattr(code, "key") else Qt.Key(code), modifiers)
        spin()

    def press(self, title):
        (found,) = (
            b for b in self.station.window.findChildren(QPushButton) if b.isVisible() and b.text().startswith(title)
        )
        QTest.mouseClick(found, LEFT)
        spin()

    def move(self, point, held=NONE):
        time.sleep(0.02)  # vispy drops moves that follow each other too closely
        send_mouse(self.station.canvas, QEvent.Type.MouseMove, self.station.view.to_screen(point), NONE, held)
        spin()

    def drag(self, *points, button=LEFT):
        """Through pixels of (slice, row, column); one point is a click."""
        canvas, to_screen = self.station.canvas, self.station.view.to_screen
        self.move(points[0])
        send_mouse(canvas, QEvent.Type.MouseButtonPress, to_screen(points[0]), button, button)
        for point in points[1:]:
            self.move(point, button)
        send_mouse(canvas, QEvent.Type.MouseButtonRelease, to_screen(points[-1]), button, NONE)
        spin()

    def wheel(self, point, notches):
        at = QPointF(*self.station.view.to_screen(point))
        event = QWheelEvent(
            at, at, QPoint(), QPoint(0, 120 * notches), NONE, PLAIN, Qt.ScrollPhase.NoScrollPhase, False
        )
        QApplication.sendEvent(self.station.canvas, event)
        spin()

    def screenshot(self, path, widget=None):
        spin(0.3)
        (widget or self.station.window).grab().save(str(path))

    def close(self):
        self.viewer.close()
        spin()
