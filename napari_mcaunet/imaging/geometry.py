"""The source's own voxel grid, and the way between it and the axes that a Scan is shown on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.errors import UserError

Matrix = NDArray[np.float64]
Shape = tuple[int, int, int]

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
DIRECTIONS = {"L": (1, 0, 0), "R": (-1, 0, 0), "P": (0, 1, 0), "A": (0, -1, 0), "S": (0, 0, 1), "I": (0, 0, -1)}
_SHOWN = np.array([DIRECTIONS[letter] for letter in "IPL"], float)
_ORDERS = ((2, 1, 0), (2, 0, 1), (1, 2, 0), (1, 0, 2), (0, 2, 1), (0, 1, 2))
TOLERANCE = 0.1
"""Positions that differ by less than this share of a voxel are the same."""


@dataclass(frozen=True, eq=False)
class Geometry:
    """The source grid has the axes (i, j, k) of a NIfTI file, or (column, row, slice) of a DICOM series or picture."""

    shape: Shape
    affine: Matrix
    """From (i, j, k) to millimetres towards the patient's left, back and head (LPS)."""
    oriented: bool = True
    """Whether the directions are known, not assumed."""
    measured: bool = True
    """Whether the lengths are real millimetres."""
    origins: Matrix | None = None
    """The true position of each k, where the source gives one for each."""
    header: Any = None
    """The source's NIfTI header, which an exported label map repeats."""

    def __post_init__(self) -> None:
        if not np.isfinite(self.affine).all() or abs(np.linalg.det(self.affine)) < 1e-12:
            raise UserError("its header gives no valid spacing and orientation.")

    @classmethod
    def of_picture(cls, rows: int, columns: int, slices: int = 1) -> Self:
        return cls((columns, rows, slices), np.diag([1.0, 1.0, -1.0, 1.0]), oriented=False, measured=False)

    @cached_property
    def _axes(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The source axis behind each shown axis, and the shown axes that run the other way."""
        directions = self.affine[:3, :3].copy()
        normal = np.cross(directions[:, 0], directions[:, 1])  # a tilted stack is judged by its slices' plane
        directions[:, 2] = normal * np.sign(normal @ directions[:, 2])
        cosines = _SHOWN @ (directions / np.linalg.norm(directions, axis=0))
        order = max(_ORDERS, key=lambda order: float(np.abs(cosines[range(3), order]).sum()))
        return order, tuple(axis for axis in range(3) if cosines[axis, order[axis]] < 0)

    @property
    def shown_shape(self) -> Shape:
        slices, rows, columns = (self.shape[axis] for axis in self._axes[0])
        return slices, rows, columns

    def require_axial(self) -> None:
        if min(self.shown_shape[1:]) < 32:
            raise UserError("it holds too few coronal or sagittal slices to make the axial ones that the model needs.")

    def to_shown(self, array: NDArray[Any]) -> NDArray[Any]:
        """A view of a source-grid array on the Scan's axes."""
        order, flipped = self._axes
        return np.flip(array.transpose(*order, *range(3, array.ndim)), flipped)

    def to_source(self, array: NDArray[Any]) -> NDArray[Any]:
        order, flipped = self._axes
        return np.flip(array, flipped).transpose(*np.argsort(order), *range(3, array.ndim))

    @cached_property
    def positions(self) -> tuple[Matrix, ...]:
        """Distance from the first voxel along each shown axis, at right angles to the others."""
        first, second, third = self.affine[:3, :3].T
        normal = np.cross(first, second)
        length, area = np.linalg.norm(first), np.linalg.norm(normal)
        steps = (length, area / length, abs(normal @ third) / area)
        along = [np.arange(count) * step for count, step in zip(self.shape, steps, strict=True)]
        if self.origins is not None:
            along[2] = self.origins @ normal / area
        order, flipped = self._axes
        shown = [along[source][:: -1 if axis in flipped else 1] for axis, source in enumerate(order)]
        return tuple(np.abs(each - each[0]) for each in shown)

    @cached_property
    def widths(self) -> tuple[Matrix, ...]:
        """The extent that each voxel stands for along each shown axis; 1 along an axis of one voxel."""
        return tuple(np.gradient(each) if len(each) > 1 else np.ones(1) for each in self.positions)

    @cached_property
    def spacing(self) -> tuple[float, float, float]:
        """The typical step along each shown axis."""
        slices, rows, columns = (float(np.median(each)) for each in self.widths)
        return slices, rows, columns

    @property
    def aspect(self) -> float:
        """A pixel's height over its width."""
        return self.spacing[1] / self.spacing[2]

    @property
    def regular(self) -> bool:
        """Whether the affine alone puts every slice where it is."""
        if self.origins is None:
            return True
        index = (self.origins - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T
        index[:, 2] -= np.arange(len(index))
        return bool(np.abs(index).max() < TOLERANCE)

    def paste(self, target: NDArray[Any], values: NDArray[Any], affine: Matrix) -> None:
        """Put `values`, which lie on `affine` in any axis order, into the source-grid array `target`."""
        own = self.affine.copy()
        if self.origins is not None and values.shape[2] == 1:  # one slice needs no even spacing
            normal = np.cross(own[:3, 0], own[:3, 1])
            k = int(np.abs((self.origins - affine[:3, 3]) @ normal).argmin())
            own[:3, 3] = self.origins[k] - k * own[:3, 2]
        elif not self.regular:
            raise UserError("a volume of labels cannot match this scan's unevenly spaced slices; use DICOM SEG.")
        exact = (np.linalg.inv(own) @ affine)[:3]
        turn, start, last = np.rint(exact[:, :3]), np.rint(exact[:, 3]), np.array(values.shape) - 1
        for axis in np.flatnonzero(last == 0):  # the step along an axis of one voxel says nothing
            turn[:, axis] = 0
        for axis in np.flatnonzero(last == 0):
            turn[np.abs(turn).sum(axis=1).argmin(), axis] = 1
        error = np.abs(exact[:, :3] - turn) @ last + np.abs(exact[:, 3] - start)
        low, high = np.sort([start, start + turn @ last], axis=0).astype(int)
        aligned = (np.abs(turn).sum(axis=0) == 1).all() and (np.abs(turn).sum(axis=1) == 1).all()
        if not aligned or error.max() > 2 * TOLERANCE or (low < 0).any() or (high >= self.shape).any():
            raise UserError("its labels lie on another grid than the scan (size, spacing or position differ).")
        turned = np.flip(values.transpose(np.abs(turn).argmax(axis=1)), tuple(np.flatnonzero(turn.sum(axis=1) < 0)))
        target[tuple(map(slice, low, high + 1))] = turned
