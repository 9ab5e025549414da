"""Tiny lesions and near misses, one decision each."""

from dataclasses import dataclass

import numpy as np
from skimage.measure import label, regionprops

from napari_mcaunet.imaging.prediction import Box, Prediction, shifted
from napari_mcaunet.imaging.scan import Mask
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Change, Edit, Layer, Origin
from napari_mcaunet.review.lesions import Point

NEAR_MISS = -3.0
"""A spot whose logit peaks between this and 0 is offered too."""
EVEN_ODDS = 6.0
"""The peak logit at which a decision is worth most. The logits overstate certainty, so it lies well above 0."""
LARGEST = 150
"""In pixels of the network's grid."""
_DROP = 1.5


@dataclass(frozen=True, eq=False)
class Spot:
    point: Point
    number: int
    peak: float
    box: Box
    mask: Mask
    doubt: float

    @property
    def near_miss(self) -> bool:
        return self.peak <= 0


def find_spots(prediction: Prediction, index: int) -> list[Spot]:
    """Most doubtful first: unsure, and a large share of what its class has on this slice."""
    logits, placement, spots = prediction.mean_logits(index, outputs=slice(-1)), prediction.placement, []
    best = logits.max(axis=0)
    totals = (logits > 0).sum(axis=(1, 2)) + 4 * LARGEST
    for region in regionprops(label(best > NEAR_MISS), best):
        if region.num_pixels > LARGEST:
            continue
        row, column = region.coords[best[tuple(region.coords.T)].argmax()]
        output, peak = int(logits[:, row, column].argmax()), float(best[row, column])
        rows, columns = (
            slice(max(s.start - 1, 0), min(s.stop + 1, size)) for s, size in zip(region.slice, best.shape, strict=True)
        )
        box = placement.scan_box((rows, columns))
        near = placement.resize(best, box)
        if near.size:
            top = np.unravel_index(near.argmax(), near.shape)
            pieces = label(near > (0 if near[top] > 0 else near[top] - _DROP))
            at = shifted((slice(top[0], top[0]), slice(top[1], top[1])), box)
            doubt = np.exp(-abs(peak - EVEN_ODDS) / 4) * np.sqrt(region.num_pixels) / totals[output]
            point, number = (index, int(at[0].start), int(at[1].start)), prediction.classes.numbers[output]
            spots.append(Spot(point, number, float(near[top]), box, pieces == pieces[top], float(doubt)))
    return sorted(spots, key=lambda spot: -spot.doubt)


def decide_spot(case: Case, spot: Spot, value: int) -> Edit:
    """Keep (its own number), reject (0) or reclassify. What the reader painted there stays."""
    index, columns = spot.point[0], case.scan.shape[2]
    mask = spot.mask & (case.origins[Layer.FINDINGS][index][spot.box] != Origin.SET)
    centre = Change.at(index, np.array([spot.point[1] * columns + spot.point[2]]), value, Origin.SET)
    return Edit("triage", [Change.boxed(index, columns, spot.box, mask, value, Origin.ASSISTED), centre])
