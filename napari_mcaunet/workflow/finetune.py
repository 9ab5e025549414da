"""Fine-tune on a project's corrections: what is learned and held out, the job, and its result."""

import hashlib
import secrets
from dataclasses import dataclass, replace
from datetime import datetime

from mcaunet_training.datasets.project import taught_entry
from mcaunet_training.jobs.folder import Job, list_jobs
from mcaunet_training.planning import default_recipe, new_card, with_minutes
from mcaunet_training.recipe import Recipe
from napari_mcaunet.imaging.classes import ClassSet, Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.review.store import journal
from napari_mcaunet.review.store.cases import CaseRow, list_cases
from napari_mcaunet.review.store.project import Project, now
from napari_mcaunet.review.teaching import Taught, classes_shown, learnable_classes, patient_splits, taught_cases
from napari_mcaunet.workflow.models import Model, active_model, import_model

HOLD_OUT_FROM, HELD_SHARE = 5, 0.3
"""From this many patients on, about this share of them is held out."""
SLICES_A_CASE = 32


@dataclass(frozen=True)
class Plan:
    parent: Model
    learn: list[Taught]
    held: list[Taught]
    disputed: list[CaseRow]
    classes: ClassSet
    without_example: tuple[str, ...]
    """The project's classes that the new model will not have."""

    def __str__(self) -> str:
        if not self.learn:
            return "Nothing to learn from yet: approve a slice, or paint on one." + self._dispute
        whole = sum(each.whole for each in self.learn)
        strokes = sum(len(each.slices) for each in self.learn) - whole
        held = len({each.case.patient for each in self.held})
        return (
            f"Learns from {_count(len({each.case.patient for each in self.learn}), 'patient')}: "
            f"{_count(whole, 'approved image')}{f', and your own strokes on {strokes} more' if strokes else ''}. "
            + (
                f"{_count(held, 'patient')} held out to judge it."
                if held
                else f"Patients are held out to judge it once {HOLD_OUT_FROM} have corrections."
            )
            + self._dispute
            + "".join(f" There is no example of {name} to learn from." for name in self.without_example)
        )

    @property
    def _dispute(self) -> str:
        return f" {_count(len(self.disputed), 'case')} in dispute left out." if self.disputed else ""


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def plan(project: Project, modality: Modality, parent: Model | None = None) -> Plan:
    """Changes nothing. A patient who was ever trained on is never held out, nor the other way round."""
    parent = parent or active_model(project, modality)
    (taught, disputed), splits = taught_cases(project, modality), patient_splits(project)
    known = {
        key: split
        for split, name in (("train", "cases"), ("test", "held_out"))
        for key in parent.card.training.get(name, ())
    }
    for row in list_cases(project):
        if row.key in known and splits.get(row.patient) != "test":
            splits[row.patient] = known[row.key]
    patients = {each.case.patient for each in taught}
    held = {patient for patient in patients if splits.get(patient) == "test"}
    if len(patients) >= HOLD_OUT_FROM:
        free = {each.case.patient for each in taught if each.whole} - splits.keys()
        new = set(project.classes(modality).numbers) - set(parent.card.classes.numbers)
        for each in sorted(taught, key=lambda each: each.case.patient in free):  # a new class keeps one example
            if each.case.patient not in held and (shown := classes_shown(project, each, new)):
                new, free = new - shown, free - {each.case.patient}
        wanted = max(round(HELD_SHARE * len(patients)), 2) - len(held)
        held.update(sorted(free, key=lambda patient: hashlib.sha256(patient.encode()).digest())[: max(wanted, 0)])
    learn = [each for each in taught if each.case.patient not in held]
    classes = learnable_classes(project, modality, parent.card.classes, learn)
    lacking = tuple(each.name for each in project.classes(modality).findings if each not in classes.findings)
    return Plan(parent, learn, [each for each in taught if each.case.patient in held], disputed, classes, lacking)


def create_job(
    project: Project, modality: Modality, minutes: float | None = None, recipe: Recipe | None = None, reader: str = ""
) -> Job:
    """Freeze the training set into a job's folder. `start()` runs it here; `mcaunet train` runs it anywhere."""
    chosen = plan(project, modality)
    if not chosen.learn:
        raise UserError(str(chosen))
    recipe = with_minutes(recipe or default_recipe(modality, from_model=True), minutes)
    with project.write() as db:
        for split, cases in (("train", chosen.learn), ("test", chosen.held)):
            db.executemany("INSERT OR IGNORE INTO splits VALUES (?, ?)", [(each.case.patient, split) for each in cases])
        journal.append(db, [journal.Entry(now(), reader, "", "fine-tune", model=chosen.parent.hash)])
    splits, moment = patient_splits(project), datetime.now()
    card = new_card(f"Fine-tuned {moment:%Y-%m-%d %H:%M}", modality, recipe, chosen.parent.path, chosen.classes)
    held_out = {
        *card.training.get("held_out", ()),
        *(row.key for row in list_cases(project) if splits.get(row.patient) == "test"),
    }
    card = replace(card, training=card.training | {"held_out": sorted(held_out), "data": ["corrections"]})
    entries = [
        taught_entry(project, each, "train", SLICES_A_CASE)
        for each in chosen.learn
        if splits[each.case.patient] == "train"
    ]
    folder = project.subfolder("jobs") / f"{moment:%Y%m%d-%H%M%S}-{secrets.token_hex(2)}"
    return Job.create(folder, entries, card, recipe, chosen.parent.path)


def project_jobs(project: Project) -> list[Job]:
    return list_jobs(project.folder / "jobs")


def collect(project: Project, job: Job) -> Model:
    """Add a finished job's model to the project's list. It is not made active."""
    return import_model(project, job.model, own=True)
