"""A scan with its labels: made by a model or a reader, then measured and saved."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from napari_mcaunet.imaging.atomic import atomic_folder, require_new
from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.prediction import SIDES, Prediction
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.imaging.scan import LabelMap, Scan
from napari_mcaunet.imaging.writing import default_suffix, write_labels, write_probabilities
from napari_mcaunet.model.card import Card
from napari_mcaunet.workflow.predictors import get_predictor, ignore, model_for

if TYPE_CHECKING:
    from napari_mcaunet.review.measure.results import Measurements

MEASUREMENTS = "measurements.json"


@dataclass(frozen=True, eq=False)
class Segmentation:
    """`findings` and `anatomy` lie on the scan's axes; `scan.geometry.to_source` puts them on the file's."""

    scan: Scan
    findings: LabelMap
    anatomy: LabelMap
    classes: ClassSet
    model: str = ""
    """The hash of the model that proposed the labels."""
    card: Card | None = None
    prediction: Prediction | None = None
    corrected: frozenset[int] = frozenset()
    """The findings that a reader has edited; 0 stands for the anatomy."""
    approved_by: str = ""
    eye: str = ""
    fovea: Sequence[float] | None = None
    mark: str = ""
    """'flagged' or 'ungradable'."""
    gaps: tuple[str, ...] = ()
    """A sentence for each way in which the labels do not cover the scan."""
    unassessed: frozenset[int] = frozenset()
    """The findings that neither model nor reader has looked for on every slice."""

    @cached_property
    def measurements(self) -> "Measurements":
        from napari_mcaunet.review.measure.measuring import measure

        measurements = measure(self.scan, self.findings, self.anatomy, self.classes, self.eye, self.fovea)
        measurements.notes[:0] = [*([f"The reader marked this case as {self.mark}."] if self.mark else ()), *self.gaps]
        for number in sorted(self.unassessed):
            measurements.mark_unassessed(self.classes.finding(number))
        return measurements

    def save(self, path: str | Path, *, anatomy: bool = False, overwrite: bool = False) -> None:
        """Write the findings, or the anatomy, in the format that the name ends in."""
        labels, corrected = (
            (self.anatomy, {1} if 0 in self.corrected else ()) if anatomy else (self.findings, self.corrected)
        )
        write_labels(
            Path(path),
            self.scan,
            labels,
            self.classes,
            anatomy=anatomy,
            corrected=corrected,
            model=self.model,
            overwrite=overwrite,
        )

    def save_folder(
        self,
        folder: str | Path,
        suffix: str | None = None,
        *,
        sides: bool = False,
        probabilities: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Findings, anatomy and measurements, and on request more. The folder appears whole or not at all."""
        folder, suffix = Path(folder), suffix or default_suffix(self.scan)
        require_new(folder, overwrite=overwrite and (folder / MEASUREMENTS).is_file())
        with atomic_folder(folder) as draft:
            self.save(draft / f"findings{suffix}")
            self.save(draft / f"anatomy{suffix}", anatomy=True)
            for side in range(SIDES) if sides else ():
                write_labels(
                    draft / f"side-output-{side + 1}{suffix}",
                    self.scan,
                    self.side_output(side),
                    self.classes,
                    model=self.model,
                )
            for output, each in enumerate(self._predicted.classes.outputs) if probabilities else ():
                name = re.sub(r"\W+", "-", f"probability {output + 1} {each.name}")
                ending = ".nii.gz" if default_suffix(self.scan) == ".nii.gz" else ".tif"
                write_probabilities(draft / (name + ending), self.scan, self.probability(output))
            summary = {
                "scan": self.scan.key,
                "model": self.model,
                "approved": bool(self.approved_by),
                "classes": {each.name: each.number for each in self.classes.findings},
                "measurements": self.measurements.flat(),
                "profile": self.measurements.profile,
                "notes": self.measurements.notes,
            }
            (draft / MEASUREMENTS).write_text(json.dumps(summary, indent=1))

    def side_output(self, side: int) -> LabelMap:
        """`side` counts from 0."""
        _require_below("side", side, SIDES)
        return np.stack([self._predicted.findings(index, (side,)) for index in range(self.scan.shape[0])])

    def probability(self, output: int, side: int = 0) -> np.ndarray:
        """`output` is a place in `classes.outputs`: the findings from 0, then the anatomy."""
        _require_below("output", output, len(self._predicted.classes.outputs))
        _require_below("side", side, SIDES)
        chosen = slice(output, output + 1)
        return np.concatenate(
            [self._predicted.probabilities(index, side, chosen) for index in range(self.scan.shape[0])]
        )

    @property
    def _predicted(self) -> Prediction:
        if self.prediction is None or not self.prediction.complete:
            raise UserError("Side outputs and probabilities need a finished run of the model that kept them.")
        return self.prediction


def _require_below(name: str, value: int, count: int) -> None:
    if value not in range(count):
        raise UserError(f"'{name}' is a number from 0 to {count - 1}, not {value!r}.")


def segment(
    scan: Scan | str | Path,
    model: str | Path | None = None,
    device: str = "auto",
    *,
    keep_prediction: bool = False,
    notify: Callable[[str], None] = ignore,
    progress: Callable[[int], object] = ignore,
) -> Segmentation:
    """Segment a file, a folder with one series, or a Scan. `keep_prediction` keeps all side outputs' logits."""
    if hasattr(scan, "shape") and not isinstance(scan, Scan):
        raise UserError("An array says nothing of its axes and spacing; pass it through scan_from_array first.")
    scan = scan if isinstance(scan, Scan) else open_scan(scan)
    predictor = get_predictor(model_for(scan, model), device)
    predictor.notify = notify
    prediction = predictor.predict(scan, progress) if keep_prediction else None
    if prediction is None:
        findings, anatomy = predictor.label(scan, progress)
    else:
        findings, anatomy = (
            np.stack([*map(each, range(scan.shape[0]))]) for each in (prediction.findings, prediction.anatomy)
        )
    return Segmentation(scan, findings, anatomy, predictor.card.classes, predictor.hash, predictor.card, prediction)
