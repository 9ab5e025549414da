"""Work off the GUI thread, with its results back on it."""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from qtpy.QtCore import QObject, Qt, Signal

from napari_mcaunet.imaging.errors import UserError

T = TypeVar("T")


class Tasks(QObject):
    """Plain threads, since Qt's pool has only one for each core and a long scan would hold up everything else."""

    _posted = Signal(object)

    def __init__(self, parent: QObject, on_error: Callable[[Exception], None]) -> None:
        super().__init__(parent)
        self._on_error = on_error
        self._threads: list[threading.Thread] = []
        self._closed = False
        self.pending = 0
        self._posted.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def post(self, action: Callable[..., object], *args: Any) -> None:
        """From any thread."""
        if not self._closed:
            self._posted.emit(partial(action, *args))

    def run(
        self,
        work: Callable[[], T],
        done: Callable[[T], object] | None = None,
        failed: Callable[[Exception], None] | None = None,
    ) -> None:
        def body() -> None:
            try:
                self.post(self._finish, done, work())
            except Exception as error:
                self.post(self._finish, failed or self._on_error, error)

        self.pending += 1
        self._threads = [
            *(each for each in self._threads if each.is_alive()),
            threading.Thread(target=body, name="mcaunet"),
        ]
        self._threads[-1].start()

    def _finish(self, action: Callable[[Any], object] | None, value: Any) -> None:
        self.pending -= 1
        if action:
            action(value)

    def _deliver(self, action: Callable[[], object]) -> None:
        try:
            if not self._closed:
                action()
        except (UserError, OSError) as error:
            self._on_error(error)

    def progress(self, show: Callable[[float], object]) -> Callable[[float], None]:
        """A listener for long work. It also ends that work once the window has closed."""

        def report(share: float) -> None:
            if self._closed:
                raise UserError("The window was closed.")
            self.post(show, share)

        return report

    def close(self) -> None:
        self._closed = True
