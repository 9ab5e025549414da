"""The model history, with each candidate's comparison."""

from typing import Any

from qtpy.QtCore import Qt
from qtpy.QtWidgets import QLabel, QListWidget, QScrollArea, QWidget

from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.review.store.cases import CaseRow
from napari_mcaunet.ui import dialogs
from napari_mcaunet.ui.station import Station
from napari_mcaunet.ui.table import Table
from napari_mcaunet.ui.widgets import as_pixmap, button, column, grid, text
from napari_mcaunet.workflow import models
from napari_mcaunet.workflow.comparison import Comparison, most_changed
from napari_mcaunet.workflow.worklist import cells


class ModelsSection(QWidget):
    def __init__(self, station: Station) -> None:
        super().__init__()
        self._station, self._models, self._active = station, list[models.Model](), ""
        self.list = QListWidget(maximumHeight=72, focusPolicy=Qt.FocusPolicy.NoFocus)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.currentRowChanged.connect(self._show_model)
        self.verdict, self.table, self._facts = text(), Table(), text(small=True)
        self.promote = button(station, "Promote", lambda: station.learning.promote(self._chosen))
        others = {
            "Roll back": station.learning.roll_back,
            "Compare": lambda: station.learning.compare(self._chosen),
            "Side by side": self._side_by_side,
            "Export…": self._export,
            "Import…": self._import,
        }
        actions = grid([self.promote, *(button(station, *each) for each in others.items())], 3)
        column(self.list, self.verdict, self.table, actions, self._facts, into=self)
        station.learning.models_changed.connect(self._reload)
        station.case_changed.connect(self._reload)

    def showEvent(self, event: Any) -> None:
        self._reload()

    @property
    def _chosen(self) -> models.Model:
        return self._models[int(self.list.currentRow())]

    def _reload(self) -> None:
        if self.isVisible():
            project, modality = self._station.session.project, self._station.learning.modality
            self._station.tasks.run(
                lambda: (models.list_models(project, modality), models.active_model(project, modality)), self._show
            )

    def _show(self, found: tuple[list[models.Model], models.Model]) -> None:
        self.list.clear()
        self._models, self._active = found[0][::-1], found[1].hash
        self.list.addItems(["Active: " * (model.hash == self._active) + model.title for model in self._models])
        self.list.setCurrentRow(0)

    def _comparison(self) -> Comparison | None:
        stored = self._chosen.comparison
        return Comparison.from_dict(stored) if stored else None

    def _show_model(self, row: int) -> None:
        if row < 0:
            return
        model, comparison, titles = self._chosen, self._comparison(), {each.hash: each.title for each in self._models}
        current = comparison and comparison.active == self._active
        self.promote.setEnabled(model.hash != self._active)
        self.promote.setStyleSheet(
            "background: #007A59; color: white" if comparison and current and comparison.recommended else ""
        )
        words = "" if model.hash == self._active else "Not yet compared with the active model."
        if comparison:
            words = (
                comparison.verdict
                if current
                else f"Against {titles.get(comparison.active, comparison.active)}: {comparison.verdict}"
            )
            if comparison.began_as_active:
                words += f" {comparison.began_as_active} of {comparison.cases} cases began as the older model's"
                words += " proposal, which favours it."
        self.verdict.setText(words)
        rows = [
            [
                each.name,
                f"{100 * each.active:.1f}",
                f"{100 * each.candidate:.1f}",
                f"{100 * each.low:+.1f} to {100 * each.high:+.1f}",
            ]
            for each in (comparison.scores if comparison else ())
        ]
        self.table.show_rows([["Dice", "before", "after", "90% interval"], *rows])
        self._facts.setText(model.describe(titles))

    def _side_by_side(self) -> None:
        station, model, comparison = self._station, self._chosen, self._comparison()
        station.session.require_sight()
        if not (comparison and comparison.changed):
            raise UserError("There is no held-out case to show yet.")

        def show(cases: list[tuple[CaseRow, int, list[Any]]]) -> None:
            parts = []
            for row, index, pictures in cases:
                title = f"{cells(row, anonymous=station.anonymous)[0]}, slice {index + 1}"
                captions = (f"{title}: {whose}" for whose in ("before", "this model", "the reader"))
                parts += [*map(text, captions), *(QLabel(pixmap=as_pixmap(picture)) for picture in pictures)]
            area = QScrollArea(widgetResizable=True, minimumHeight=100)
            area.setWidget(grid(parts, 3))
            area.widget().layout().setContentsMargins(4, 12, 4, 4)
            dock = station.dock("Cases that changed most", area)
            dock.setFloating(True)
            dock.resize(3 * cases[0][2][0].shape[1] + 60, 620)

        station.tasks.run(lambda: most_changed(station.session.project, model, comparison, station.device), show)

    def _export(self) -> None:
        if path := dialogs.choose_new_file(self, "Export the model", f"{self._chosen.hash}.safetensors", replace=False):
            models.export_model(self._chosen, path)
            self._station.tell(f"Wrote {path}.")

    def _import(self) -> None:
        for path in dialogs.choose_files(self, "Import a model"):
            self._station.learning.compare(models.import_model(self._station.session.project, path))
            self._station.reload_classes()
        self._reload()
