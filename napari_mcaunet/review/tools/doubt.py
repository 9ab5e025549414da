"""Where the model is unsure, near misses included."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from napari_mcaunet.imaging.prediction import Prediction, around, sigmoid
from napari_mcaunet.imaging.scan import Floats
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Layer
from napari_mcaunet.review.lesions import Point

_APART = 12
"""Network pixels between two places."""


@dataclass(frozen=True)
class Place:
    point: Point
    doubt: float


def doubt_map(prediction: Prediction, index: int) -> Floats:
    """On the network's grid: 1 where a finding's logit is at the threshold, falling to 0 on both sides of it."""
    return 2 * sigmoid(-np.abs(prediction.mean_logits(index, outputs=slice(-1))).min(axis=0))


def disagreement(prediction: Prediction, index: int) -> float:
    """The spread of the four side outputs' probabilities, which ranks slices by their errors better than the margin."""
    return float(sigmoid(prediction.logits[index][:, :-1, ::2, ::2]).std(axis=0).sum(axis=0).mean())


def doubtful_places(prediction: Prediction, index: int) -> list[Place]:
    """Peaks of the blurred doubt. Blurring lets an unsure patch outrank the thin rim that every lesion has."""
    doubt, placement = ndimage.uniform_filter(doubt_map(prediction, index), 5), prediction.placement
    places: list[Place] = []
    while len(places) < max(4, doubt.size // 20_000) and doubt.max() > 0.1:
        peak = np.unravel_index(doubt.argmax(), doubt.shape)
        box = around([int(at) for at in peak], _APART, doubt.shape)
        row, column = (round(placement.to_scan(int(at), axis)) for axis, at in enumerate(peak))
        places.append(Place((index, row, column), float(doubt[peak] + doubt[box].mean())))
        doubt[box] = 0
    return places


def is_open(case: Case, point: Point) -> bool:
    """Whether the reader has yet to settle this place."""
    return not case.is_approved(point[0]) and not case.origins[Layer.FINDINGS][point]
