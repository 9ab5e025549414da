"""One viewer's reading station: the open case, and the parts that show and change it. All our widgets share it."""

import atexit
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from qtpy.QtCore import QEvent, QObject, QTimer, Signal

from napari_mcaunet.imaging.errors import UserError, describe
from napari_mcaunet.review.case import FIRST_PROPOSAL, NEW_PROPOSAL, Case, Event
from napari_mcaunet.review.store.project import StoreError
from napari_mcaunet.ui import dialogs, keys
from napari_mcaunet.ui.canvas.glass import Glass
from napari_mcaunet.ui.canvas.layers import SAVE_KEY, CaseLayers
from napari_mcaunet.ui.canvas.overlays import Overlays
from napari_mcaunet.ui.canvas.pointer import Pointer
from napari_mcaunet.ui.canvas.view import View
from napari_mcaunet.ui.editing import Editor
from napari_mcaunet.ui.learning import Learning
from napari_mcaunet.ui.measuring import Measuring
from napari_mcaunet.ui.navigation import Navigator
from napari_mcaunet.ui.opening import Opener
from napari_mcaunet.ui.segmenting import Run
from napari_mcaunet.ui.tasks import Tasks
from napari_mcaunet.workflow.models import Model, active_model
from napari_mcaunet.workflow.open_case import OpenCase
from napari_mcaunet.workflow.session import Session

T = TypeVar("T")
STATIONS: dict[int, "Station"] = {}


def station_of(viewer: Any, session: Session | None = None) -> "Station":
    viewer = getattr(viewer, "__wrapped__", viewer)  # widgets are given a proxy, whose layers are never `is` ours
    if id(viewer) not in STATIONS:
        STATIONS[id(viewer)] = Station(viewer, session or Session())
    return STATIONS[id(viewer)]


class Station(QObject):
    case_changed = Signal()
    view_changed = Signal()
    edited = Signal()
    worklist_changed = Signal()
    told = Signal(str, bool)
    comment_wanted: Any = Signal()
    ticked = Signal()
    """Five times a second, for what changes too often to be shown at each change."""

    def __init__(self, viewer: Any, session: Session) -> None:
        self.canvas = viewer.window._qt_viewer.canvas.native  # napari has no public way to its canvas widget
        self.window = self.canvas.window()
        super().__init__(self.window)
        self.viewer, self.session = viewer, session
        self.opened: OpenCase | None = None
        self.run: Run | None = None
        self.model: Model | None = None
        """What Segment uses instead of the active model."""
        self.device, self.device_name, self.advice, self.anonymous = "auto", "", "", False
        self.tasks = Tasks(self, self.fail)
        self.layers = CaseLayers(viewer, self._on_new_layer)
        self.view: View = View(self)
        self.overlays: Overlays = Overlays(self)
        self.glass: Glass = Glass(self)
        self.editor: Editor = Editor(self)
        self.pointer: Pointer = Pointer(self)
        self.measuring: Measuring = Measuring(self)
        self.navigator: Navigator = Navigator(self)
        self.opener: Opener = Opener(self)
        self.learning: Learning = Learning(self)
        self._timer = QTimer(self, interval=200, timeout=self._tick)
        self._timer.start()
        self._alarm, self._arriving = "", False
        self._docks: dict[str, tuple[Any, bool]] = {}
        self.view_changed.connect(self.glass.update)
        viewer.dims.events.connect(self._on_dims)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.layers.events.removing.connect(self._on_removing)
        keys.bind(self, viewer)
        self.window.installEventFilter(self)  # a dock widget is never told that the window closes
        atexit.register(self.shut_down)
        self.navigator.reload()

    @property
    def current(self) -> OpenCase:
        if self.opened is None:
            raise UserError("Open a scan first.")
        return self.opened

    @property
    def case(self) -> Case:
        return self.current.case

    @property
    def segmenting(self) -> bool:
        """Whether labels are still to come. A run that only fetches side outputs holds nobody up."""
        return bool(self.run and self.run.waiting)

    @property
    def alarm(self) -> str:
        return f"NOT SAVED. {self.opened.saver.failure}" if self.opened and self.opened.saver.failure else ""

    def tell(self, message: str, problem: bool = False) -> None:
        self.told.emit(message, problem)

    def fail(self, error: Exception) -> None:
        self.tell(describe(error), True)
        if not isinstance(error, UserError | OSError):
            raise error

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """Show what the user can put right as a sentence in the panel."""
        try:
            yield
        except (UserError, OSError) as error:
            self.fail(error)

    def for_case(self, work: Callable[[], T], done: Callable[[T], object]) -> None:
        """Work in the background, and drop the result if another case is open by then."""
        opened = self.current
        self.tasks.run(work, lambda result: done(result) if self.opened is opened else None)

    def dock(self, title: str, widget: Any, *, with_case: bool = False) -> Any:
        """As a tab. A dock that belongs to the open case stands on the right, and closes with it."""
        self.undock(title)
        dock = self.viewer.window.add_dock_widget(
            widget, name=title, area="right" if with_case else "left", tabify=True
        )
        self._docks[title] = dock, with_case
        return dock

    def undock(self, title: str) -> bool:
        dock, _ = self._docks.pop(title, (None, False))
        if shown := dock in self.window.children():  # the user may have closed it
            self.viewer.window.remove_dock_widget(dock)
            self.canvas.setFocus()
        return shown

    def reload_classes(self) -> None:
        self.navigator.drop_ahead()
        if self.opened:
            self.case.classes = self.session.project.classes(self.case.scan.modality)
            self.layers.show_classes(self.case)
            self.overlays.update()
            self.measuring.request()
            self.case_changed.emit()

    def show(self, opened: OpenCase, run: Run | None = None, image: Any = None) -> None:
        if opened is self.opened:
            run = self.run
            self.editor.finish()
        else:
            try:
                self._release()
            except StoreError:
                opened.discard()
                raise
            opened.case.listeners.append(self._on_event)
            opened.saver.note_activity(resumed=True)
            self.layers.hide_copies()
        self.opened, self.run, self._arriving = None, None, True
        self.layers.show(opened.case, image)
        self.opened = opened
        self.view.restore(opened.reading.view)
        self.editor.reset()
        self.overlays.reset()
        self.measuring.reset()
        self.pointer.follow_napari()
        if run is None or (not run.running and run.done < len(opened.case)):
            run = None if opened.blind else Run(self, opened)
        self.run, self._arriving = run, False
        self._on_dims()
        self.tell("")
        self.case_changed.emit()
        if not (run and run.running):
            self._settle()

    def _release(self) -> None:
        """Save and let go of the open case. If saving fails, it stays."""
        if self.opened:
            self.editor.finish()
            self.remember_view()
            self.opened.close()
            self.cancel()
            for title in [title for title, (_, with_case) in self._docks.items() if with_case]:
                self.undock(title)
            self.opened.case.listeners.remove(self._on_event)
            self.opened = None

    def close_case(self) -> None:
        self._release()
        self.editor.reset()
        self.layers.clear()
        self.case_changed.emit()
        self.glass.update()

    def use(self, session: Session) -> None:
        """Change project, reader or mode."""
        self.close_case()
        self._set_session(session, self.navigator.resume)

    def _set_session(self, session: Session, then: Callable[[], object] | None = None) -> None:
        self.session, self.model = session, None
        self.navigator.reset()
        self.learning.reset()
        self.navigator.reload(then)

    def save_elsewhere(self) -> None:
        if folder := dialogs.choose_folder(self.window, "Choose where the project is now, or an empty folder"):
            session = Session(
                folder, self.session.author, blind=self.session.blind, adjudicating=self.session.adjudicating
            )
            self.current.move_to(session.project)
            self._set_session(session)
            self.reload_classes()
            self.tell(f"Saved. Your work now goes to {folder}.")

    def segment(self) -> None:
        """The open case again, or the Image layer that is selected."""
        if not self.opener.open_selected_layer():
            opened = self.current
            usable = self.model and self.model.card.modality is opened.case.scan.modality
            self.cancel()
            self.navigator.drop_ahead()
            self.run = Run(
                self, opened, self.model if usable else active_model(opened.project, opened.case.scan.modality)
            )
            self._on_dims()

    def resume_segmenting(self) -> None:
        self.run = Run(self, self.current)

    def cancel(self) -> None:
        if self.run:
            self.run.cancel()
        self._on_dims()

    def on_proposal(self, run: Run, index: int) -> None:
        if run.opened is self.opened:
            self.overlays.on_proposal(index)
            self._note_seen()

    def on_run_ended(self, run: Run) -> None:
        self.tasks.run(run.opened.note_estimates, lambda _: self.navigator.refresh(run.opened))
        if run.opened is self.opened:
            self._settle()

    def _settle(self) -> None:
        self.editor.forget_places()
        self.measuring.check_lungs()
        self.view_changed.emit()
        self.navigator.prefetch()

    def remember_view(self) -> None:
        if self.opened and all(layer in self.viewer.layers for layer in (self.layers.image, self.layers.findings)):
            self.opened.reading.view = self.opened.reading.view | self.view.state()

    def _tick(self) -> None:
        self.remember_view()
        if self.alarm != self._alarm or (self.run and self.run.running and len(self.run.opened.case) > 1):
            self._alarm = self.alarm
            self.glass.update()
        self.ticked.emit()

    def _on_event(self, event: Event) -> None:
        self.layers.show_event(event)
        self.overlays.on_event(event)
        self.editor.on_event(event)
        if event.changes:
            self.measuring.request()
            self._note_seen()
        if event.action not in (FIRST_PROPOSAL, NEW_PROPOSAL):
            self.glass.update()
            self.edited.emit()

    def _on_dims(self) -> None:
        if self.opened and self.layers.image is not None and not (self.layers.changing or self._arriving):
            if self.run:
                self.run.focus = self.view.index
            self._note_seen()
            self.glass.set_sketch([])

    def _note_seen(self) -> None:
        """A slice counts as seen once it has been on view with its labels."""
        index = self.view.index
        waiting = self.run and index in self.run.waiting
        if self.view.shows_slice and self.layers.findings_on_view and not waiting and not self.case.seen[index]:
            self.case.seen[index] = True
            self.current.saver.note_activity()
            self.glass.update()

    def _on_new_layer(self, layer: Any) -> None:
        keys.bind(self, layer)
        layer.events.visible.connect(self._on_dims)
        layer.events.opacity.connect(self._on_dims)
        if hasattr(layer, "limits"):
            layer.events.mode.connect(self.pointer.follow_napari)
            layer.events.selected_label.connect(lambda: self.tasks.post(self.editor.check_class, layer))
            layer.metadata[SAVE_KEY] = partial(self._save_layer, layer.name != "findings")

    def _save_layer(self, anatomy: bool, path: Path, data: Any) -> None:
        result = self.current.result()
        if not np.array_equal(np.reshape(data, -1), (result.anatomy if anatomy else result.findings).ravel()):
            raise UserError("This layer is a copy that no longer matches the open case; save the case's own layer.")
        result.save(path, anatomy=anatomy, overwrite=True)

    def _on_removing(self) -> None:
        self.canvas.makeCurrent()  # napari frees textures in whichever OpenGL context is current, which crashes Mesa
        self.remember_view()

    def _on_removed(self, event: Any) -> None:
        if self.layers.changing or self.opened is None or event.value not in self.layers.all:
            return
        self.layers.overlays = {name: each for name, each in self.layers.overlays.items() if each is not event.value}
        if event.value in (self.layers.image, self.layers.findings, self.layers.anatomy):
            with suppress(StoreError):
                self.opened.saver.flush()
            self.tasks.post(self._after_removal, self.opened)

    def _after_removal(self, opened: OpenCase) -> None:
        """Removing one of the case's layers closes it, unless it could not be saved."""
        if opened is self.opened:
            if opened.saver.failure:
                self.layers.clear()
                self.show(opened)
            else:
                self.close_case()

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.Close and self.opened:
            self.editor.finish()
            self.remember_view()
            try:
                self.opened.saver.flush()
            except StoreError as error:
                if not dialogs.confirm(self.window, f"Your latest work is not saved. {error}", "Close and lose it"):
                    event.ignore()
                    return True
        if event.type() in (QEvent.Type.DeferredDelete, QEvent.Type.Hide) and not self.window.isVisible():
            self.shut_down()
        return False

    def shut_down(self) -> None:
        if STATIONS.pop(id(self.viewer), None) is self:
            atexit.unregister(self.shut_down)
            self.tasks.close()
            for timer in self.findChildren(QTimer):
                timer.stop()
            if self.run:
                self.run.cancel()
            self.navigator.drop_ahead()
            if self.opened:
                with suppress(StoreError):
                    self.opened.saver.flush()
                self.opened.discard()
                self.opened = None
