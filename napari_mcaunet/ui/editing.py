"""The correction tools, aimed by the cursor and the chosen class."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from qtpy.QtCore import QTimer

from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.review.case import Event
from napari_mcaunet.review.edits import Edit, Layer, Threshold
from napari_mcaunet.review.tools import whole_lesions
from napari_mcaunet.review.tools.brush import Limits
from napari_mcaunet.review.tools.carry import carry
from napari_mcaunet.review.tools.doubt import Place, doubtful_places, is_open
from napari_mcaunet.review.tools.sensitivity import LesionThreshold, rethreshold

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station

MOST_OFFSET = 12.0


class Editor:
    def __init__(self, station: "Station") -> None:
        self._station = station
        self.smallest = 10.0
        """What 'drop small' keeps, as `Lesion.size`."""
        self._brush: tuple[float | None, Limits] = None, Limits()
        self._timer = QTimer(station, interval=0, timeout=self._rethreshold_next)
        self.reset()

    def reset(self) -> None:
        self._timer.stop()
        self._left: list[int] = []
        self._wanted = Threshold()
        self._action, self._merging, self._edits = "", False, 0
        self._lesion: tuple[LesionThreshold, float] | None = None
        self._places: list[Place] | None = None
        self._visited: set[Place] = set()
        if self._station.opened:
            self.set_brush(*self._brush)

    def set_brush(self, diameter: float | None, limits: Limits) -> None:
        """In millimetres where the spacing is known. It holds from case to case; None leaves napari's size."""
        self._brush, layers = (diameter, limits), self._station.layers
        for layer in (layers.findings, layers.anatomy):
            layer.limits = limits
            if diameter:
                layer.brush_size = max(round(diameter / min(layer.scale[-2:])), 1)

    @property
    def busy(self) -> bool:
        return bool(self._left)

    @property
    def value(self) -> int:
        """The chosen class."""
        chosen, numbers = self._station.layers.findings.selected_label, self._station.case.classes.numbers
        return int(chosen) if chosen in numbers else numbers[0]

    def choose_class(self, position: int) -> None:
        """By its place among the findings; −1 is the anatomy."""
        layers, numbers, selection = (
            self._station.layers,
            self._station.case.classes.numbers,
            self._station.viewer.layers.selection,
        )
        if position < 0:
            layers.anatomy.visible = selection.active is not layers.anatomy
            selection.active = layers.anatomy if layers.anatomy.visible else layers.findings
        elif position < len(numbers):
            selection.active, layers.findings.selected_label = layers.findings, numbers[position]
        self._station.view_changed.emit()

    def check_class(self, layer: Any) -> None:
        """napari lets any number be chosen, and its brush would then do nothing."""
        if self._station.opened and not layer.is_class(number := layer.selected_label):
            layer.selected_label = self.value if layer is self._station.layers.findings else 1
            self._station.tell(f"Label {number} is no class here. Add classes on the Fine-tune tab.", True)
        self._station.view_changed.emit()

    def on_event(self, event: Event) -> None:
        self._edits += 1
        if event.action != self._action:
            self._lesion, self._merging = None, False
        if event.action in ("undo", "redo"):
            self._left = []

    def forget_places(self) -> None:
        self._places = None

    def apply(self, edit: Edit) -> None:
        if self._station.overlays.sides:
            self._station.overlays.show_sides(())
        self._station.case.apply(edit)

    def _apply_later(self, make: Callable[[], Edit], then: Callable[[Edit], object] | None = None) -> None:
        """For tools that read the whole volume. If the reader edits meanwhile, the tool looks again."""
        edits = self._edits

        def done(edit: Edit) -> None:
            if edits != self._edits:
                self._apply_later(make, then)
                return
            self.apply(edit)
            if then:
                then(edit)

        self.require_finished()
        self._station.for_case(make, done)

    def require_finished(self) -> None:
        if self._station.segmenting:
            raise UserError("This waits until segmentation has ended.")

    def relabel(self, *, delete: bool, through_slices: bool = False) -> None:
        case, point, value = self._station.case, self._station.view.under_cursor(), 0 if delete else self.value
        if through_slices and len(case) > 1:
            self._apply_later(lambda: whole_lesions.relabel_lesion(case, point, value, through_slices=True))
        else:
            self.apply(whole_lesions.relabel_lesion(case, point, value))

    def drop_small(self) -> None:
        case, size = self._station.case, self.smallest
        self._apply_later(lambda: whole_lesions.drop_small(case, size))

    def _shown_sides(self) -> tuple[int, ...]:
        if not self._station.overlays.sides:
            raise UserError("Show a side output first (T).")
        return self._station.overlays.sides

    def outline_from_side(self) -> None:
        self.apply(
            whole_lesions.outline_from_side(
                self._station.case, self._station.view.under_cursor(), self._shown_sides()[0]
            )
        )

    def start_from_sides(self) -> None:
        self._set_threshold(
            Threshold(self._shown_sides(), self._station.case.threshold.offsets), "start from side outputs"
        )

    def carry(self) -> None:
        station = self._station
        case, index, threshold = station.case, station.view.index, station.case.threshold
        if not (case.is_edited(index) or case.is_approved(index)):
            raise UserError("Correct this slice first; then carry the correction to its neighbours.")

        def show(edit: Edit) -> None:
            origins = case.origins[Layer.FINDINGS]
            made = [change.only(origins[change.index].ravel()[change.where] == 0) for change in edit.changes]
            station.overlays.show_changes(Edit(edit.action, made), "carried")
            station.tell(
                f"Carried to {sum(bool(each.where.size) for each in made)} slices, as proposals. Esc hides the marks."
            )

        self._apply_later(lambda: carry(case, index, threshold), show)

    def set_offset(self, number: int, offset: float) -> None:
        now = self._station.case.threshold
        self._set_threshold(
            Threshold(now.sides, {**now.offsets, number: min(max(offset, -MOST_OFFSET), MOST_OFFSET)}), "sensitivity"
        )

    def nudge_offset(self, step: float) -> None:
        self.set_offset(self.value, self._station.case.threshold.offsets.get(self.value, 0) + step)

    def _set_threshold(self, threshold: Threshold, action: str) -> None:
        """The slice on view changes at once and the others follow, all as one undo step."""
        self.require_finished()
        if self._station.current.unsegmented:
            raise UserError("Some slices are not segmented yet; finish that first (F5).")
        case, index = self._station.case, self._station.view.index
        done = case.predicted(index).done
        self._wanted, self._merging = threshold, self._merging and action == self._action
        self._action, self._left = action, sorted(done.nonzero()[0].tolist(), key=lambda each: -abs(each - index))
        self._station.overlays.show_sides(())
        self._rethreshold_next()
        self._timer.start()

    def finish(self) -> None:
        """Bring a new threshold to the slices that still wait for it, so that a case is never left with two."""
        while self._left:
            self._rethreshold_next()

    def _rethreshold_next(self) -> None:
        if not self._left:
            self._timer.stop()
            return
        with self._station.reporting():
            edit = rethreshold(self._station.case, [self._left.pop()], self._wanted, self._action)
            self._merging = self._station.case.apply(edit, merge=self._merging) or self._merging

    def nudge_lesion(self, step: float) -> None:
        """The lesion under the cursor, or the last one if it has shrunk away from under it."""
        point, case, threshold = self._station.view.under_cursor(), self._station.case, self._station.case.threshold
        if self._lesion is None or not self._lesion[0].covers(point):
            lesion, self._merging = LesionThreshold(case, point, threshold), False
            self._lesion = lesion, threshold.offsets.get(lesion.number, 0)
        self._lesion = self._lesion[0], self._lesion[1] + step
        edit = self._lesion[0].edit(self._lesion[1])
        self._action = edit.action
        self._merging = case.apply(edit, merge=self._merging) or self._merging

    def next_doubt(self) -> None:
        station, case = self._station, self._station.case
        prediction = case.predicted(station.view.index)
        if self._places is None:

            def found(places: list[Place]) -> None:
                self._places = sorted(places, key=lambda place: -place.doubt)
                self.next_doubt()

            station.for_case(
                lambda: [p for i in prediction.done.nonzero()[0].tolist() for p in doubtful_places(prediction, i)],
                found,
            )
        elif place := next(
            (each for each in self._places if each not in self._visited and is_open(case, each.point)), None
        ):
            self._visited.add(place)
            station.view.jump(place.point, 110 * prediction.placement.zoom[0])
            station.tell(f"Doubtful place {len(self._visited)} of {len(self._places)}.")
        else:
            self._visited.clear()
            station.tell("No doubtful place is left to visit.")
