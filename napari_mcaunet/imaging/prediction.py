"""What the network said about a scan, and how that becomes labels on the scan's own grid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.scan import Floats, LabelMap, Mask

SIDES = 4
Box = tuple[slice, slice]
_TILE = 64


@dataclass(frozen=True)
class Placement:
    """Where the network's grid lies on a slice of the scan."""

    plane: tuple[int, int]
    """Rows and columns of the scan."""
    crop: tuple[int, int, int, int]
    """Top, left, height and width of the part that the network sees."""
    size: tuple[int, int]
    """Rows and columns of the network's grid."""

    @property
    def box(self) -> Box:
        top, left, height, width = self.crop
        return slice(top, top + height), slice(left, left + width)

    @property
    def zoom(self) -> tuple[float, float]:
        """Scan pixels to one network pixel."""
        return self.crop[2] / self.size[0], self.crop[3] / self.size[1]

    def to_network(self, coordinates: Any, axis: int) -> Any:
        """Row (axis 0) or column (axis 1) coordinates of the scan, on the network's grid."""
        return (coordinates - self.crop[axis] + 0.5) / self.zoom[axis] - 0.5

    def to_scan(self, coordinates: Any, axis: int) -> Any:
        return (coordinates + 0.5) * self.zoom[axis] - 0.5 + self.crop[axis]

    def to_grid(self, plane: NDArray[Any], box: Box | None = None) -> NDArray[Any]:
        """A slice of the scan at the centres of the network's pixels, in `box` or everywhere."""
        rows, columns = (
            np.rint(self.to_scan(np.arange(*span.indices(self.size[axis])), axis)).astype(np.intp)
            for axis, span in enumerate(box or (slice(None), slice(None)))
        )
        return np.asarray(plane[rows, columns[0] : columns[-1] + 1][:, columns - columns[0]])

    def scan_box(self, box: Box) -> Box:
        """The scan pixels whose centres lie in a box of the network's grid."""
        rows, columns = (
            slice(*(int(np.ceil(self.to_scan(edge - 0.5, axis) - 1e-6)) for edge in (span.start, span.stop)))
            for axis, span in enumerate(box)
        )
        return rows, columns

    def resize(self, values: NDArray[Any], box: Box | None = None) -> Floats:
        """Bilinear values of (..., network rows, network columns) in a box of the scan, by default the whole crop."""
        (top, bottom, down), (left, right, across) = (
            self._neighbours(span, axis) for axis, span in enumerate(box or self.box)
        )
        if not (down.size and across.size):
            return np.zeros((*values.shape[:-2], down.size, across.size), np.float32)
        near = np.asarray(values[..., top[0] : bottom[-1] + 1, left[0] : right[-1] + 1], np.float32)
        wide = _blend(near, left - left[0], right - left[0], across, axis=-1)
        return _blend(wide, top - top[0], bottom - top[0], down[:, None], axis=-2)

    def _neighbours(self, span: slice, axis: int) -> tuple[NDArray[np.intp], NDArray[np.intp], Floats]:
        last = self.size[axis] - 1
        at = np.clip(self.to_network(np.arange(span.start, span.stop), axis), 0, last)
        before = at.astype(np.intp)
        return before, np.minimum(before + 1, last), (at - before).astype(np.float32)

    def label(self, logits: NDArray[Any], numbers: Sequence[int]) -> LabelMap:
        """The label map of one slice from logits of (class, network rows, network columns).

        Lesions are sparse, so only the tiles next to a positive logit are resized.
        """
        labels = np.zeros(self.plane, np.uint8)
        logits = np.asarray(logits, np.float32)
        positive: Mask = logits.max(axis=0) > 0
        for top in range(0, self.size[0], _TILE):
            first, band = max(top - 1, 0), slice(top, min(top + _TILE, self.size[0]))
            for run in _runs(positive[first : band.stop + 1].max(axis=0)):
                rows = np.flatnonzero(positive[first : band.stop + 1, run].any(axis=1)) + first
                box = self.scan_box((slice(max(rows[0] - 1, top), min(rows[-1] + 2, band.stop)), run))
                labels[box] = decide(self.resize(logits, box), numbers)
        return labels


def _blend(values: Floats, before: NDArray[np.intp], after: NDArray[np.intp], share: Floats, axis: int) -> Floats:
    start, result = values.take(before, axis), values.take(after, axis)
    result -= start
    result *= share
    result += start
    return result


def _runs(flags: Mask) -> list[slice]:
    """Spans that cover every true flag with a margin of one, joined across gaps shorter than a tile."""
    at = np.flatnonzero(flags)
    groups = np.split(at, np.flatnonzero(np.diff(at) > _TILE) + 1) if at.size else []
    return [slice(max(group[0] - 1, 0), min(group[-1] + 2, len(flags))) for group in groups]


def bounds(mask: Mask, margin: int = 0) -> Box:
    """The smallest box around a mask that is not empty, widened as far as the mask's edges allow."""
    rows, columns = (
        slice(max(int(at[0]) - margin, 0), min(int(at[-1]) + 1 + margin, size))
        for at, size in zip(
            (np.flatnonzero(mask.any(axis=1)), np.flatnonzero(mask.any(axis=0))), mask.shape, strict=True
        )
    )
    return rows, columns


def around(centre: Sequence[float], radius: float, shape: Sequence[int]) -> Box:
    rows, columns = (
        slice(max(round(at - radius), 0), min(round(at + radius) + 1, size))
        for at, size in zip(centre, shape, strict=False)
    )
    return rows, columns


def shifted(box: Box, origin: Box) -> Box:
    """A box within `origin`, in the coordinates that `origin` itself is given in."""
    rows, columns = (
        slice(inner.start + outer.start, inner.stop + outer.start) for inner, outer in zip(box, origin, strict=True)
    )
    return rows, columns


def decide(logits: Floats, numbers: Sequence[int]) -> LabelMap:
    """A pixel takes the class with the highest logit, if that is above 0."""
    labels, best = np.zeros(logits.shape[1:], np.uint8), np.zeros(logits.shape[1:], np.float32)
    for number, logit in zip(numbers, logits, strict=True):
        np.putmask(labels, logit > best, number)
        np.maximum(best, logit, out=best)
    return labels


class Planes(Protocol):
    """A float16 array for each slice, in memory or in a file."""

    def __getitem__(self, index: int, /) -> Any: ...
    def __setitem__(self, index: int, values: Any, /) -> None: ...


@dataclass(frozen=True, eq=False)
class Prediction:
    logits: Planes
    """For each slice, (side output, class, network rows, network columns). Side 0 is side output 1."""
    inputs: Planes
    """What the network saw of each slice, as (channel, network rows, network columns). The tools follow its edges."""
    placement: Placement
    classes: ClassSet
    model: str
    """The hash of the model's file."""
    done: Mask
    """Which slices are filled in yet."""

    @property
    def complete(self) -> bool:
        return bool(self.done.all())

    def mean_logits(self, index: int, sides: Sequence[int] = (0,), outputs: slice = slice(None)) -> Floats:
        """One slice's logits on the network's grid, averaged over side outputs."""
        first, *others = (np.asarray(self.logits[index][side, outputs], np.float32) for side in sides)
        return sum(others, first) / np.float32(len(sides)) if others else first

    def findings(self, index: int, sides: Sequence[int] = (0,)) -> LabelMap:
        return self.placement.label(self.mean_logits(index, sides, slice(-1)), self.classes.numbers)

    def anatomy(self, index: int, sides: Sequence[int] = (0,)) -> LabelMap:
        return self.placement.label(self.mean_logits(index, sides, slice(-1, None)), (1,))

    def probabilities(self, index: int, side: int = 0, outputs: slice = slice(None)) -> Floats:
        """Each class's probability on the scan's grid, as (class, rows, columns); 0 outside the crop."""
        logits = self.placement.resize(self.logits[index][side, outputs])
        whole = np.zeros((len(logits), *self.placement.plane), np.float32)
        whole[:, *self.placement.box] = sigmoid(logits)
        return whole


def sigmoid(logits: NDArray[Any]) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(np.asarray(logits, np.float32) / 2), np.float32)
