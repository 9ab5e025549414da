"""Run a model over a project's case, from the slice on view outwards. Meant for a worker thread."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.prediction import Prediction
from napari_mcaunet.imaging.scan import LabelMap, Scan
from napari_mcaunet.review.measure.measuring import burden
from napari_mcaunet.review.store.cache import find_prediction, keep_prediction, new_planes
from napari_mcaunet.review.store.cases import set_estimates
from napari_mcaunet.review.store.planes import pack
from napari_mcaunet.review.store.project import Project, StoreError
from napari_mcaunet.review.tools.doubt import disagreement
from napari_mcaunet.workflow.models import Model, active_model
from napari_mcaunet.workflow.predictors import get_predictor, ignore

if TYPE_CHECKING:
    from napari_mcaunet.model.predictor import Predictor

_ESTIMATED_SLICES = 8


@dataclass(frozen=True, eq=False)
class Proposal:
    prediction: Prediction
    index: int
    planes: LabelMap | None = None
    """Findings and anatomy; None where the slice keeps the labels it has."""
    packed: bytes = b""


def propose(
    project: Project,
    scan: Scan,
    model: Model,
    wanted: frozenset[int],
    *,
    device: str = "auto",
    focus: Callable[[], int] = lambda: 0,
    on_device: Callable[[str], None] = ignore,
    notify: Callable[[str], None] = ignore,
) -> Iterator[Proposal]:
    """Every slice once, with labels for the `wanted` ones. `focus` is asked again and again which slice is on view."""
    left = np.ones(scan.shape[0], bool)

    def nearest(count: int) -> list[int]:
        indices = np.flatnonzero(left)
        order = indices[np.argsort(np.abs(indices - focus()), kind="stable")]
        return sorted(order[: 1 if left.all() else count].tolist())  # the first comes alone, to be there sooner

    def proposal(prediction: Prediction, index: int) -> Proposal:
        left[index] = False
        if index not in wanted:
            return Proposal(prediction, index)
        planes = np.stack([prediction.findings(index), prediction.anatomy(index)])
        return Proposal(prediction, index, planes, pack(planes))

    if (prediction := find_prediction(project, scan.key, model.hash)) is not None:
        while indices := nearest(1):
            yield proposal(prediction, indices[0])
        return
    predictor = get_predictor(model.path, device)
    predictor.notify = notify
    for batch in predictor.run(scan, nearest):
        on_device(predictor.backend.name)
        prediction = prediction or predictor.blank(scan, batch, partial(new_planes, project, scan.key, model.hash))
        batch.store(prediction)
        yield from (proposal(prediction, index) for index in batch.indices)
    assert prediction is not None
    keep_prediction(prediction)


def warm_up(project: Project, modality: Modality, device: str = "auto") -> tuple[str, str]:
    """Get the active model ready. Returns the device's name, and advice if an NVIDIA card lies idle."""
    predictor = get_predictor(active_model(project, modality).path, device)
    predictor.warm_up()
    from napari_mcaunet.model.devices import cuda_advice

    return predictor.backend.name, cuda_advice()


def estimate(project: Project, case_id: int, scan: Scan, source: "Prediction | Predictor") -> None:
    """Note a case's lesion burden, and how much the model would learn from it, from a few of its slices."""
    count = min(scan.shape[0], _ESTIMATED_SLICES)
    indices = ((np.arange(count) + 0.5) * scan.shape[0] / count).astype(int).tolist()
    few = Scan(scan.pixels[indices], scan.modality, scan.key, scan.name, scan.geometry)
    prediction, indices = (source, indices) if isinstance(source, Prediction) else (source.predict(few), range(count))
    findings, anatomy = (np.stack([*map(each, indices)]) for each in (prediction.findings, prediction.anatomy))
    doubt = float(np.mean([disagreement(prediction, index) for index in indices]))
    with contextlib.suppress(StoreError):  # the autosaver tells of a store that fails
        set_estimates(project, case_id, burden(few, findings, anatomy), doubt)
