"""Watch a project's training jobs, and take in their models."""

from typing import TYPE_CHECKING

from qtpy.QtCore import QObject, QTimer, Signal

from mcaunet_training.jobs.folder import Job, State
from mcaunet_training.recipe import Recipe
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.workflow import finetune, models
from napari_mcaunet.workflow.comparison import Comparison, compare

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station

Status = tuple[Job, State, str, list[tuple[float, float]], int]
"""The job to show, its state, its message, its loss curve, and how many more wait behind it."""


class Learning(QObject):
    job_changed = Signal()
    models_changed = Signal()

    def __init__(self, station: "Station") -> None:
        super().__init__(station)
        self._station = station
        self.status: Status | None = None
        self._collected: set[Job] = set()
        self._polling = False
        self._timer = QTimer(self, interval=1000, timeout=self._poll)
        self._timer.start()

    @property
    def modality(self) -> Modality:
        station = self._station
        shown = station.navigator.worklist.shown
        return station.case.scan.modality if station.opened else Modality(shown[0].modality if shown else "ct")

    def reset(self) -> None:
        self.status, self._collected = None, set()
        self._timer.start()
        self.job_changed.emit()
        self.models_changed.emit()

    def start(self, minutes: float | None, recipe: Recipe | None = None, *, run: bool = True) -> None:
        """Without `run`, the job is only frozen, to be run elsewhere."""
        station, modality = self._station, self.modality
        opened, session = station.opened, station.session

        def create() -> Job:
            if opened:
                opened.saver.flush()
            job = finetune.create_job(session.project, modality, minutes, recipe, session.author)
            if run:
                job.start()
            return job

        def created(job: Job) -> None:
            station.tell("Fine-tuning has started; you can go on reading." if run else f"The job is in {job.folder}.")
            self._timer.start()
            self._poll()

        station.tell("Copying the corrections into a job…")
        station.tasks.run(create, created)

    def cancel(self) -> None:
        if self.status:
            self.status[0].cancel()
            self._station.tell("")

    def resume(self) -> None:
        if self.status:
            self.status[0].start()
            self._timer.start(1000)

    def _poll(self) -> None:
        if not self._polling:
            project, self._polling = self._station.session.project, True
            self._station.tasks.run(lambda: self._look(project), self._show, self._failed)

    def _look(self, project: Project) -> tuple[Status | None, list[models.Model]]:
        jobs = [(job, *job.status()) for job in finetune.project_jobs(project)]
        finished = [job for job, state, _ in jobs if state is State.DONE and job not in self._collected]
        self._collected.update(finished)
        new = [model for job in finished if (model := finetune.collect(project, job)).comparison is None]
        active = [each for each in jobs if each[1].active]
        shown = active[0] if active else jobs[-1] if jobs else None
        return shown and (*shown, shown[0].curve(), max(len(active) - 1, 0)), new

    def _show(self, found: tuple[Status | None, list[models.Model]]) -> None:
        (self.status, new), self._polling = found, False
        self._timer.setInterval(1000 if self.status and self.status[1].active else 5000)
        self.job_changed.emit()
        for model in new:
            self.models_changed.emit()
            self.compare(model)

    def _failed(self, error: Exception) -> None:
        self._polling = False
        self._timer.stop()
        self._station.fail(error)

    def compare(self, model: models.Model) -> None:
        station, project = self._station, self._station.session.project

        def done(comparison: Comparison) -> None:
            station.tell(f"{model.title} is ready. {comparison.verdict}")
            self.models_changed.emit()

        station.tasks.run(lambda: compare(project, model, station.device), done)

    def promote(self, model: models.Model) -> None:
        models.promote(self._station.session.project, model, self._station.session.author)
        self._activated(model)

    def roll_back(self) -> None:
        self._activated(models.roll_back(self._station.session.project, self.modality, self._station.session.author))

    def _activated(self, model: models.Model) -> None:
        self._station.navigator.drop_ahead()
        self._station.navigator.reload(self._station.navigator.prefetch)
        self._station.tell(f"{model.title} is now active. The open case stays as it is.")
        self.models_changed.emit()
