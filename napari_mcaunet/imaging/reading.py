"""Read one scan, whatever its format."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging import pictures, volumes
from napari_mcaunet.imaging.arrays import COPY_SUFFIX, read_copy
from napari_mcaunet.imaging.content import LUNG_WINDOW, interpret
from napari_mcaunet.imaging.discovery import find_scans, stem
from napari_mcaunet.imaging.errors import UserError, reading
from napari_mcaunet.imaging.geometry import Geometry
from napari_mcaunet.imaging.scan import Scan, Source, content_key


def open_scan(path: Path | str, *, labelled: bool = False) -> Scan:
    """The one scan in a file or folder."""
    listing = find_scans([path])
    if listing.failed:
        raise UserError(listing.failed[0])
    if not listing.scans:
        raise UserError(listing.skipped[0] if listing.skipped else f"{path} holds no scan.")
    if len(listing.scans) > 1:
        raise UserError(f"{path} holds {len(listing.scans)} scans, not one.")
    return read_scan(listing.scans[0].source, labelled=labelled)


def read_scan(source: Source, *, labelled: bool = False) -> Scan:
    if source.selector:
        from napari_mcaunet.imaging.dicom.series import open_stack, read_stack

        return read_stack(open_stack(source))
    (path,) = source.paths
    with reading(path):
        if path.suffix == COPY_SUFFIX:
            return read_copy(path)
        if path.name.lower().endswith(volumes.SUFFIXES):
            values, geometry = _read_volume(path)
        else:
            values = pictures.read_picture(path)
            geometry = Geometry.of_picture(values.shape[1], values.shape[2], len(values))
        pixels, modality = interpret(values, labelled=labelled)
    return Scan(pixels, modality, content_key(pixels, geometry), stem(path), geometry, source=source)


def _read_volume(path: Path) -> tuple[NDArray[Any], Geometry]:
    volume = volumes.read_volume(path)
    i, j, k, layers = volume.values.shape
    if layers > 1:
        raise UserError(f"it holds {layers} volumes; save each as a file of its own.")
    if volume.affine is None:
        raise UserError("its header gives no orientation, so front and back cannot be told apart; convert it again.")
    geometry = Geometry((i, j, k), volume.affine, header=volume.header)
    geometry.require_axial()
    return geometry.to_shown(volume.values), geometry


def thumbnail(source: Source, side: int = 96) -> NDArray[np.uint8]:
    """A small grey or RGB picture of the scan's middle, without reading a whole series."""
    if source.selector:
        from napari_mcaunet.imaging.dicom.series import middle_frame, open_stack

        plane = middle_frame(open_stack(source))
    else:
        pixels = read_scan(source).pixels
        plane = pixels[len(pixels) // 2]
    step = max(1, max(plane.shape[:2]) // side)
    return as_display(plane[::step, ::step])


def as_display(plane: NDArray[Any]) -> NDArray[np.uint8]:
    """Bytes to show: Hounsfield units go through a lung window."""
    if plane.dtype != np.uint8:
        plane = np.interp(plane, LUNG_WINDOW, (0, 255))
    return np.ascontiguousarray(plane, np.uint8)
