"""Tell the two lungs from each other, and from the bowel gas and skin folds that the lung output also fires on."""

import numpy as np
from scipy import ndimage
from skimage.measure import label

from napari_mcaunet.imaging.scan import LabelMap, Mask, Scan
from napari_mcaunet.review.measure.presence import lacks_lung

RIGHT, LEFT = 1, 2
_COARSE = 128


class Lungs:
    """Worked out on a coarse grid, and applied to the scan's own a slice at a time."""

    def __init__(self, scan: Scan, findings: LabelMap, anatomy: LabelMap) -> None:
        self._findings, self._anatomy = findings, anatomy
        self._step = max(1, max(scan.shape[1:]) // _COARSE)
        coarse = (slice(None), *[slice(None, None, self._step)] * 2)
        pixels = scan.pixels[coarse]
        lungs = _lungs_only((anatomy[coarse] > 0) | (findings[coarse] > 0), anatomy[coarse] > 0)
        self.found = not lacks_lung(scan, anatomy)
        body = (pixels > (-500 if scan.hounsfield else 140)) | lungs
        self._sides = _sides(lungs & self.found, body)

    def sides(self, index: int) -> LabelMap:
        """RIGHT, LEFT or 0 for each pixel of a slice. A finding that adjoins a lung is part of it."""
        coarse = self._sides[index]
        grown = np.where(coarse > 0, coarse, ndimage.maximum_filter(coarse, 5))
        rows, columns = self._anatomy.shape[1:]
        fine = grown.repeat(self._step, 0)[:rows].repeat(self._step, 1)[:, :columns]
        sides: LabelMap = fine * ((self._anatomy[index] | self._findings[index]) > 0)
        return sides


def _lungs_only(candidates: Mask, labelled: Mask) -> Mask:
    """Pieces at least a tenth the size of the largest, that reach at least as high as its middle."""
    pieces, count = label(candidates, connectivity=1, return_num=True)
    sizes = np.bincount(pieces[labelled], minlength=count + 1)
    if not sizes.any():
        return np.zeros_like(candidates)
    spans = [box[0] for box in ndimage.find_objects(pieces)]
    main = spans[sizes.argmax() - 1]
    high = np.array([False, *(span.start <= (main.start + main.stop) / 2 for span in spans)])
    keep: Mask = (high & (sizes >= 0.1 * sizes.max()))[pieces]
    return keep


def _sides(lungs: Mask, body: Mask) -> LabelMap:
    """A section that lies nearly all on one side of the mediastinum belongs there; one that joins both is cut."""
    columns = np.arange(lungs.shape[2])
    mass = body.sum(axis=(0, 1))
    centre = (mass @ columns) / max(mass.sum(), 1)
    reach = 0.1 * np.count_nonzero(mass > 0.1 * mass.max()) + 1
    cost = lungs.sum(axis=(0, 1)) + 1e-3 * np.abs(columns - centre)
    on_left = np.broadcast_to(
        columns > np.where(np.abs(columns - centre) <= reach, cost, np.inf).argmin(), lungs.shape[1:]
    )
    sides = np.zeros(lungs.shape, np.uint8)
    for plane, mask in zip(sides, lungs, strict=True):
        own = label(mask, connectivity=1)[mask]
        share = (np.bincount(own, on_left[mask]) / np.bincount(own).clip(1))[own]
        plane[mask] = np.where((share > 0.9) | ((share >= 0.1) & on_left[mask]), LEFT, RIGHT)
    return sides
