"""Dice, precision, sensitivity, AUC-PR, AUC-ROC and lesion counts, pooled and as a mean over images."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage.measure import label

from napari_mcaunet.imaging.scan import Floats, Mask

MEASURES = ("dice", "precision", "sensitivity", "auc_pr", "auc_roc")
_STEPS, _BINS = 256, 1 << 16
"""Logits are ranked in steps of 1/256, from −128 to 128, so that 300 million pixels need no sorting."""

Scores = dict[str, Any]


def ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


@dataclass
class _Counts:
    hits: int = 0
    said: int = 0
    histogram: NDArray[np.int64] = field(default_factory=lambda: np.zeros((2, _BINS), np.int64))
    """Of the logits of negative and of positive pixels."""

    def scores(self) -> Scores:
        used = self.histogram.any(axis=0)
        false, true = self.histogram[:, used][:, ::-1].astype(float)
        all_false, all_true, true_above = false.sum(), true.sum(), true.cumsum()
        return {
            "dice": ratio(2 * self.hits, self.said + all_true),
            "precision": ratio(self.hits, self.said),
            "sensitivity": ratio(self.hits, all_true),
            "auc_pr": ratio((true * true_above / (true_above + false.cumsum())).sum(), all_true),
            "auc_roc": ratio((false * (true_above - true / 2)).sum(), all_true * all_false),
        }


@dataclass
class Tally:
    """One class over many images. A measure that is undefined is None."""

    pooled: _Counts = field(default_factory=_Counts)
    images: list[Scores] = field(default_factory=list)
    """Of those that hold the class."""
    count: int = 0
    lesions: int = 0
    found: int = 0
    false_alarms: int = 0

    def add(self, logits: Floats, said: Mask, true: Mask, known: Mask | None = None) -> None:
        """`logits` may be −inf. A lesion is a 4-connected component, and is found if any pixel of it is."""
        if known is not None:
            said, true = said & known, true & known
        bins = (np.clip(logits, -127.9, 127.9) * _STEPS + _BINS // 2).astype(np.uint16)
        everything = np.bincount((bins if known is None else bins[known]).ravel(), minlength=_BINS)
        positive = np.bincount(bins[true], minlength=_BINS)
        both = said & true
        image = _Counts(int(both.sum()), int(said.sum()), np.stack([everything - positive, positive]))
        self.pooled = _Counts(
            self.pooled.hits + image.hits, self.pooled.said + image.said, self.pooled.histogram + image.histogram
        )
        if positive.any():
            self.images.append(image.scores())
        (lesions, found), (calls, right) = _components(true, both), _components(said, both)
        self.count += 1
        self.lesions += lesions
        self.found += found
        self.false_alarms += calls - right

    def scores(self) -> Scores:
        means = {name: ratio(sum(each[name] or 0 for each in self.images), len(self.images)) for name in MEASURES}
        return self.pooled.scores() | {
            "lesion_sensitivity": ratio(self.found, self.lesions),
            "false_alarms_per_image": ratio(self.false_alarms, self.count),
            "mean_over_images": means,
        }


def _components(mask: Mask, touched: Mask) -> tuple[int, int]:
    """How many components there are, and how many of them are touched."""
    if not mask.any():
        return 0, 0
    numbers, count = label(mask, connectivity=1, return_num=True)
    return count, len(np.unique(numbers[touched]))
