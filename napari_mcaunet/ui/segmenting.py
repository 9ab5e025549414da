"""One run of a model over an open case, in the background."""

import threading
from typing import TYPE_CHECKING

from qtpy.QtCore import QTimer

from napari_mcaunet.workflow.models import Model
from napari_mcaunet.workflow.open_case import OpenCase
from napari_mcaunet.workflow.proposing import Proposal, propose

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station

_AHEAD = 4
"""Slices that may wait for the GUI thread. More would hold up the mouse behind them."""
_FIRST_DRAW_SECONDS = 0.1
"""The network rests until the first slice is drawn, since both want every core."""


class Run:
    def __init__(self, station: "Station", opened: OpenCase, model: Model | None = None) -> None:
        self._station, self.opened = station, opened
        self.model, self._wanted = opened.plan(model)
        self.done, self.running, self.failed = 0, True, False
        self.focus = opened.reading.view.get("position", [len(opened.case) // 2])[0]
        self.waiting = set(self._wanted)
        """The slices whose labels are still to come."""
        self._cancelled, self._room = threading.Event(), threading.Semaphore(_AHEAD)
        self._first_drawn = threading.Event()
        station.tasks.run(self._work, self._ended, self._failed)

    def cancel(self) -> None:
        self._cancelled.set()
        self._room.release()
        self.running, self.waiting = False, set()

    def _work(self) -> None:
        station, post = self._station, self._station.tasks.post
        for proposal in propose(
            self.opened.project,
            self.opened.case.scan,
            self.model,
            self._wanted,
            device=station.device,
            focus=lambda: self.focus,
            on_device=lambda name: setattr(station, "device_name", name),
            notify=lambda message: post(station.tell, message, True),
        ):
            while not self._room.acquire(timeout=1) and threading.main_thread().is_alive():
                pass
            if self._cancelled.is_set() or not threading.main_thread().is_alive():
                return
            post(self._take, proposal)
            self._first_drawn.wait(_FIRST_DRAW_SECONDS)
            self._first_drawn.set()

    def _take(self, proposal: Proposal) -> None:
        self._room.release()
        if self.running:
            self.done += 1
            self.waiting.discard(proposal.index)
            self.opened.take(proposal)
            self._station.on_proposal(self, proposal.index)
            if self.done == 1:
                QTimer.singleShot(10, self._first_drawn.set)

    def _ended(self, _: None) -> None:
        if self.running:
            self.running = False
            self._station.on_run_ended(self)

    def _failed(self, error: Exception) -> None:
        if self.running:
            self.cancel()
            self.failed = True
            if self.opened is self._station.opened:
                self._station.fail(error)
