"""From case to case: open, approve, go on, go back. The next case is got ready in the background."""

import math
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari_mcaunet.imaging.discovery import find_scans
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import read_scan
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.review.store.cases import CaseRow, work_status
from napari_mcaunet.ui import dialogs
from napari_mcaunet.ui.segmenting import Run
from napari_mcaunet.workflow.open_case import OpenCase
from napari_mcaunet.workflow.session import Added
from napari_mcaunet.workflow.worklist import Worklist

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station

GLANCE = 1.0
"""Nobody reads a case in fewer seconds, so an approval this soon after the last is a key that bounced or is held."""


class Navigator:
    """One thing loads at a time, so that a case is never opened twice. The last wish wins."""

    def __init__(self, station: "Station") -> None:
        self._station = station
        self.worklist = Worklist()
        self.ahead: OpenCase | None = None
        self.ahead_run: Run | None = None
        self._loading = False
        self._wish: tuple[int | Scan, Any] | None = None
        self._visited: list[int] = []
        self._last_approval = -math.inf
        station.edited.connect(self._follow_status)

    @property
    def opening(self) -> bool:
        return self._wish is not None

    def _current_id(self) -> int | None:
        return self._station.opened.row.id if self._station.opened else None

    def reset(self) -> None:
        self.drop_ahead()
        self.worklist, self._visited, self._wish = Worklist(), [], None

    def reload(self, then: Callable[[], object] | None = None) -> None:
        session = self._station.session
        quick = session.adjudicating and not len(self.worklist)  # finding the disputes reads every label

        def show(rows: list[CaseRow]) -> None:
            if session is self._station.session:
                self.worklist.set_rows(rows)
                self._station.worklist_changed.emit()
                if quick and rows:
                    self.reload(then)
                elif then:
                    then()

        self._station.tasks.run(session.own_cases if quick else session.cases, show)

    def resume(self) -> None:
        """Back to the case that the reader last had open, or to the first unfinished one."""
        case_id = self._station.session.last_case or self.worklist.next_unfinished(None)
        if case_id and self._station.opened is None and not self.opening:
            self.open(case_id)

    def add(self, paths: Sequence[Path], *, known_only: bool = False) -> None:
        station = self._station

        def done(added: Added) -> None:
            verb = "found again" if known_only else "added"
            station.tell(" ".join([f"{len(added.cases)} cases {verb}.", *added.problems[:3]]), bool(added.problems))
            if len(added.problems) > 3:
                dialogs.show_list(station.window, "Files that were left out", added.problems)
            self.reload(self.resume)

        progress = station.tasks.progress(lambda share: station.tell(f"Reading scans: {share:.0%}"))
        station.tell("Looking for scans…")
        station.tasks.run(lambda: station.session.add(paths, progress, known_only=known_only), done)

    def open_paths(self, paths: Sequence[Path]) -> None:
        def listed(listing: Any) -> None:
            if found := dialogs.choose_scan(self._station.window, listing, paths):
                self._station.tasks.run(lambda: read_scan(found.source), self.open)

        self._station.tell("Opening…")
        self._station.tasks.run(lambda: find_scans(paths), listed)

    def open(self, what: int | Scan, image: Any = None) -> None:
        """A case by its number, or a scan; `image` is the layer that our reader made of it."""
        self._wish = what, image
        self._station.remember_view()
        self._advance()

    def _advance(self) -> None:
        if self._loading or self._wish is None:
            return
        station, wish = self._station, self._wish
        current, session = station.opened, station.session
        ready = next((each for each in (current, self.ahead) if each and _is(each, wish[0])), None)

        def load() -> OpenCase:
            if current:
                current.saver.flush()
            return ready or session.open(wish[0])

        def loaded(opened: OpenCase) -> None:
            self._loading = False
            if self._wish is not wish:
                if not ready:
                    opened.discard()
                self._advance()
                return
            self._wish, run = None, None
            if opened is self.ahead:
                run, self.ahead, self.ahead_run = self.ahead_run, None, None
            self.drop_ahead()
            station.show(opened, run, wish[1])
            if self._visited[-1:] == [opened.row.id]:
                self._visited.pop()
            elif current and current is not opened:
                self._visited.append(current.row.id)
            self.refresh(current, opened)

        def failed(error: Exception) -> None:
            self._loading, self._wish = False, None if self._wish is wish else self._wish
            self._advance()
            station.fail(error)

        self._loading = True
        station.tasks.run(load, loaded, failed)

    def refresh(self, *cases: OpenCase | None) -> None:
        """Bring these cases' rows up to date, and remember the open one as the one to return to."""
        session, current = self._station.session, self._station.opened
        known = [each for each in cases if each and each.project is session.project]

        def read() -> list[CaseRow]:
            if current and current in known:
                current.saver.flush()
                if current is self._station.opened:
                    session.last_case = current.row.id
            return [session.row(each.row.id) for each in known]

        def show(rows: list[CaseRow]) -> None:
            for row in rows if session is self._station.session else ():
                self.worklist.update(row)
            self._station.worklist_changed.emit()

        self._station.tasks.run(read, show)

    def note_current(self) -> None:
        self.refresh(self._station.current)

    def _follow_status(self) -> None:
        opened = self._station.current
        status = work_status(opened.reading.mark, approved=opened.case.approved)  # the reading's own flag lags
        if self.worklist.set_status(opened.row.id, status):
            self.note_current()

    def prefetch(self) -> None:
        station, wanted = self._station, self.worklist.next_unfinished(self._current_id())
        if wanted is None or self._loading or station.segmenting or (self.ahead and self.ahead.row.id == wanted):
            return
        self.drop_ahead()
        session, self._loading = station.session, True

        def loaded(opened: OpenCase | Exception) -> None:
            self._loading = False
            if isinstance(opened, OpenCase):  # if it failed, opening it will say why
                if session is station.session:
                    self.ahead, self.ahead_run = opened, None if session.blind else Run(station, opened)
                else:
                    opened.discard()
            self._advance()

        station.tasks.run(lambda: session.open(wanted), loaded, loaded)

    def drop_ahead(self) -> None:
        """It holds proposals only, and those can be made again."""
        if self.ahead_run:
            self.ahead_run.cancel()
        if self.ahead and not (self._loading and self._wish and _is(self.ahead, self._wish[0])):
            self.ahead.discard()
            self.ahead = None
        self.ahead_run = None

    def step(self, count: int) -> None:
        wished = self._wish[0] if self._wish and isinstance(self._wish[0], int) else self._current_id()
        if (case_id := self.worklist.neighbour(wished, count)) is None:
            raise UserError(f"This is the {'last' if count > 0 else 'first'} case of the worklist.")
        self.open(case_id)

    def back(self) -> None:
        if self._visited and not self.opening:
            self.open(self._visited[-1])
        else:
            self.step(-1)

    def _require_settled(self) -> None:
        if self._station.segmenting or self._station.editor.busy or self.opening:
            raise UserError("Approval waits until segmentation has ended.")
        if self._station.overlays.sides:
            raise UserError("A side output is on view. Go back to the findings (Esc) to approve them.")
        if not self._station.layers.findings_on_view:
            raise UserError("The findings or the scan are hidden. Show them to approve them.")

    def approve_slice(self) -> None:
        self._require_settled()
        if not self._station.view.axial:
            raise UserError("Slices are approved in the axial plane.")
        self._station.current.approve([self._station.view.index])
        self._station.view.step(1)

    def approve_case(self) -> None:
        opened = self._station.current
        if time.monotonic() - self._last_approval < GLANCE:
            self._last_approval = time.monotonic()
            raise UserError("You have only just approved a case. Look at this one, then approve it.")
        self._require_settled()
        left, run = 0 if opened.blind else len(opened.unsegmented), self._station.run
        if left and not (run and run.failed):
            self._station.resume_segmenting()
            raise UserError(f"{left} slices were not segmented. They are now; look at them, then approve.")
        doubts = [f"The model failed on {left} slices; they hold only what you drew."] if left else []
        if opened.overrules_unchanged:
            doubts.append(f"These labels are the model's, and will count instead of those of {opened.row.readers}.")
        if opened.unseen and not opened.case.approved:
            doubts.append(
                f"You have not seen {opened.unseen} of {len(opened.case)} slices. The model will not learn from them."
            )
        if not doubts or dialogs.confirm(self._station.window, "\n\n".join(doubts), "Approve anyway"):
            opened.approve()
            self._last_approval = time.monotonic()
            self._go_on()

    def mark(self, mark: str) -> None:
        """Marking a case again takes the mark off."""
        opened = self._station.current
        opened.mark("" if opened.reading.mark == mark else mark)
        self._station.view_changed.emit()
        self.note_current()

    def _go_on(self) -> None:
        if (case_id := self.worklist.next_unfinished(self._current_id())) is not None:
            self.open(case_id)
        else:
            self.note_current()
            self._station.tell("Approved. No unfinished case is left in the worklist.")


def _is(opened: OpenCase, what: int | Scan) -> bool:
    return opened.row.key == what.key if isinstance(what, Scan) else opened.row.id == what
