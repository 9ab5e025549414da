"""Fine-tuning: one button, the job's progress, and the models that came of it."""

from pathlib import Path
from typing import Annotated, Any, Literal

import napari
import numpy as np
from qtpy.QtWidgets import QWidget

from mcaunet_training.jobs.folder import State
from mcaunet_training.planning import default_recipe
from mcaunet_training.recipe import load_recipe
from napari_mcaunet.imaging.classes import SKY
from napari_mcaunet.ui.panels.classes import ClassesSection
from napari_mcaunet.ui.panels.curve import Curve
from napari_mcaunet.ui.panels.models import ModelsSection
from napari_mcaunet.ui.station import station_of
from napari_mcaunet.ui.widgets import button, column, fold, form, grid, text
from napari_mcaunet.workflow import finetune


class FineTunePanel(QWidget):
    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        station = self._station = station_of(napari_viewer)
        self._learning = station.learning

        def fine_tune(
            minutes: Annotated[float, {"min": 0.1, "max": 1440, "step": 0.1, "label": "Time (minutes)"}] = 2,
        ) -> None:
            self._learning.start(minutes)

        self.plan, self.form = text(small=True), form(station, fine_tune, call_button="Fine-tune")
        self.status, self.curve = text(), Curve("loss")
        self.cancel, self.resume = (
            button(station, "Cancel", self._learning.cancel),
            button(station, "Resume", self._learning.resume),
        )
        self.models = ModelsSection(station)
        folds = fold("Advanced", self._advanced), fold("Classes", lambda: ClassesSection(station))
        column(
            self.plan,
            self.form,
            self.status,
            self.curve,
            grid([self.cancel, self.resume]),
            self.models,
            *folds,
            None,
            into=self,
        )
        self._learning.job_changed.connect(self._show_job)
        station.worklist_changed.connect(self._show_plan)
        station.measuring.changed.connect(self._show_plan)
        self._planning = False
        self._show_job()

    def showEvent(self, event: Any) -> None:
        self._show_plan()

    def _advanced(self) -> Any:
        def advanced(
            recipe: Annotated[Path, {"filter": "*.toml", "label": "Recipe (TOML)"}] = Path(),
            rate: Annotated[float, {"min": 0, "max": 100, "step": 0.1, "label": "Learning rate, times"}] = 1,
            batch: Annotated[int, {"max": 256, "label": "Batch (0: recipe's)"}] = 0,
            run: Literal["on this computer", "elsewhere"] = "on this computer",
        ) -> None:
            base = load_recipe(recipe) if recipe != Path() else default_recipe(self._learning.modality, from_model=True)
            chosen = base.changed(rate=base.rate * rate, batch=batch or base.batch)
            self._learning.start(
                None if recipe != Path() else self.form.minutes.value, chosen, run=run == "on this computer"
            )

        return column(form(self._station, advanced, call_button="Make the job"))

    def _show_plan(self) -> None:
        if not self.isVisible() or self._planning:
            return
        opened, project, modality = self._station.opened, self._station.session.project, self._learning.modality

        def read() -> str:
            if opened:
                opened.saver.flush()
            return str(finetune.plan(project, modality))

        def show(words: str | Exception) -> None:
            self._planning = False
            self.plan.setText(str(words))

        self._planning = True
        self._station.tasks.run(read, show, show)

    def _show_job(self) -> None:
        _, state, message, curve, waiting = self._learning.status or (None, State.DONE, "", [], 0)
        share = f", {curve[-1][0]:.0%}" if curve and state is State.RUNNING else ""
        self.status.setText(f"Job {state}{share}. {message}" + f" {waiting} more in the queue." * bool(waiting))
        self.status.setVisible(state is not State.DONE)
        self.curve.setVisible(state.active)
        self.cancel.setVisible(state.active)
        self.resume.setVisible(not state.active and state is not State.DONE)
        groups = np.array_split(np.array(curve), min(len(curve), 60)) if curve else []
        self.curve.show_lines([([tuple(group.mean(axis=0)) for group in groups], SKY)], right=1)
