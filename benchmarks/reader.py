"""The simulated reader, and the cases that it corrects."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from skimage.measure import label

from benchmarks.common import DATA
from mcaunet_training.datasets.opening import gather
from mcaunet_training.recipe import Data
from napari_mcaunet.imaging.classes import STANDARD_CLASSES
from napari_mcaunet.imaging.prediction import Prediction, around, decide
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Change, Edit, Layer, Origin
from napari_mcaunet.workflow.predictors import get_predictor, ignore

TUNING_PHOTOGRAPHS = "IDRiD_56,IDRiD_60,IDRiD_64,IDRiD_68,IDRiD_72,IDRiD_76,IDRiD_80"


@dataclass
class Exercise:
    scan: Scan
    truth: np.ndarray
    prediction: Prediction

    def case(self):
        """A fresh case with the model's proposal."""
        case = Case(self.scan, self.prediction.classes)
        case.prediction = self.prediction
        for index in range(len(case)):
            case.propose(index, self.prediction.findings(index), self.prediction.anatomy(index))
        return case


def labelled(dataset, *where):
    """Each scan of a data set, with its true findings and anatomy."""
    for entry in gather([Data(path=str(DATA / dataset))], where, training=False):
        scan = entry.scan()
        classes = STANDARD_CLASSES[scan.modality]
        masks = [truth.present for truth in entry.truths(scan, classes, ignore)]
        findings = np.stack([decide(each[:-1], classes.numbers) for each in masks])
        yield entry, scan, findings, np.stack([each[-1] for each in masks]).view(np.uint8)


def exercises(dataset, *where, model=None):
    for _, scan, truth, _ in labelled(dataset, *where):
        yield Exercise(scan, truth, get_predictor(model or scan.modality.value).predict(scan))


def next_click(labels, truth):
    """The innermost point of the largest wrong region, its true class, and the region's radius there."""
    step = max(1, max(labels.shape) // 1400)  # on a photograph the region is found on a coarser grid
    said, true = labels[::step, ::step], truth[::step, ::step]
    regions = label((said != true) * (true + 1), connectivity=1)
    sizes = np.bincount(regions.ravel())[1:]
    if not sizes.size:
        return None
    (box,) = ndimage.find_objects((regions == sizes.argmax() + 1).view(np.uint8))
    depth = ndimage.distance_transform_edt(np.pad(regions[box] == sizes.argmax() + 1, 1))[1:-1, 1:-1]
    row, column = (
        int(at + span.start) * step for at, span in zip(np.unravel_index(depth.argmax(), depth.shape), box, strict=True)
    )
    return (row, column), int(truth[row, column]), float(depth.max()) * step


def best_radius(labels, truth, point, value, depth):
    """The radius in pixels at which a dab puts most right, less what it spoils."""
    box = around(point, 4 * depth + 30, labels.shape)
    rows, columns = np.ogrid[box]
    gain = (truth[box] == value).astype(int) - (truth[box] == labels[box])
    rings = np.ceil(np.hypot(rows - point[0], columns - point[1])).astype(int)
    return int(np.bincount(rings.ravel(), gain.ravel())[: int(4 * depth + 30)].cumsum().argmax())


def counts(labels, truth, numbers):
    """Hits, and the sizes of both masks together, for each class."""
    marked = np.flatnonzero((labels | truth) > 0)
    said, true = labels.ravel()[marked], truth.ravel()[marked]
    return np.array([[((said == n) & (true == n)).sum(), (said == n).sum() + (true == n).sum()] for n in numbers])


def dice(pooled):
    return 200 * pooled[..., 0] / np.maximum(pooled[..., 1], 1)


def correct_and_approve(session, scan, findings, anatomy=None):
    """Open a case, let the model propose, paint every wrong pixel right, and approve."""
    with session.open(scan) as opened:
        opened.segment()
        case = opened.case
        changes = [
            Change.masked(index, plane != case.labels[layer][index], plane, Origin.SET, layer)
            for layer, truth in zip(Layer, (findings, anatomy), strict=True)
            for index, plane in enumerate(() if truth is None else truth)
        ]
        case.apply(Edit("brush", changes))
        case.seen[:] = True
        opened.approve()
