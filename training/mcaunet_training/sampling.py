"""Choose the crops of each step. They depend on the seed and the step alone, so a resumed run draws the same."""

from collections.abc import Sequence

import numpy as np

from mcaunet_training.augment import Crop
from mcaunet_training.examples import Example
from mcaunet_training.recipe import Recipe


class Sampler:
    def __init__(self, own: Sequence[Example], rehearsed: Sequence[Example], recipe: Recipe) -> None:
        self._own, self._rehearsed, self._recipe = own, rehearsed, recipe
        weights = np.array([each.weight for each in self._own])
        self._chances = weights / weights.sum()

    def crops(self, step: int, count: int) -> list[Crop]:
        random, crops = np.random.default_rng([self._recipe.seed, step]), []
        share = self._recipe.rehearsal if self._rehearsed else 0
        for position in range(step * count, (step + 1) * count):
            if int((position + 1) * share) > int(position * share):
                example = self._rehearsed[int(random.integers(len(self._rehearsed)))]
            else:
                example = self._own[random.choice(len(self._own), p=self._chances)]
            near = example.partial or random.random() < self._recipe.near_lesion
            crops.append(Crop(example, _centre(example, self._recipe.crop, near, random), int(random.integers(2**62))))
        return crops


def fixed_crops(examples: Sequence[Example], side: int, most: int) -> list[Crop]:
    """The same crops at every call, to judge a model on: whole slices, or parts of a photograph near its lesions."""
    random = np.random.default_rng(0)
    places = [each for each in examples for _ in range(1 if max(each.image.shape[1:]) <= side else 4)]
    chosen = np.linspace(0, len(places) - 1, min(most, len(places))).round().astype(int)
    return [Crop(places[at], _centre(places[at], side, True, random)) for at in chosen]


def _centre(example: Example, side: int, near: bool, random: np.random.Generator) -> tuple[float, float]:
    shape = np.array(example.image.shape[1:])
    low = np.minimum(side, shape) / 2
    if near and example.spots:
        spots = example.spots[random.integers(len(example.spots))]
        centre = np.clip(spots[random.integers(len(spots))] + random.uniform(-0.35, 0.35, 2) * side, low, shape - low)
    else:
        centre = random.uniform(low, shape - low)
    return float(np.rint(centre[0])), float(np.rint(centre[1]))
