"""Strokes of a brush, which may keep to the anatomy or to a range of Hounsfield units."""

from dataclasses import dataclass

import numpy as np

from napari_mcaunet.imaging.prediction import around
from napari_mcaunet.imaging.scan import Mask
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Change, Edit, Layer, Origin
from napari_mcaunet.review.lesions import Point

Block = tuple[slice, slice, slice]


@dataclass(frozen=True)
class Limits:
    anatomy: bool = False
    hounsfield: tuple[float, float] | None = None


NO_LIMITS = Limits()


def stroke(
    case: Case, block: Block, mask: Mask, value: int, layer: Layer = Layer.FINDINGS, limits: Limits = NO_LIMITS
) -> Edit:
    """Set the pixels of `mask`, which covers `block` of the volume."""
    if limits.anatomy and layer is Layer.FINDINGS and value:
        mask = mask & (case.anatomy[block] > 0)
    if limits.hounsfield and case.scan.hounsfield:
        pixels = case.scan.pixels[block]
        mask = mask & (pixels >= limits.hounsfield[0]) & (pixels <= limits.hounsfield[1])
    changes = [
        Change.boxed(block[0].start + offset, case.scan.shape[2], block[1:], plane, value, Origin.SET, layer)
        for offset, plane in enumerate(mask)
        if plane.any()
    ]
    return Edit("brush", changes)


def dab(case: Case, point: Point, radius: float, value: int, limits: Limits = NO_LIMITS) -> Edit:
    """A disc in one slice. The radius is in millimetres, or in pixels where the spacing is unknown."""
    (index, row, column), (_, down, across) = point, case.scan.geometry.spacing
    box = around((row, column), radius / min(down, across) + 1, case.scan.shape[1:])
    rows, columns = np.ogrid[box]
    disc = np.hypot((rows - row) * down, (columns - column) * across) <= radius
    return stroke(case, (slice(index, index + 1), *box), disc[None], value, limits=limits)
