"""Did fine-tuning help? The candidate and the active model, scored on the held-out patients."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mcaunet_training.datasets.project import taught_entry
from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.scan import LabelMap, Scan
from napari_mcaunet.imaging.views import outlined
from napari_mcaunet.review.store.cases import CaseRow
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.review.teaching import Taught, patient_splits, taught_cases
from napari_mcaunet.workflow.models import Model, active_model, find_model
from napari_mcaunet.workflow.predictors import get_predictor, ignore
from napari_mcaunet.workflow.results import stored_case

FEWEST_PATIENTS = 3
INTERVAL = (5, 95)
_SLICES_A_CASE = 16
_PICTURE_HEIGHT = 260
_CLEARLY, _GROSSLY = 0.01, 0.05
"""A class is worse if it loses the first with an interval below zero, or the second whatever its interval."""


@dataclass(frozen=True)
class ClassScore:
    name: str
    active: float
    candidate: float
    low: float
    high: float
    """The paired 90% interval of the candidate's gain, from resampling patients."""

    @property
    def worse(self) -> bool:
        loss = self.active - self.candidate
        return loss > _GROSSLY or (loss > _CLEARLY and self.high < 0)


@dataclass(frozen=True)
class Changed:
    case_id: int
    name: str
    index: int
    pixels: int


@dataclass(frozen=True)
class Comparison:
    active: str
    patients: int = 0
    cases: int = 0
    began_as_active: int = 0
    """Cases whose labels began as the active model's proposal, and so favour it."""
    better: bool = False
    scores: list[ClassScore] = field(default_factory=list)
    changed: list[Changed] = field(default_factory=list)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        lists: dict[str, Any] = {
            "scores": [ClassScore(**each) for each in data["scores"]],
            "changed": [Changed(**each) for each in data["changed"]],
        }
        return cls(**data | lists)

    @property
    def recommended(self) -> bool:
        return self.patients >= FEWEST_PATIENTS and self.better and not any(score.worse for score in self.scores)

    @property
    def verdict(self) -> str:
        if self.patients < FEWEST_PATIENTS:
            return f"Too few held-out patients to tell ({self.patients}; it takes {FEWEST_PATIENTS})."
        if worse := [score.name for score in self.scores if score.worse]:
            return f"Not recommended: it is worse on {', '.join(worse)}."
        start = "Recommended: it is" if self.better else "Not recommended: it is not clearly"
        return f"{start} better on {self.patients} held-out patients."


def both_findings(
    scan: Scan, index: int, models: tuple[Model, Model], device: str = "auto"
) -> list[tuple[LabelMap, LabelMap]]:
    """Each model's findings and anatomy on one slice."""
    one = Scan(scan.pixels[index : index + 1], scan.modality, scan.key, scan.name, scan.geometry)
    return [tuple(each[0] for each in get_predictor(model.path, device).label(one)) for model in models]


def compare(project: Project, candidate: Model, device: str = "auto") -> Comparison:
    """The result is also kept in the model's history."""
    modality = candidate.card.modality
    active, classes, splits = active_model(project, modality), project.classes(modality), patient_splits(project)
    taught = taught_cases(project, modality)[0]
    seen = {key for model in (active, candidate) for key in model.card.training.get("cases", ())}
    spoilt = {each.case.patient for each in taught if each.case.key in seen}
    held = [
        each
        for each in taught
        if each.whole and splits.get(each.case.patient) == "test" and each.case.patient not in spoilt
    ]
    counts: dict[str, NDArray[np.float64]] = {}
    changed = []
    for each in held:
        own, most = _count(project, each, classes, (active, candidate), device)
        counts[each.case.patient] = counts.get(each.case.patient, 0) + own
        changed.append(most)
    better, scores = _score(np.array(list(counts.values())), classes) if counts else (False, [])
    began = sum(each.reading.model == active.hash for each in held)
    result = Comparison(
        active.hash, len(counts), len(held), began, better, scores, sorted(changed, key=lambda c: -c.pixels)[:5]
    )
    with project.write() as db:
        db.execute("UPDATE models SET comparison = ? WHERE hash = ?", (json.dumps(asdict(result)), candidate.hash))
    return result


def most_changed(
    project: Project, candidate: Model, comparison: Comparison, device: str = "auto"
) -> list[tuple[CaseRow, int, list[NDArray[np.uint8]]]]:
    """For each case that changed most, its slice as the older model, the candidate and the reader outline it."""
    modality, pictures = candidate.card.modality, []
    older, taught = (
        find_model(project, comparison.active),
        {each.case.id: each for each in taught_cases(project, modality)[0]},
    )
    for changed in (each for each in comparison.changed if each.case_id in taught):
        case = stored_case(project, taught[changed.case_id].case, taught[changed.case_id].reading)
        answers = both_findings(case.scan, changed.index, (older or active_model(project, modality), candidate), device)
        maps = (answers[0][0], answers[1][0], case.findings[changed.index])
        drawn = [
            outlined(case.scan.pixels[changed.index], each, case.classes.findings, _PICTURE_HEIGHT) for each in maps
        ]
        pictures.append((taught[changed.case_id].case, changed.index, drawn))
    return pictures


def _count(
    project: Project, taught: Taught, classes: ClassSet, models: tuple[Model, Model], device: str
) -> tuple[NDArray[np.float64], Changed]:
    """Hits, predicted and true pixels as (model, output, 3); and the slice on which the two models differ most."""
    entry, counts = taught_entry(project, taught, "test", _SLICES_A_CASE), np.zeros((2, len(classes.outputs), 3))
    scan, most = entry.scan(), (0, taught.slices[0])
    for truth in entry.truths(scan, classes, ignore):
        answers = both_findings(scan, truth.index, models, device)
        most = max(most, (int(np.count_nonzero(answers[0][0] != answers[1][0])), truth.index))
        for own, (findings, anatomy) in zip(counts, answers, strict=True):
            said = np.stack([*(findings == number for number in classes.numbers), anatomy > 0]) & truth.known
            true = truth.present & truth.known
            own += [[np.count_nonzero(mask) for mask in (a & b, a, b)] for a, b in zip(said, true, strict=True)]
    return counts, Changed(taught.case.id, taught.case.name, most[1], most[0])


def _score(counts: NDArray[np.float64], classes: ClassSet) -> tuple[bool, list[ClassScore]]:
    """Whether the mean Dice of the findings is clearly higher, and the scores of each class that the labels hold."""

    def dice(sums: NDArray[np.float64]) -> NDArray[np.float64]:
        return np.asarray(2 * sums[..., 0] / np.maximum(sums[..., 1] + sums[..., 2], 1))

    draws = np.random.default_rng(0).multinomial(len(counts), [1 / len(counts)] * len(counts), 2000)
    resampled, pooled = dice(np.tensordot(draws, counts, 1)), dice(counts.sum(axis=0))
    gains, present = resampled[:, 1] - resampled[:, 0], np.flatnonzero(counts[:, 0, :, 2].any(axis=0))
    scores = [
        ClassScore(classes.outputs[at].name, *map(float, (*pooled[:, at], *np.percentile(gains[:, at], INTERVAL))))
        for at in present
    ]
    findings = present[present < len(classes.findings)]
    return bool(findings.size and np.percentile(gains[:, findings].mean(axis=1), INTERVAL[0]) > 0), scores
