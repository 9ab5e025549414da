"""Label files as an edit of an open case."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from napari_mcaunet.imaging.classes import LabelClass
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.labels import read_labels
from napari_mcaunet.imaging.scan import LabelMap
from napari_mcaunet.review.case import IMPORT, Case
from napari_mcaunet.review.edits import Change, Edit, Layer, Origin

_FITS, _FAR_WORSE = 0.5, 0.8


class UnknownLabelsError(UserError):
    """Imported labels that match no class, for the user to map."""

    def __init__(self, titles: list[str]) -> None:
        super().__init__(f"The labels {', '.join(titles)} match no class; say which class each is.")
        self.titles = titles


def labels_from(case: Case, paths: Sequence[Path], mapping: Mapping[str, str | None] | None = None) -> Edit:
    """An edit that puts label files in place of the findings, of the anatomy, or of both."""
    scan, classes = case.scan, case.classes
    labels = read_labels(paths, scan, classes, mapping)
    if labels.unknown:
        raise UnknownLabelsError(labels.unknown)
    layers: dict[Layer, tuple[LabelClass, ...]] = {}
    if classes.anatomy in labels.masks:
        layers[Layer.ANATOMY] = (classes.anatomy,)
    if set(labels.masks) != {classes.anatomy}:
        layers[Layer.FINDINGS] = classes.findings
    maps = {layer: labels.label_map(outputs, scan.shape) for layer, outputs in layers.items()}
    if paths[0].suffix.lower() in (".tif", ".tiff") and any(_in_screen_order(case, *each) for each in maps.items()):
        raise UserError(
            f"{paths[0]} lies as the scan is shown, not as it is stored, as napari's own writer saves it. "
            "Save it with the file type 'MCA-UNet'."
        )
    everywhere = np.arange(scan.shape[1] * scan.shape[2], dtype=np.int32)
    changes = [
        Change.at(index, everywhere, plane.ravel(), Origin.ASSISTED, layer)
        for layer, planes in maps.items()
        for index, plane in enumerate(planes)
    ]
    return Edit(IMPORT, changes)


def _in_screen_order(case: Case, layer: Layer, read: LabelMap) -> bool:
    """A TIFF has no geometry. It is turned wrongly if its pages, as they lie in the file, fit the case far better."""
    pages, here = case.scan.geometry.to_source(read).T, case.labels[layer] > 0
    if pages.shape != read.shape:
        return False
    as_read, as_shown = np.count_nonzero(read[here]), np.count_nonzero(pages[here])
    return bool(as_shown > _FITS * np.count_nonzero(pages) and as_read < _FAR_WORSE * as_shown)
