"""Read a file of labels onto a scan's grid, as segments that are not yet matched to classes."""

import codecs
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging import pictures, volumes
from napari_mcaunet.imaging.discovery import is_dicom, is_image_file
from napari_mcaunet.imaging.errors import UserError, reading
from napari_mcaunet.imaging.geometry import Geometry
from napari_mcaunet.imaging.scan import Mask, Scan


@dataclass(frozen=True, eq=False)
class Segment:
    values: NDArray[Any]
    """A label map on the scan's axes, which several segments may share."""
    value: int
    name: str = ""
    code: str = ""
    colour: bool = False
    """Whether `value` is an RGB colour, not a number."""

    @property
    def mask(self) -> Mask:
        mask: Mask = self.values == self.value
        return mask

    @property
    def title(self) -> str:
        return self.name or (f"#{self.value:06X}" if self.colour else str(self.value))


def read_segments(path: Path, scan: Scan) -> list[Segment]:
    with reading(path):
        if path.name.lower().endswith(volumes.SUFFIXES):
            return _from_volume(volumes.read_volume(path), scan.geometry)
        if path.suffix.lower() in (".jpg", ".jpeg"):
            raise UserError("JPEG blurs label numbers; save the labels as PNG.")
        if is_image_file(path):
            return _from_picture(pictures.read_picture(path, indices=True), scan.geometry)
        if is_dicom(path):
            from napari_mcaunet.imaging.dicom.seg import read_seg

            return [Segment(mask, 1, name, code) for mask, name, code in read_seg(path, scan)]
        raise UserError("labels are read from NIfTI, NRRD, PNG, TIFF, BMP and DICOM SEG.")


def _numbers(values: NDArray[Any]) -> tuple[NDArray[Any], list[int]]:
    """The map as whole numbers, and those in it other than 0."""
    present = np.unique(values[values != 0])
    if values.dtype.kind == "f":
        if not np.allclose(present, np.rint(present), atol=1e-3, rtol=0):
            raise UserError("it holds fractions, so it is a probability map or was interpolated, not a label map.")
        return _numbers(np.rint(values).astype(np.int32))
    return values, [int(number) for number in present]


def _on_grid(values: NDArray[Any], geometry: Geometry) -> NDArray[Any]:
    if values.shape != geometry.shape:
        sizes = ("×".join(str(side) for side in shape if side > 1) for shape in (values.shape, geometry.shape))
        raise UserError("its labels lie on another grid ({}) than the scan ({}).".format(*sizes))
    return geometry.to_shown(values)


def _from_volume(volume: volumes.Volume, geometry: Geometry) -> list[Segment]:
    described = {
        (int(volume.fields.get(f"{prefix}_Layer", 0)), int(volume.fields.get(f"{prefix}_LabelValue", 1))): prefix
        for prefix in (key.removesuffix("_Name") for key in volume.fields if re.fullmatch(r"Segment\d+_Name", key))
    }
    segments = []
    for layer in range(volume.values.shape[3]):
        values, numbers = _numbers(volume.values[..., layer])
        if volume.affine is not None and geometry.oriented:
            values, source = np.zeros(geometry.shown_shape, values.dtype), values
            geometry.paste(geometry.to_source(values), source, volume.affine)
        else:
            values = _on_grid(values, geometry)
        for number in numbers:
            prefix = described.get((layer, number))
            name = codecs.decode(volume.fields.get(f"{prefix}_Name", ""), "unicode_escape")
            terms = re.search(r"TerminologyEntry:[^~]*~[^~]*~[^^]*\^([^^]*)", volume.fields.get(f"{prefix}_Tags", ""))
            segments.append(Segment(values, number, name, terms[1] if terms else ""))
    return segments


def _from_picture(pages: NDArray[Any], geometry: Geometry) -> list[Segment]:
    if pages.shape[-1] == 4:
        pages = pages[..., :3] * (pages[..., 3:] > 0)
    colour = pages.shape[-1] == 3 and bool((pages[..., 1:] != pages[..., :1]).any())
    plain = pages[..., 0]
    if colour:
        plain = plain.astype(np.int32) << 16 | pages[..., 1].astype(np.int32) << 8 | pages[..., 2]
    values, numbers = _numbers(_on_grid(plain.T, geometry))
    return [Segment(values, number, colour=colour) for number in numbers]
