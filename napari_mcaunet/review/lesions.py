"""Lesions: the connected pieces of each class. Pixels connect through their faces, within and across slices."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from skimage.measure import label

from napari_mcaunet.imaging.geometry import Geometry
from napari_mcaunet.imaging.prediction import bounds
from napari_mcaunet.imaging.scan import LabelMap

Point = tuple[int, int, int]


@dataclass(frozen=True)
class Lesion:
    number: int
    size: float
    """In mm³, in mm² on a single slice, or in pixels where the spacing is unknown."""
    point: Point
    """A pixel of it, near the middle of its largest section."""


def pixel_sizes(geometry: Geometry, index: int, where: NDArray[np.integer]) -> NDArray[np.float64]:
    """What each of these flat positions of a slice adds to a size."""
    if not geometry.measured:
        return np.ones(len(where))
    slices, rows, columns = geometry.widths
    sizes: NDArray[np.float64] = slices[index] * rows[where // len(columns)] * columns[where % len(columns)]
    return sizes


class LesionMap:
    """Labelled a slice at a time and joined, so memory follows the lesions and not the volume."""

    def __init__(self, findings: LabelMap, geometry: Geometry) -> None:
        self._columns = findings.shape[2]
        self.pixels: dict[int, tuple[NDArray[np.int32], NDArray[np.int32]]] = {}
        """For each slice with findings, their flat positions and the lesion that each belongs to."""
        sections, links = list[Lesion](), list[tuple[int, int]]()
        for index, plane in enumerate(findings):
            if plane.any():
                self.pixels[index], found = self._sections(plane.copy(), index, geometry, len(sections))
                sections += found
                if index - 1 in self.pixels:
                    (above, upper), (below, lower) = self.pixels[index - 1], self.pixels[index]
                    _, a, b = np.intersect1d(above, below, assume_unique=True, return_indices=True)
                    pairs = np.unique(upper[a].astype(np.int64) << 32 | lower[b]).tolist()
                    links += [(p >> 32, p & 0xFFFFFFFF) for p in pairs]
        links = [(a, b) for a, b in links if sections[a].number == sections[b].number]
        graph = coo_array((np.ones(len(links)), np.reshape(links, (-1, 2)).T.astype(int)), shape=(len(sections),) * 2)
        count, lesion_of = connected_components(graph, directed=False)
        sizes = np.bincount(lesion_of, [section.size for section in sections], count)
        largest = {lesion_of[at]: sections[at] for at in np.argsort([section.size for section in sections])}
        self.lesions = [Lesion(largest[at].number, float(sizes[at]), largest[at].point) for at in range(count)]
        self.pixels = {index: (where, lesion_of[own]) for index, (where, own) in self.pixels.items()}

    def _sections(
        self, plane: LabelMap, index: int, geometry: Geometry, first: int
    ) -> tuple[tuple[NDArray[np.int32], NDArray[np.int32]], list[Lesion]]:
        filled = plane > 0
        where = np.flatnonzero(filled).astype(np.int32)
        box = bounds(filled) if where.size else (slice(0, 1), slice(0, 1))
        own = (label(plane[box], connectivity=1)[filled[box]] - 1).astype(np.int32)
        rows, columns, counts = where // self._columns, where % self._columns, np.bincount(own)
        off_centre = sum((axis - (np.bincount(own, axis) / counts)[own]) ** 2 for axis in (rows, columns))
        nearest = np.full(len(counts), np.inf)
        np.minimum.at(nearest, own, off_centre)
        middles = np.zeros(len(counts), np.intp)
        central = np.flatnonzero(off_centre == nearest[own])
        middles[own[central]] = central
        sizes = np.bincount(own, pixel_sizes(geometry, index, where))
        found = [
            Lesion(int(plane[rows[at], columns[at]]), float(size), (index, int(rows[at]), int(columns[at])))
            for at, size in zip(middles, sizes, strict=True)
        ]
        return (where, own + first), found
