"""Tools that take a lesion as one thing."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from skimage.draw import polygon2mask
from skimage.measure import label
from skimage.segmentation import flood

from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.prediction import Box, around, bounds
from napari_mcaunet.imaging.scan import LabelMap, Mask
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Change, Edit, Layer, Origin
from napari_mcaunet.review.lesions import LesionMap, Point


def section_at(plane: LabelMap, row: int, column: int) -> tuple[Box, Mask]:
    """The connected piece under a pixel, within a box that grows until it holds all of it."""
    if not plane[row, column]:
        raise UserError("There is no lesion under the cursor.")
    radius = 128
    while True:
        box = around((row, column), radius, plane.shape)
        mask = flood(plane[box].copy(), (row - box[0].start, column - box[1].start), connectivity=1)
        inner = bounds(mask)
        if all(
            (part.start > 0 or span.start == 0) and (part.stop < span.stop - span.start or span.stop == size)
            for part, span, size in zip(inner, box, plane.shape, strict=True)
        ):
            return box, mask
        radius *= 4


def relabel_lesion(case: Case, point: Point, value: int, *, through_slices: bool = False) -> Edit:
    """Delete (value 0) or reclassify. On other slices it leaves what is approved and what the reader made."""
    index, row, column = point
    box, mask = section_at(case.findings[index], row, column)
    changes = [Change.boxed(index, case.scan.shape[2], box, mask, value, Origin.ASSISTED)]
    if through_slices:
        lesions = LesionMap(case.findings, case.scan.geometry)
        where, own = lesions.pixels[index]
        chosen = own[np.searchsorted(where, row * case.scan.shape[2] + column)]
        changes += _proposed_parts(case, lesions, np.arange(len(lesions.lesions)) == chosen, value)
    return Edit("reclassify lesion" if value else "delete lesion", changes)


def drop_small(case: Case, size: float) -> Edit:
    """Delete the lesions under a size (as `Lesion.size`) that are still wholly the model's."""
    lesions = LesionMap(case.findings, case.scan.geometry)
    small = np.array([lesion.size < size for lesion in lesions.lesions], bool)
    for index, (where, own) in lesions.pixels.items():
        small[own[~_free(case, index, where)]] = False
    return Edit("drop small lesions", _proposed_parts(case, lesions, small, 0))


def _free(case: Case, index: int, where: NDArray[np.int32]) -> Mask:
    free: Mask = case.origins[Layer.FINDINGS][index].ravel()[where] == Origin.PROPOSED
    return free & (not case.is_approved(index))


def _proposed_parts(case: Case, lesions: LesionMap, chosen: Mask, value: int) -> list[Change]:
    return [
        Change.at(index, where[chosen[own] & _free(case, index, where)], value, Origin.ASSISTED)
        for index, (where, own) in lesions.pixels.items()
    ]


def relabel_inside(case: Case, index: int, lasso: Sequence[tuple[float, float]], value: int) -> Edit:
    """Every lesion of the slice that lies mostly inside a polygon of (row, column)."""
    plane = case.findings[index]
    pieces, corners = label(plane, connectivity=1), np.array(lasso)
    box = around((corners.min(axis=0) + corners.max(axis=0)) / 2, np.ptp(corners, axis=0).max() / 2 + 1, plane.shape)
    within = pieces[box]
    caught = (
        within[polygon2mask(within.shape, corners - (box[0].start, box[1].start))] if within.size else within.ravel()
    )
    where = np.flatnonzero(plane)
    own = pieces.ravel()[where]
    sizes = np.bincount(own, minlength=1)
    chosen = np.bincount(caught, minlength=len(sizes)) > sizes / 2
    return Edit("lasso", [Change.at(index, where[chosen[own]], value, Origin.ASSISTED)])


def outline_from_side(case: Case, point: Point, side: int) -> Edit:
    """Give the lesion under a pixel the outline that another side output draws, or add the one it draws there."""
    index, row, column = point
    plane, other = case.findings[index], case.predicted(index).findings(index, (side,))
    old = np.zeros(plane.shape, bool)
    if plane[row, column]:
        box, mask = section_at(plane, row, column)
        old[box] = mask
    number = plane[row, column] or other[row, column]
    pieces = label((other == number) & (other > 0), connectivity=1)
    touched = [piece for piece in np.unique([*pieces[old], pieces[row, column]]) if piece]
    if not touched:
        raise UserError(f"Side output {side + 1} shows no such lesion there.")
    new = np.isin(pieces, touched) & (old | (plane == 0))
    changed = (old | new) & (case.origins[Layer.FINDINGS][index] != Origin.SET)
    return Edit("outline from side output", [Change.masked(index, changed, new * np.uint8(number), Origin.ASSISTED)])
