"""What the smart click knows about each pixel near a click. It all comes from the case, so nothing is remembered."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_mcaunet.imaging.prediction import Box, Placement, around
from napari_mcaunet.imaging.scan import Floats, Mask
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Layer, Origin
from napari_mcaunet.review.lesions import Point

RADIUS = 64
"""A click reaches this many pixels of the network's grid."""
_RAY = (0.2, 0.4, 0.6, 0.8)


def click_features(case: Case, point: Point, value: int) -> tuple[Box, Floats]:
    """A box of the network's grid, and (feature, rows, columns) in it."""
    index, prediction = point[0], case.predicted(point[0])
    placement = prediction.placement
    centre = [
        float(np.clip(placement.to_network(point[axis + 1], axis), 0, placement.size[axis] - 1)) for axis in (0, 1)
    ]
    box = around(centre, RADIUS, placement.size)
    at = (round(centre[0]) - box[0].start, round(centre[1]) - box[1].start)
    down, across = (
        np.arange(span.stop - span.start, dtype=np.float32) + span.start - c
        for span, c in zip(box, centre, strict=True)
    )
    distance = np.hypot(down[:, None], across)

    def along_ray(values: Floats) -> Floats:
        """Samples of the straight way from the click to each pixel."""
        steps = ((np.rint(at[0] + s * down).astype(int), np.rint(at[1] + s * across).astype(int)) for s in _RAY)
        return np.stack([values.take(rows, 0, mode="clip").take(columns, 1, mode="clip") for rows, columns in steps])

    was, labels = int(case.findings[point]), placement.to_grid(case.findings[index], box)
    same, wanted = labels == was, labels == value
    same[at] = True
    depth, gap = _distance_to(~same), _distance_to(wanted)
    logits = prediction.logits[index][:, :, *box]
    fine, coarse = (np.arcsinh(logits[side].astype(np.float32) / 3.2) for side in (0, 3))
    margin, wide_margin = (_margin(scores, prediction.classes.numbers, value) for scores in (fine, coarse))
    old_margin, presence = _margin(fine, prediction.classes.numbers, was), fine[:-1].max(axis=0)
    image = prediction.inputs[index][:, *box].astype(np.float32)
    image = image if len(image) == 1 else np.arcsinh(image[:2])[::-1]  # of a photograph, green and red
    sharp, soft = (ndimage.gaussian_filter(image, (0, sigma, sigma), truncate=2) for sigma in (0.8, 2.5))
    unlike, softly_unlike = sharp[0] - sharp[0][at], soft[0] - soft[0][at]
    against, backing = _set_pixels(case, index, value, placement, box)
    local = [margin, wide_margin, old_margin, presence, fine[-1], np.log1p(depth) / 2, np.log1p(gap) / 2, soft[0]]
    features = [
        *local,
        *(each[at] for each in local),
        value == 0,
        was == 0,
        value == 1,
        np.log1p(distance) / 2,
        np.tanh(distance / (3 * depth[at] + 2)),
        np.tanh(distance / (3 * gap[at] + 2)),
        same,
        wanted,
        placement.to_grid(case.origins[Layer.FINDINGS][index], box) > 0,
        2 * unlike,
        2 * np.abs(unlike),
        2 * np.abs(softly_unlike),
        2 * np.abs(sharp[-1] - sharp[-1][at]),
        2 * along_ray(np.abs(unlike)).max(axis=0),
        along_ray(same.astype(np.float32)).mean(axis=0),
        along_ray(margin).min(axis=0) - margin[at],
        along_ray(presence).min(axis=0),
        against / (against + distance + 1),
        against[at] / (against[at] + 10),
        backing / (backing + distance + 1),
    ]
    stacked = np.empty((len(features), *distance.shape), np.float32)
    for plane, feature in zip(stacked, features, strict=True):
        plane[:] = feature
    return box, stacked


def _distance_to(mask: Mask) -> Floats:
    if not mask.any():
        return np.full(mask.shape, 2 * RADIUS, np.float32)
    return np.asarray(ndimage.distance_transform_edt(~mask), np.float32)


def _margin(scores: Floats, numbers: tuple[int, ...], value: int) -> Floats:
    """How far a class, or background, leads all others. A class that the model lacks follows lesions in general."""
    findings = scores[:-1]
    if value not in numbers:
        return np.asarray(findings.max(axis=0) * (1 if value else -1))
    output = numbers.index(value)
    return np.asarray(findings[output] - np.delete(findings, output, axis=0).max(axis=0, initial=0))


def _set_pixels(case: Case, index: int, value: int, placement: Placement, box: Box) -> tuple[Floats, Floats]:
    """The distance to the nearest earlier click or stroke that says otherwise, and to one that says the same."""
    area = placement.scan_box(box)
    spots: tuple[NDArray[Any], ...] = np.nonzero(case.origins[Layer.FINDINGS][index][area] == Origin.SET)
    agree = (case.findings[index][area][spots] == value).astype(int)
    marks = np.zeros((2, *(span.stop - span.start for span in box)), bool)
    rows, columns = (
        np.clip(
            np.rint(placement.to_network(spots[axis] + area[axis].start, axis)) - box[axis].start,
            0,
            marks.shape[axis + 1] - 1,
        )
        for axis in (0, 1)
    )
    marks[agree, rows.astype(int), columns.astype(int)] = True
    return _distance_to(marks[0]), _distance_to(marks[1])
