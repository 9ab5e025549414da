"""Write a label map or probabilities on the source's own grid, in the format that the name asks for."""

from collections.abc import Collection
from pathlib import Path

import numpy as np

from napari_mcaunet.imaging import pictures, volumes
from napari_mcaunet.imaging.atomic import atomic_path, require_new
from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.scan import Floats, LabelMap, Scan

LABEL_SUFFIXES = (".nii.gz", ".nii", ".nrrd", ".png", ".tif", ".tiff", ".dcm")


def label_suffix(path: Path) -> str | None:
    return next((suffix for suffix in LABEL_SUFFIXES if path.name.lower().endswith(suffix)), None)


def default_suffix(scan: Scan) -> str:
    """The plainest format that holds this scan's grid."""
    if not scan.geometry.regular:
        return ".dcm"
    if scan.geometry.oriented:
        return ".nii.gz"
    return ".png" if scan.shape[0] == 1 else ".tif"


def check_target(path: Path, scan: Scan, *, overwrite: bool = False) -> str:
    """Refuse a file that may not be written or cannot hold the labels, and return its format's ending."""
    suffix = label_suffix(path)
    if suffix is None:
        raise UserError(f"{path} must end in one of {', '.join(LABEL_SUFFIXES)}.")
    if path.exists() and scan.source and any(each.exists() and path.samefile(each) for each in scan.source.paths):
        raise UserError(f"{path} is the scan itself, which is never written to.")
    require_new(path, overwrite=overwrite)
    if suffix == ".png" and scan.geometry.shape[2] > 1:
        raise UserError(f"{path}: a PNG cannot hold a volume; use .nii.gz, .nrrd, .tif or .dcm.")
    if suffix == ".dcm" and not (scan.source and scan.source.selector):
        raise UserError(f"{path}: a DICOM SEG needs a DICOM scan to refer to; use {default_suffix(scan)}.")
    if suffix in volumes.SUFFIXES and not scan.geometry.regular:
        raise UserError(f"{path}: the slices are unevenly spaced or one is missing, which only .dcm can hold.")
    return suffix


def write_labels(
    path: Path,
    scan: Scan,
    labels: LabelMap,
    classes: ClassSet,
    *,
    anatomy: bool = False,
    corrected: Collection[int] = (),
    model: str = "",
    overwrite: bool = False,
) -> None:
    """`corrected` holds the class numbers that a reader edited and `model` the model's hash; a SEG records both."""
    suffix = check_target(path, scan, overwrite=overwrite)
    outputs = (classes.anatomy,) if anatomy else classes.findings
    source = scan.geometry.to_source(labels)
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(path) as draft:
        if suffix == ".dcm":
            from napari_mcaunet.imaging.dicom.seg import build_seg

            build_seg(scan, labels, classes, anatomy=anatomy, corrected=corrected, model=model).save_as(draft)
        elif suffix == ".png":
            pictures.write_png(draft, source.T[0], outputs)
        elif suffix == ".nrrd":
            volumes.write_nrrd(draft, source, scan.geometry, outputs)
        elif suffix in pictures.TIFF_SUFFIXES:
            pictures.write_tiff(draft, source.T)
        else:
            volumes.write_nifti(draft, source, scan.geometry)


def write_probabilities(path: Path, scan: Scan, probabilities: Floats) -> None:
    """One class's map, as NIfTI, or as TIFF with a page for each source slice."""
    suffix, source = check_target(path, scan, overwrite=True), scan.geometry.to_source(probabilities)
    with atomic_path(path) as draft:
        if suffix in volumes.NIFTI_SUFFIXES:
            volumes.write_nifti(draft, source, scan.geometry)
        elif suffix in pictures.TIFF_SUFFIXES:
            pictures.write_tiff(draft, np.ascontiguousarray(source.T))
        else:
            raise UserError(f"{path}: probabilities are written as NIfTI or TIFF.")
