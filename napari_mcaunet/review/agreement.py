"""How well two readers agree."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.review.store.planes import unpack
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.review.store.readings import Reading, stored_slices


@dataclass(frozen=True)
class Agreement:
    readers: tuple[str, str]
    finding: str
    slices: int
    dice: float | None
    kappa: float | None
    """Cohen's, over pixels. Both are None where neither reader marked the class."""


def agreement(project: Project, cases: Iterable[list[Reading]], classes: ClassSet) -> list[Agreement]:
    """For each pair of readers and each finding, pooled over the slices that both approved."""
    counts: dict[tuple[str, str, int], np.ndarray] = {}
    for readings in cases:
        worked = [reading for reading in readings if reading.touched]
        for first, second in itertools.combinations(worked, 2):
            theirs = {each.number: each for each in stored_slices(project, second)}
            for mine in stored_slices(project, first):
                other = theirs.get(mine.number)
                if other and mine.approval and other.approval:
                    a, b = (unpack(each.packed).reshape(4, -1)[0] for each in (mine, other))
                    for number in sorted({*mine.approval} & {*other.approval}):
                        tally = [
                            np.count_nonzero(mask) for mask in ((a == number) & (b == number), a == number, b == number)
                        ]
                        key = (first.reader, second.reader, number)
                        counts[key] = counts.get(key, 0) + np.array([*tally, a.size, 1], float)
    results = []
    for (one, two, number), (both, a_count, b_count, pixels, slices) in counts.items():
        by_chance = a_count + b_count - 2 * a_count * b_count / pixels
        dice = 2 * both / (a_count + b_count) if a_count + b_count else None
        kappa = 1 - (a_count + b_count - 2 * both) / by_chance if by_chance else None
        results.append(Agreement((one, two), classes.finding(number).name, int(slices), dice, kappa))
    return results
