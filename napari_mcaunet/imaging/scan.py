"""A scan in memory, the same whichever file it came from."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.geometry import Geometry

LabelMap = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Source:
    """Where a scan lies on disk: enough to read it again."""

    paths: tuple[Path, ...]
    selector: str = ""
    """Which volume, where the files hold several."""


@dataclass(frozen=True)
class Details:
    """What the header says of the patient and the series. Unknown values are empty."""

    patient_id: str = ""
    patient_name: str = ""
    date: str = ""
    """As YYYY-MM-DD."""
    description: str = ""
    eye: str = ""
    """'left' or 'right'."""


@dataclass(frozen=True, eq=False)
class Scan:
    """Pixels on the axes (slice, row, column), with a last axis of RGB for a photograph.

    A CT runs from head to feet, front to back and the patient's right to left, so that all three planes show the
    radiological way without a flip. A single picture is one slice. Label maps have the shape `shape`.
    """

    pixels: NDArray[Any]
    """int16 Hounsfield units, or uint8 for an already windowed CT and for a photograph."""
    modality: Modality
    key: str
    """Identity: a hash of the instance UIDs, or of pixels and geometry. It survives moving the files."""
    name: str
    """Short, and safe as a file name."""
    geometry: Geometry
    details: Details = field(default_factory=Details)
    source: Source | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        slices, rows, columns = self.pixels.shape[:3]
        return slices, rows, columns

    @property
    def hounsfield(self) -> bool:
        return self.pixels.dtype != np.uint8


def content_key(pixels: NDArray[Any], geometry: Geometry) -> str:
    """The identity of a scan that has no UIDs."""
    digest = hashlib.sha256(f"{pixels.shape} {(geometry.affine.round(3) + 0.0).tolist()}".encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:32]
