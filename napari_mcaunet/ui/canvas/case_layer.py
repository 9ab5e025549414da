"""A Labels layer that is only a view of the open case.

napari has no public hook between its painting tools and a layer's array, so this file overrides two private
methods. The tests paint with real mouse events on every supported napari.
"""

from collections.abc import Callable
from typing import Any

import napari.layers
import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.scan import LabelMap, Mask
from napari_mcaunet.review.case import Case, Event
from napari_mcaunet.review.edits import Change, Edit, Layer, Origin
from napari_mcaunet.review.tools.brush import NO_LIMITS, stroke


class CaseArray(np.ndarray[Any, np.dtype[np.uint8]]):
    """The case's own pixels, read-only. Assigning to it makes an edit, so no code can change labels unrecorded."""

    _write: Callable[[Any, Any], None] | None = None

    @classmethod
    def of(cls, labels: LabelMap, write: Callable[[Any, Any], None]) -> "CaseArray":
        view = labels.view(cls)
        view.flags.writeable, view._write = False, write
        return view

    def __getitem__(self, key: Any) -> Any:
        return self.view(np.ndarray)[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if self._write is None:  # a copy
            self.view(np.ndarray)[key] = value
        else:
            self._write(key, value)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)


class Labels(napari.layers.Labels):  # napari takes a layer's type from the name of its class
    def __init__(self, case: Case, which: Layer, **options: Any) -> None:
        self._case, self._which, self._in_stroke = case, which, False
        self.limits = NO_LIMITS
        super().__init__(self._view(), **options)
        self.events.data.connect(self._on_data)

    def _view(self) -> CaseArray:
        labels = self._case.labels[self._which]
        self._bound = CaseArray.of(labels[0] if len(labels) == 1 else labels, self._assign)
        return self._bound

    def bind(self, case: Case) -> None:
        self._case, self._in_stroke = case, False
        self.data = self._view()

    def show_event(self, event: Event) -> None:
        """Redraw what changed, and no more: a whole photograph takes many times as long as a dab."""
        changes = [change for change in event.changes if change.layer is self._which and change.where.size]
        if not changes or not self.visible:
            return
        if list(self._slice_input.displayed) != [self.ndim - 2, self.ndim - 1]:
            self.refresh(thumbnail=False, extent=False)
            return
        index = round(self._data_slice.point[0]) if self.ndim == 3 else 0
        if where := [change.where for change in changes if change.index == index]:
            at = np.divmod(np.concatenate(where), self._case.scan.shape[2])
            box = tuple(slice(int(axis.min()), int(axis.max()) + 1) for axis in at)
            if self.contour:
                self._accumulate_updated_slice((slice(index, index + 1), *box)[-self.ndim :])
                self._partial_labels_refresh()
            else:
                patch = self._case.labels[self._which][index][box].copy()
                self.events.labels_update(data=patch, offset=[span.start for span in box])

    def undo(self) -> None:
        self._case.undo()

    def redo(self) -> None:
        self._case.redo()

    def data_setitem(self, indices: Any, value: Any, refresh: bool = True) -> None:
        self._assign(indices, value)

    def _paint_region_with_mask(
        self, slice_key: tuple[slice, ...], mask: Mask, new_label: int, *_: Any, **__: Any
    ) -> None:
        """Where napari's brush, eraser, bucket and polygon all end up."""
        if not self.is_class(new_label):
            return
        spans = (slice(0, 1), *slice_key)[-3:]
        first, second, third = (
            slice(*span.indices(side)[:2]) for span, side in zip(spans, self._case.scan.shape, strict=True)
        )
        under = self._case.labels[self._which][first, second, third]
        mask = mask.reshape(under.shape)
        if self.preserve_labels:
            mask = mask & np.isin(under, (0, self.selected_label))
        edit = stroke(self._case, (first, second, third), mask, new_label, self._which, self.limits)
        changed = self._case.apply(edit, merge=self._in_stroke)
        self._in_stroke = self._block_history and (changed or self._in_stroke)

    def _commit_staged_history(self) -> None:
        """The end of a stroke."""
        self._in_stroke = False

    def is_class(self, value: int) -> bool:
        return value in (0, *(self._case.classes.numbers if self._which is Layer.FINDINGS else (1,)))

    def _assign(self, key: Any, value: Any) -> None:
        shape, old = self._case.scan.shape, self._bound[key]
        new: NDArray[Any] = np.broadcast_to(value, np.shape(old))
        differs = np.asarray(old != new)
        if unknown := [int(each) for each in np.unique(new[differs]) if not self.is_class(each)]:
            raise ValueError(f"The labels {unknown} are no classes of this case.")
        grids = (
            np.broadcast_to(grid, shape).reshape(self._bound.shape) for grid in np.indices(shape, np.int32, sparse=True)
        )
        index, rows, columns = (np.asarray(grid[key])[differs] for grid in grids)
        where, values = rows * shape[2] + columns, new[differs].astype(np.uint8)
        changes = [
            Change.at(i, where[index == i], values[index == i], Origin.ASSISTED, self._which) for i in np.unique(index)
        ]
        self._case.apply(Edit("script", changes))

    def _on_data(self) -> None:
        """Another array was assigned to the layer: it becomes an edit, and the layer a view again."""
        if (given := self.data) is not self._bound:
            self.bind(self._case)
            if given.shape == self._bound.shape:
                self._assign(..., np.asarray(given))
