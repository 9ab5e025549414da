"""IDRiD and MedSeg's CT slices, as their publishers lay them out."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mcaunet_training.datasets.entry import Entry, LabelFiles, Notify, Truth
from napari_mcaunet.imaging.classes import ClassSet, Modality
from napari_mcaunet.imaging.content import as_hounsfield
from napari_mcaunet.imaging.errors import UserError, reading
from napari_mcaunet.imaging.geometry import Geometry
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.imaging.scan import Scan, content_key
from napari_mcaunet.imaging.tables import read_table
from napari_mcaunet.imaging.volumes import read_volume

MEDSEG_FOLDS = Path(__file__).with_name("medseg_folds.csv")


def idrid_root(folder: Path) -> Path | None:
    """The download nests the segmentation part in up to two folders."""
    found = (path for depth in ("", "*/", "*/*/") for path in folder.glob(f"{depth}2. All Segmentation Groundtruths"))
    return next((path.parent for path in found), None)


def idrid(root: Path) -> list[Entry]:
    entries = []
    for part, split in (("a. Training Set", "train"), ("b. Testing Set", "test")):
        for image in sorted((root / "1. Original Images" / part).glob("IDRiD_*.jpg")):
            masks = sorted((root / "2. All Segmentation Groundtruths" / part).glob(f"*/{image.stem}_*.tif"))
            truths = LabelFiles(masks, has_anatomy=True)
            entries.append(Entry(image.stem, image.stem, functools.partial(open_scan, image), truths, {"split": split}))
    return entries


def medseg_file(folder: Path, name: str) -> Path | None:
    return next(iter(sorted(folder.glob(f"{name}.nii*"))), None)


def medseg(folder: Path) -> list[Entry]:
    """One NIfTI file stacks 100 slices of many patients, so each slice is a case."""
    images, masks, lungs = (medseg_file(folder, name) for name in ("tr_im", "tr_mask", "tr_lungmasks*"))
    if images is None or masks is None:
        raise UserError(f"{folder} must hold both tr_im.nii.gz and tr_mask.nii.gz.")

    @functools.cache
    def slices(path: Path) -> NDArray[Any]:
        with reading(path):
            volume = read_volume(path)
            i, j, k = volume.values.shape[:3]
            if k != 100:
                raise UserError(f"it holds {k} slices, not MedSeg's 100.")
            return volume.values[..., 0].T.reshape(k, j, i)

    def scan(index: int, name: str) -> Scan:
        pixels = as_hounsfield(slices(images)[index : index + 1])
        geometry = Geometry.of_picture(*pixels.shape[1:])
        return Scan(pixels, Modality.CT, content_key(pixels, geometry), name, geometry)

    def truths(index: int, scan: Scan, classes: ClassSet, notify: Notify) -> Iterator[Truth]:
        labels = np.rint(slices(masks)[index])
        for number in sorted(set(np.unique(labels).astype(int)) - {0, *classes.numbers}):
            notify(f"Label {number} is no class of the model, and counts as background.")
        lung = slices(lungs)[index] > 0 if lungs else np.zeros(labels.shape, bool)
        known = np.array([*[True] * len(classes.findings), lungs is not None])[:, None, None]
        yield Truth(0, np.stack([*(labels == number for number in classes.numbers), lung]), known)

    return [
        Entry(name, row["patient"], functools.partial(scan, index, name), functools.partial(truths, index), row)
        for index, (name, row) in enumerate(read_table(MEDSEG_FOLDS, "case").items())
    ]
