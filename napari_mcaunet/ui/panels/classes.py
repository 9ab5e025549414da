"""Add, rename and recolour the project's classes."""

from typing import Any

from qtpy.QtGui import QColor
from qtpy.QtWidgets import QColorDialog, QWidget

from napari_mcaunet.ui.station import Station
from napari_mcaunet.ui.widgets import button, column, form, text
from napari_mcaunet.workflow import models


class ClassesSection(QWidget):
    def __init__(self, station: Station) -> None:
        super().__init__()
        self._colour: str | None = None

        def choices(_: Any) -> list[tuple[str, int]]:
            known = station.session.project.classes(station.learning.modality).findings
            return [("a new class", 0), *((each.name, each.number) for each in known)]

        def save_class(which: int = 0, name: str = "") -> None:
            project, modality = station.session.project, station.learning.modality
            if which:
                old = project.classes(modality).finding(which)
                models.change_class(project, modality, which, name or old.name, self._colour or old.colour)
            else:
                models.add_class(project, modality, name, self._colour)
            self._colour, self.form["name"].value = None, ""
            station.reload_classes()
            station.tell(f"The classes are now: {', '.join(each.name for each in project.classes(modality).findings)}.")
            self._reset()

        self.form = form(station, save_class, call_button="Add or change", which={"choices": choices, "label": "class"})
        hint = text("Slices that you approved before a class existed count as unlabelled for it.", small=True)
        column(button(station, "Choose its colour…", self._choose_colour), self.form, hint, into=self)
        station.case_changed.connect(self._reset)

    def _choose_colour(self) -> None:
        if (colour := QColorDialog.getColor(QColor(self._colour or "white"), self)).isValid():
            self._colour = colour.name().upper()

    def _reset(self) -> None:
        self.form.reset_choices()
