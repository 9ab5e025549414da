"""What is laid over the findings: side outputs, probabilities, doubt, and differences."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_mcaunet.imaging.classes import GREEN, PINK, VERMILION, YELLOW
from napari_mcaunet.imaging.prediction import SIDES, Prediction, sigmoid
from napari_mcaunet.imaging.scan import Floats, LabelMap
from napari_mcaunet.imaging.writing import write_labels, write_probabilities
from napari_mcaunet.review.case import Case, Event
from napari_mcaunet.review.edits import Edit, Layer
from napari_mcaunet.review.tools.doubt import doubt_map
from napari_mcaunet.ui.canvas.layers import SAVE_KEY, class_colours
from napari_mcaunet.ui.canvas.lazy import LazySlices

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station

SIDE_COLOURS = (YELLOW, GREEN, PINK, VERMILION)
_DOUBT, _COMPARED = "doubt", "comparison"


class Overlays:
    def __init__(self, station: "Station") -> None:
        self._station, self._layers = station, station.layers
        self.sides: tuple[int, ...] = ()
        """The side outputs on view. One alone takes the findings' place; several are outlines."""
        self.probabilities = self.doubt = False
        self.legend: list[tuple[str, str]] = []
        """Text and colour for what is being compared."""
        self._data: dict[str, LazySlices] = {}
        self._hidden: list[Any] = []
        self._prediction: Prediction | None = None

    def reset(self) -> None:
        """For a new case. Overlays of the last one must never stay on view."""
        self.sides, self.doubt, self._data, self._hidden = (), False, {}, []
        self._prediction = self._station.case.prediction
        self.end_comparison()
        self.update()

    def on_proposal(self, index: int) -> None:
        if self._station.case.prediction is not self._prediction:
            self._prediction, self._data = self._station.case.prediction, {}
            self.update()
        elif index == self._station.view.index:
            self._refresh(list(self._data))

    def on_event(self, event: Event) -> None:
        if event.changes and self.legend:
            self._refresh([_COMPARED])

    def _refresh(self, names: list[str]) -> None:
        for layer in (self._layers.overlays.get(name) for name in names):
            if layer is not None and layer.visible:
                layer.refresh(extent=False)

    def show_sides(self, sides: tuple[int, ...]) -> None:
        self._station.case.predicted(self._station.view.index)
        self.sides = sides
        self.update()

    def step_side(self) -> None:
        following = self.sides[0] + 1 if len(self.sides) == 1 else 0
        self.show_sides((following,) if following < SIDES else ())

    def toggle_all_sides(self) -> None:
        self.show_sides(() if len(self.sides) == SIDES else tuple(range(SIDES)))

    def toggle_probabilities(self) -> None:
        self.probabilities = not (self.probabilities and self.sides)
        self.show_sides(self.sides or (0,))

    def toggle_doubt(self) -> None:
        self._station.case.predicted(self._station.view.index)
        self.doubt = not self.doubt
        self.update()

    def update(self) -> None:
        case, layers, together = self._station.case, self._layers, len(self.sides) > 1
        for side in range(0 if self._station.session.blind else SIDES):
            name, shown = f"side output {side + 1}", side in self.sides
            colours = class_colours(case.classes.findings, SIDE_COLOURS[side] if together else None)
            data = self._lazy(name, partial(_findings, side))
            layer = layers.labels_overlay(
                name,
                data,
                colours,
                visible=shown and not self.probabilities,
                outline=together * self._station.view.line_width,
            )
            layer.metadata[SAVE_KEY] = partial(_save_labels, self._station)
            self._heat(
                f"probability {side + 1}", partial(_probability, side), SIDE_COLOURS[side], shown and self.probabilities
            )
        self._heat(
            _DOUBT, lambda prediction, index: _percent(prediction, doubt_map(prediction, index)), PINK, self.doubt
        )
        if layers.findings.visible == bool(self.sides):
            layers.findings.visible = not self.sides
        self._station.view_changed.emit()

    def _heat(self, name: str, make: Callable[[Prediction, int], LabelMap], colour: str, visible: bool) -> None:
        if visible:
            layer = self._layers.heat_overlay(name, self._lazy(name, make), colour, visible=True)
            layer.metadata[SAVE_KEY] = partial(_save_percentages, self._station)
        else:
            self._layers.remove_overlay(name)

    def _lazy(self, name: str, make: Callable[[Prediction, int], LabelMap]) -> LazySlices:
        prediction = self._prediction

        def plane(index: int) -> LabelMap | None:
            return make(prediction, index) if prediction and prediction.done[index] else None

        return self._data.setdefault(name, LazySlices(self._station.case.scan.shape, plane))

    def compare(self, make: Callable[[int], LabelMap | None], legend: list[tuple[str, str]]) -> None:
        """Show a map whose values 1, 2… mean what `legend` says."""
        self.legend = legend
        colours = {number: colour for number, (_, colour) in enumerate(legend, 1)}
        data = LazySlices(self._station.case.scan.shape, make, keep=False)
        self._layers.labels_overlay(_COMPARED, data, colours, visible=True).opacity = 0.8
        self._station.view_changed.emit()

    def end_comparison(self) -> None:
        self.legend = []
        self._layers.remove_overlay(_COMPARED)
        self._station.view_changed.emit()

    def toggle_origins(self) -> None:
        case, legend = self._station.case, [("still the model's", PINK), ("yours", GREEN)]

        def plane(index: int) -> LabelMap:
            return np.where(
                case.origins[Layer.FINDINGS][index] > 0, np.uint8(2), (case.findings[index] > 0).view(np.uint8)
            )

        self.end_comparison() if self.legend == legend else self.compare(plane, legend)

    def show_difference(self, other: Case, title: str) -> None:
        case = self._station.case

        def plane(index: int) -> LabelMap:
            mine, theirs = case.findings[index], other.findings[index]
            kinds: LabelMap = ((theirs > 0).view(np.uint8) + 2 * (mine > 0).view(np.uint8)) * (mine != theirs)
            return kinds

        self.compare(plane, [(f"only in {title}", YELLOW), ("only here", PINK), ("another class", VERMILION)])

    def show_changes(self, edit: Edit, title: str) -> None:
        case, changes = self._station.case, {change.index: change for change in edit.changes}

        def plane(index: int) -> LabelMap:
            marks = np.zeros(case.scan.shape[1:], np.uint8)
            if change := changes.get(index):
                held = case.findings[index].ravel()[change.where] == change.values
                marks.ravel()[change.where] = np.where(change.values > 0, 1, 2) * held
            return marks

        self.compare(plane, [(f"{title}: marked", GREEN), ("cleared", VERMILION)])

    def hide_all(self) -> None:
        self._hidden += [layer for layer in self._layers.all if layer.visible and layer is not self._layers.image]
        for layer in self._hidden:
            layer.visible = False
        self._station.view_changed.emit()

    def unhide(self) -> None:
        hidden, self._hidden = self._hidden, []
        for layer in hidden:
            layer.visible = True
        self._station.view_changed.emit()


def _findings(side: int, prediction: Prediction, index: int) -> LabelMap:
    return prediction.findings(index, (side,))


def _probability(side: int, prediction: Prediction, index: int) -> LabelMap:
    """Of the likeliest finding."""
    return _percent(prediction, sigmoid(prediction.mean_logits(index, (side,), slice(-1)).max(axis=0)))


def _percent(prediction: Prediction, values: Floats) -> LabelMap:
    plane = np.zeros(prediction.placement.plane, np.uint8)
    plane[prediction.placement.box] = prediction.placement.resize(100 * values + 0.5)
    return plane


def _save_labels(station: "Station", path: Any, data: Any) -> None:
    case = station.case
    model = case.prediction.model if case.prediction else ""
    write_labels(path, case.scan, np.reshape(data, case.scan.shape), case.classes, model=model, overwrite=True)


def _save_percentages(station: "Station", path: Any, data: Any) -> None:
    write_probabilities(path, station.case.scan, (np.reshape(data, station.case.scan.shape) / 100).astype(np.float32))
