"""Every command with its key. The buttons, the key bindings and the sheet on F1 all come from this table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.review.store.cases import Status
from napari_mcaunet.ui import dialogs
from napari_mcaunet.ui.canvas.pointer import Tool

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station

HIDE_KEY = "H"


@dataclass(frozen=True)
class Command:
    key: str
    text: str
    action: Callable[["Station"], object]
    needs_case: bool = True

    @property
    def label(self) -> str:
        return self.key.replace("Control", "Ctrl").replace("-", "+")

    def __call__(self, station: "Station", *_: object) -> None:
        with station.reporting():
            if self.needs_case:
                station.current.saver.note_activity()
            self.action(station)


def _escape(station: "Station") -> None:
    station.overlays.sides, station.overlays.doubt = (), False
    station.overlays.end_comparison()
    station.overlays.update()
    station.pointer.choose(Tool.NONE)


def _toggle_names(station: "Station") -> None:
    station.anonymous = not station.anonymous
    station.view_changed.emit()
    station.worklist_changed.emit()


def _window_or_walk(station: "Station") -> None:
    station.pointer.choose(Tool.WINDOW) if station.case.scan.modality is Modality.CT else station.view.next_field()


def _gallery(station: "Station") -> None:
    from napari_mcaunet.ui.panels.gallery import toggle_gallery

    toggle_gallery(station)


def _sheet(station: "Station") -> None:
    groups = {title: [(each.label, each.text) for each in commands if each.text] for title, commands in GROUPS.items()}
    groups["Look"].insert(0, (f"hold {HIDE_KEY}", "Hide all overlays"))
    groups["Correct"][:0] = [
        ("Alt+1…9", "Choose a class"),
        ("2, 1, 3, 4", "napari's brush, eraser, polygon, bucket"),
        ("[ ]", "Brush size"),
    ]
    dialogs.show_keys(station.window, groups)


GROUPS = {
    "Cases": (
        Command("F5", "Segment", lambda s: s.segment(), needs_case=False),
        Command("Control-Enter", "Approve the case, and go to the next", lambda s: s.navigator.approve_case()),
        Command("A", "Approve the slice, and go to the next", lambda s: s.navigator.approve_slice()),
        Command("PageDown", "Next case", lambda s: s.navigator.step(1), needs_case=False),
        Command("PageUp", "Back to the case before", lambda s: s.navigator.back(), needs_case=False),
        Command("Shift-Q", "Flag the case", lambda s: s.navigator.mark(Status.FLAGGED.value)),
        Command("Shift-A", "Mark it ungradable", lambda s: s.navigator.mark(Status.UNGRADABLE.value)),
        Command("Shift-C", "Write a comment", lambda s: s.comment_wanted.emit()),
        Command("N", "Hide or show name and ID", _toggle_names, needs_case=False),
        Command("Control-Z", "Undo", lambda s: s.case.undo()),
        Command("Control-Shift-Z", "Redo", lambda s: s.case.redo()),
        Command("Escape", "Put the tool down, and back to the findings", _escape),
        Command("F1", "This sheet", _sheet, needs_case=False),
    ),
    "Look": (
        Command("Up", "Slice above", lambda s: s.view.step(-1)),
        Command("Down", "Slice below", lambda s: s.view.step(1)),
        Command("O", "Axial, coronal, sagittal", lambda s: s.view.next_plane()),
        Command("Control-1", "Lung window; colour", lambda s: s.view.preset(0)),
        Command("Control-2", "Mediastinal window; red-free", lambda s: s.view.preset(1)),
        Command("Control-3", "Bone window; CLAHE", lambda s: s.view.preset(2)),
        Command("Control-4", "Rings round tiny lesions", lambda s: s.view.toggle_rings()),
        Command("W", "Window by dragging; next field of a photograph", _window_or_walk),
        Command("Shift-W", "Ruler", lambda s: s.pointer.choose(Tool.RULER)),
        Command("Shift-H", "Fill or outline", lambda s: s.view.toggle_outline()),
        Command("8", "Which pixels are still the model's", lambda s: s.overlays.toggle_origins()),
        Command("T", "Step through the side outputs", lambda s: s.overlays.step_side()),
        Command("Shift-T", "All four side outputs", lambda s: s.overlays.toggle_all_sides()),
        Command("Alt-T", "Side outputs as probabilities", lambda s: s.overlays.toggle_probabilities()),
        Command("Shift-N", "Next lesion, from the largest", lambda s: s.measuring.next_lesion()),
        Command("J", "Next doubtful place", lambda s: s.editor.next_doubt()),
        Command("Shift-J", "Doubt overlay", lambda s: s.overlays.toggle_doubt()),
    ),
    "Correct": (
        *(Command(f"Alt-{at + 1}", "", partial(lambda at, s: s.editor.choose_class(at), at)) for at in range(9)),
        Command("Alt-0", "Show and edit the anatomy", lambda s: s.editor.choose_class(-1)),
        Command("S", "Smart click", lambda s: s.pointer.choose(Tool.SMART)),
        Command("D", "Delete the lesion under the cursor", lambda s: s.editor.relabel(delete=True)),
        Command("Shift-D", "The same, in 3-D", lambda s: s.editor.relabel(delete=True, through_slices=True)),
        Command("R", "Give it the chosen class", lambda s: s.editor.relabel(delete=False)),
        Command("Shift-R", "The same, in 3-D", lambda s: s.editor.relabel(delete=False, through_slices=True)),
        Command("Q", "Lasso", lambda s: s.pointer.choose(Tool.LASSO)),
        Command("U", "Its outline from the side output on view", lambda s: s.editor.outline_from_side()),
        Command("Shift-U", "Start from the side outputs on view", lambda s: s.editor.start_from_sides()),
        Command(".", "Find more of the chosen class", lambda s: s.editor.nudge_offset(1)),
        Command(",", "Find less of it", lambda s: s.editor.nudge_offset(-1)),
        Command("Alt-.", "Grow the lesion under the cursor", lambda s: s.editor.nudge_lesion(1)),
        Command("Alt-,", "Shrink it", lambda s: s.editor.nudge_lesion(-1)),
        Command("K", "Carry this slice's corrections", lambda s: s.editor.carry()),
        Command("Shift-K", "Drop small lesions", lambda s: s.editor.drop_small()),
        Command("G", "Gallery of tiny lesions", _gallery),
        Command("Shift-S", "Place the fovea", lambda s: s.pointer.choose(Tool.FOVEA)),
    ),
}
COMMANDS = {command.key: command for commands in GROUPS.values() for command in commands}


def bind(station: "Station", target: Any) -> None:
    """On the viewer and on each of our layers, since a layer's own keys win over the viewer's."""

    def hold_to_hide(_: Any) -> Iterator[None]:
        station.overlays.hide_all()
        yield
        station.overlays.unhide()

    def press(command: Command) -> Callable[[Any], None]:
        def pressed(_: Any) -> None:
            if command.key == "Escape" and getattr(target, "mode", "") == "polygon":
                target.mode = "pan_zoom"  # which drops the unfinished polygon
            command(station)

        return pressed

    target.bind_key(HIDE_KEY, hold_to_hide, overwrite=True)
    for command in COMMANDS.values():
        target.bind_key(command.key, press(command), overwrite=True)
