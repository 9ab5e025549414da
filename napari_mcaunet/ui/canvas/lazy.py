"""An overlay that is worked out a slice at a time, when napari asks for it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from napari_mcaunet.imaging.scan import LabelMap
from napari_mcaunet.review.store.planes import pack, unpack


class LazySlices:
    """`make(index)` gives a slice, or None while there is none. A single slice has two axes."""

    dtype = np.dtype(np.uint8)

    def __init__(
        self, shape: tuple[int, int, int], make: Callable[[int], LabelMap | None], *, keep: bool = True
    ) -> None:
        self._plane, self._make, self._keep = shape[1:], make, keep
        self._packed: dict[int, bytes] = {}
        self.shape: tuple[int, ...] = shape if shape[0] > 1 else shape[1:]
        self.ndim, self.size = len(self.shape), int(np.prod(shape))

    def _slice(self, index: int) -> LabelMap:
        if index in self._packed:
            return unpack(self._packed[index]).reshape(self._plane)
        if (plane := self._make(index)) is None:
            return np.zeros(self._plane, np.uint8)
        if self._keep:  # a coronal view needs every slice at every step
            self._packed[index] = pack(plane)
        return plane

    def __getitem__(self, key: Any) -> Any:
        if self.ndim == 2:
            return self._slice(0)[key]
        first, *rest = key if isinstance(key, tuple) else (key,)
        if isinstance(first, slice):
            return np.stack([self._slice(index)[tuple(rest)].copy() for index in range(*first.indices(self.shape[0]))])
        return self._slice(int(first))[tuple(rest)]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.asarray(self[:], dtype)

    def __len__(self) -> int:
        return self.shape[0]
