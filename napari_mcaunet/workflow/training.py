"""Train and evaluate on data sets, outside any project."""

import shutil
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from mcaunet_training.datasets.entry import Entry, Notify
from mcaunet_training.datasets.opening import gather
from mcaunet_training.jobs.folder import Job
from mcaunet_training.planning import default_recipe, new_card, with_minutes
from mcaunet_training.recipe import Data, Recipe, load_recipe
from napari_mcaunet.imaging.arguments import listed
from napari_mcaunet.imaging.atomic import atomic_path, require_new
from napari_mcaunet.imaging.classes import ClassSet, Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.prediction import Placement
from napari_mcaunet.imaging.scan import Floats, Scan
from napari_mcaunet.model.card import model_path, read_card
from napari_mcaunet.review.store.project import Project, is_project
from napari_mcaunet.review.teaching import learnable_classes, taught_cases
from napari_mcaunet.workflow.predictors import get_predictor, ignore, model_for

if TYPE_CHECKING:
    from mcaunet_training.loop import Report
    from mcaunet_training.metrics import Scores


def evaluate(
    dataset: str | Path,
    model: str | Path | None = None,
    where: str | Sequence[str] = (),
    *,
    device: str = "auto",
    healthy: bool = False,
    notify: Notify = ignore,
    progress: Callable[[Sequence[Entry]], Iterable[Entry]] = iter,
) -> "Scores":
    """Score a model on a data set. `healthy` takes a plain folder of scans as free of findings."""
    from mcaunet_training import evaluation

    modality = read_card(model).modality if model else None
    entries = gather([Data(path=str(dataset), healthy=healthy)], listed(where), training=False, modality=modality)
    predictor = get_predictor(model_for(entries[0].scan(), model), device)

    def logits(scan: Scan, index: int) -> tuple[Floats, Placement]:
        (batch,) = predictor.in_order(scan, [index])
        return batch.logits[0, 0].float().cpu().numpy(), batch.placement

    scores = evaluation.evaluate(progress(entries), predictor.card.classes, logits, notify)
    return scores | {"model": predictor.hash, "device": predictor.backend.name}


def train(
    datasets: str | Path | Sequence[str | Path],
    output: str | Path,
    *,
    parent: str | Path | None = None,
    recipe: str | Path | Recipe | None = None,
    where: str | Sequence[str] = (),
    minutes: float | None = None,
    device: str = "auto",
    overwrite: bool = False,
    notify: Notify = ignore,
    report: "Report" = ignore,
) -> Path:
    """Train from scratch or from `parent`, and write the model. A job's folder may stand for the data sets."""
    began, output, datasets, where = time.monotonic(), Path(output), listed(datasets), listed(where)
    require_new(output, overwrite=overwrite and not output.is_dir())
    output.parent.mkdir(parents=True, exist_ok=True)
    if len(datasets) == 1 and (job := Job(Path(datasets[0]))).exists:
        if parent or recipe or where:
            raise UserError(f"{job.folder} is a job, which has its own parent, recipe and cases.")
        return _finish_job(job, output, device, report, minutes)
    chosen = load_recipe(recipe) if isinstance(recipe, str | Path) else recipe
    sets = [*(Data(path=str(path)) for path in datasets), *(chosen.data if chosen else ())]
    if not sets:
        raise UserError("Name a data set, or a recipe that lists some.")
    entries = gather(sets, where, training=True, modality=read_card(parent).modality if parent else None)
    scan = entries[0].scan()
    start = model_for(scan, parent) if parent else None
    chosen = with_minutes(chosen or default_recipe(scan.modality, from_model=start is not None), minutes)
    if chosen.architecture != "mca-unet":
        raise UserError(f"Only 'mca-unet' makes a model that can be used; 'reproduce' trains '{chosen.architecture}'.")
    card = new_card(output.stem, scan.modality, chosen, start, _project_classes(sets, entries, scan.modality, start))
    data = [f"{len(entries)} cases"]  # a folder's name may be a patient's
    card = replace(card, training=card.training | {"data": data})
    from mcaunet_training.run import Run, train_to_file

    train_to_file(entries, Run(card, chosen, start, notify=notify, report=report, began=began), output, device)
    return model_path(output)


def _project_classes(
    sets: Sequence[Data], entries: Sequence[Entry], modality: Modality, parent: Path | None
) -> ClassSet | None:
    if (project := next((Project(data.path) for data in sets if is_project(Path(data.path))), None)) is None:
        return None
    if len(sets) > 1:  # another set may hold the examples
        return project.classes(modality)
    patients = {entry.patient for entry in entries}
    cases = [each for each in taught_cases(project, modality)[0] if each.case.patient in patients]
    return learnable_classes(project, modality, read_card(parent or modality.value).classes, cases)


def _finish_job(job: Job, output: Path, device: str, report: "Report", minutes: float | None) -> Path:
    from mcaunet_training.jobs.runner import run_job

    if not job.model.exists():
        (job.folder / "cancel").unlink(missing_ok=True)
        run_job(job, device, report, minutes=minutes)
    if job.model.exists() and output.absolute() != job.model.absolute():
        with atomic_path(output) as draft:
            shutil.copyfile(job.model, draft)
    return output
