"""Carry corrections into the proposals of neighbouring slices."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from napari_mcaunet.imaging.prediction import Prediction, bounds, sigmoid
from napari_mcaunet.imaging.scan import Floats
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Change, Edit, Layer, Origin, Threshold

ACTION = "carry"
REACH_MM = 20.0
STRENGTH = 20.0
FADE_MM = 12.0
LIKENESS = (30.0, 2.0)
"""How much a difference in brightness, and in the model's scores, keeps a pixel from inheriting a correction."""
_SHIFTS = list(itertools.product(range(-6, 7, 2), repeat=2))
_ASSUMED_STEP_MM = 5.0


def carry(case: Case, source: int, threshold: Threshold) -> Edit:
    """Each unapproved slice within reach learns from `source`, and from the nearest corrected slice beyond it."""
    prediction, geometry = case.predicted(source), case.scan.geometry
    heights = geometry.positions[0] * (1 if geometry.measured else _ASSUMED_STEP_MM)
    near = np.flatnonzero((np.abs(heights - heights[source]) <= 2 * REACH_MM) & prediction.done).tolist()
    corrected = [index for index in near if index == source or case.is_approved(index) or case.is_edited(index)]
    residuals: dict[int, Floats] = {}
    changes = []
    for index in near:
        nearest = [*[i for i in corrected if i < index][-1:], *[i for i in corrected if i > index][:1]]
        teachers = [i for i in nearest if abs(heights[i] - heights[index]) <= REACH_MM]
        if source not in teachers or case.is_approved(index):
            continue
        logits = threshold.logits(prediction, index)
        for teacher in teachers:
            if teacher not in residuals:
                residuals[teacher] = _residual(case, teacher, threshold)
            fade = np.exp(-abs(heights[teacher] - heights[index]) / FADE_MM)
            logits += STRENGTH * fade * _inherited(prediction, index, teacher, residuals[teacher])
        values = prediction.placement.label(logits, prediction.classes.numbers)
        changes.append(Change.masked(index, values != case.findings[index], values, Origin.PROPOSED))
    return Edit(ACTION, changes)


def _residual(case: Case, index: int, threshold: Threshold) -> Floats:
    """The reader's labels less the model's probabilities, where the reader has vouched for them."""
    prediction = case.predicted(index)
    labels = prediction.placement.to_grid(case.findings[index])
    vouched = case.is_approved(index) | (prediction.placement.to_grid(case.origins[Layer.FINDINGS][index]) > 0)
    truth = np.stack([labels == number for number in prediction.classes.numbers])
    residual: Floats = (truth - sigmoid(threshold.logits(prediction, index))) * vouched
    return residual


def _looks(prediction: Prediction, index: int, box: Sequence[slice]) -> Floats:
    image = ndimage.gaussian_filter(prediction.inputs[index][:, *box].astype(np.float32), (0, 1, 1))
    scores = np.arcsinh(prediction.logits[index][0][:, *box].astype(np.float32) / 3.2)
    return np.concatenate([LIKENESS[0] ** 0.5 * image, LIKENESS[1] ** 0.5 * scores])


def _inherited(prediction: Prediction, index: int, teacher: int, residual: Floats) -> Floats:
    """For each pixel, the mean residual of the teacher's pixels that lie near it and look like it."""
    result, matters = np.zeros_like(residual), np.abs(residual).max(axis=0) > 0.2
    if matters.any():
        box, edge = bounds(matters, 8), ((0, 0), (6, 6), (6, 6))
        own = _looks(prediction, index, box)
        looks, given = np.pad(_looks(prediction, teacher, box), edge, "edge"), np.pad(residual[:, *box], edge)
        weights = np.full(own.shape[1:], 1.25, np.float32)  # a pixel like none of the teacher's inherits nothing
        for down, across in _SHIFTS:
            at = (
                slice(None),
                *(slice(6 + s, 6 + s + side) for s, side in zip((down, across), own.shape[1:], strict=True)),
            )
            weight = np.exp(-(down**2 + across**2) / 32 - np.square(own - looks[at]).sum(axis=0))
            result[:, *box] += weight * given[at]
            weights += weight
        result[:, *box] /= weights
    return result
