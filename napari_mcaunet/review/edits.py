"""The vocabulary of changes to a case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Self

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.prediction import Box, Prediction
from napari_mcaunet.imaging.scan import Floats, LabelMap, Mask


class Layer(IntEnum):
    FINDINGS = 0
    ANATOMY = 1


class Origin(IntEnum):
    PROPOSED = 0
    """From a model, a side output, a threshold or a carried correction."""
    ASSISTED = 1
    """Changed by a tool that the reader aimed, or imported."""
    SET = 2
    """Under the reader's brush, eraser or click, even if its value stayed the same."""


@dataclass(frozen=True, eq=False)
class Change:
    """New values and origins for some pixels of one slice."""

    layer: Layer
    index: int
    where: NDArray[np.int32]
    """Flat positions in the slice."""
    values: LabelMap
    origins: LabelMap

    @classmethod
    def at(
        cls,
        index: int,
        where: NDArray[np.integer],
        values: LabelMap | int,
        origins: LabelMap | Origin,
        layer: Layer = Layer.FINDINGS,
    ) -> Self:
        full = (np.broadcast_to(np.asarray(each, np.uint8), where.shape) for each in (values, origins))
        return cls(layer, int(index), where.astype(np.int32, copy=False), *full)

    @classmethod
    def masked(
        cls, index: int, mask: Mask, values: LabelMap | int, origin: Origin, layer: Layer = Layer.FINDINGS
    ) -> Self:
        """From a mask of the whole slice, and one value or a whole slice of them."""
        where = np.flatnonzero(mask)
        return cls.at(index, where, values.ravel()[where] if isinstance(values, np.ndarray) else values, origin, layer)

    @classmethod
    def boxed(
        cls,
        index: int,
        columns: int,
        box: Box,
        mask: Mask,
        values: LabelMap | int,
        origin: Origin,
        layer: Layer = Layer.FINDINGS,
    ) -> Self:
        """From a mask, and one value or an array of them, that cover `box` in a slice that is `columns` wide."""
        down, across = np.nonzero(mask)
        where = (down + box[0].start) * columns + across + box[1].start
        return cls.at(index, where, values[mask] if isinstance(values, np.ndarray) else values, origin, layer)

    def only(self, keep: Mask) -> Self:
        if keep.all():
            return self
        return type(self)(self.layer, self.index, self.where[keep], self.values[keep], self.origins[keep])


@dataclass(frozen=True)
class Threshold:
    """How logits become a proposal."""

    sides: tuple[int, ...] = (0,)
    offsets: Mapping[int, float] = field(default_factory=dict)
    """Added to each class's logit, by its number. More finds more."""

    def logits(self, prediction: Prediction, index: int) -> Floats:
        added = np.array([self.offsets.get(number, 0) for number in prediction.classes.numbers], np.float32)
        return prediction.mean_logits(index, self.sides, slice(-1)) + added[:, None, None]

    def findings(self, prediction: Prediction, index: int) -> LabelMap:
        return prediction.placement.label(self.logits(prediction, index), prediction.classes.numbers)


@dataclass(frozen=True, eq=False)
class Edit:
    """One undo step. Its changes apply in order."""

    action: str
    """What the journal calls it, such as 'brush'."""
    changes: Sequence[Change]
    threshold: Threshold | None = None
    """The one that the case's proposals follow from now on."""
    model: str | None = None
    """The hash of the model that they come from now."""
