"""The folded sections of the Read tab."""

from functools import partial
from typing import Annotated, Any, Literal

from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtWidgets import QSlider, QWidget

from napari_mcaunet.imaging.prediction import SIDES
from napari_mcaunet.review.tools.brush import Limits
from napari_mcaunet.ui.canvas.overlays import SIDE_COLOURS
from napari_mcaunet.ui.editing import MOST_OFFSET
from napari_mcaunet.ui.station import Station
from napari_mcaunet.ui.widgets import button, column, form, grid, key_button, swatch, text
from napari_mcaunet.workflow.models import find_model, list_models

_NOTCHES = 4
"""Slider positions to one unit of logit."""
Hounsfield = Annotated[int, {"min": -1100, "max": 3000, "step": 10}]


def view_section(station: Station) -> Any:
    titles = {
        "Control-1": "Lung / colour", "Control-2": "Soft / red-free", "Control-3": "Bone / CLAHE",
        "W": "Window / walk", "O": "Plane", "Shift-W": "Ruler",
        "Shift-H": "Outline", "8": "Model's pixels", "Shift-J": "Doubt map",
        "Control-4": "Rings", "N": "Hide name", "Escape": "Plain view",
    }  # fmt: skip
    return grid([key_button(station, title, key, show_key=False) for key, title in titles.items()], 3)


def brush_section(station: Station) -> Any:
    def brush(
        diameter: Annotated[float, {"min": 0.1, "max": 500, "label": "Diameter (mm, or px)"}] = 8,
        keep_to_the_lung: bool = False,
        keep_to_a_range: bool = False,
        low: Annotated[Hounsfield, {"label": "from (HU)"}] = -750,
        high: Annotated[Hounsfield, {"label": "to (HU)"}] = 100,
    ) -> None:
        station.editor.set_brush(diameter, Limits(keep_to_the_lung, (low, high) if keep_to_a_range else None))

    def small(
        size: Annotated[float, {"min": 0, "max": 1e6, "label": "Under (mm³, mm², px)"}] = station.editor.smallest,
    ) -> None:
        station.editor.smallest = size

    forms = (form(station, brush, auto_call=True), form(station, small, auto_call=True))
    return column(*forms, key_button(station, "Drop small lesions", "Shift-K"))


class SidesSection(QWidget):
    def __init__(self, station: Station) -> None:
        super().__init__()
        self._overlays = station.overlays
        self._sides = [
            button(station, str(side + 1), partial(self._toggle, side), checkable=True) for side in range(SIDES)
        ]
        for made, colour in zip(self._sides, SIDE_COLOURS, strict=True):
            made.setIcon(swatch(colour))
        self._maps = key_button(station, "Probabilities", "Alt-T", checkable=True)
        start = key_button(station, "Start from their mean", "Shift-U")
        column(grid(self._sides), grid([key_button(station, "All four", "Shift-T"), self._maps]), start, into=self)
        station.view_changed.connect(self._show)
        self._show()

    def _toggle(self, side: int) -> None:
        self._overlays.show_sides(tuple(sorted({*self._overlays.sides} ^ {side})))

    def _show(self) -> None:
        for side, made in enumerate(self._sides):
            made.setChecked(side in self._overlays.sides)
        self._maps.setChecked(self._overlays.probabilities)


class SensitivitySection(QWidget):
    def __init__(self, station: Station) -> None:
        super().__init__()
        self._station, self._rows = station, column()
        self._sliders: dict[int, Any] = {}
        column(
            self._rows,
            text("Right finds more. For one lesion, point at it and press Alt+. or Alt+,", small=True),
            into=self,
        )
        station.case_changed.connect(self._build)
        station.view_changed.connect(self._show)
        station.edited.connect(self._show)
        self._build()

    def _build(self) -> None:
        if self._station.opened is None:
            return
        parts, self._sliders, reach = [], {}, round(MOST_OFFSET * _NOTCHES)
        for finding in self._station.case.classes.findings:
            slider = QSlider(
                Qt.Orientation.Horizontal, minimum=-reach, maximum=reach, focusPolicy=Qt.FocusPolicy.NoFocus
            )
            slider.valueChanged.connect(partial(self._moved, finding.number))
            self._sliders[finding.number] = slider
            parts += [text(finding.name), slider]
        if old := self._rows.layout().takeAt(0):
            old.widget().deleteLater()
        self._rows.layout().addWidget(grid(parts, 2))
        self._show()

    def _moved(self, number: int, value: int) -> None:
        with self._station.reporting():
            self._station.editor.set_offset(number, value / _NOTCHES)
        self._show()

    def _show(self) -> None:
        for number, slider in self._sliders.items() if self._station.opened else ():
            with QSignalBlocker(slider):
                slider.setValue(round(self._station.case.threshold.offsets.get(number, 0) * _NOTCHES))


class ModelSection(QWidget):
    def __init__(self, station: Station) -> None:
        super().__init__()

        def choices(_: Any) -> list[tuple[str, str]]:
            known = list_models(station.session.project, station.learning.modality)
            return [("the active model", ""), *((model.title, model.hash) for model in known)]

        def segment(model: str = "", device: Literal["auto", "cpu", "cuda", "mps"] = "auto") -> None:
            station.model, station.device = find_model(station.session.project, model), device

        self.form = form(station, segment, auto_call=True, model={"choices": choices})
        column(self.form, text("Segment (F5) uses these. It never changes your own work.", small=True), into=self)
        station.learning.models_changed.connect(self._reset)
        station.case_changed.connect(self._reset)

    def _reset(self) -> None:
        self.form.reset_choices()
