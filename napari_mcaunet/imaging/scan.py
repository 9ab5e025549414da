"""A scan in memory, the same whichever file it came from."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.classes import Modality

LabelMap = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Source:
    """Where a scan lies on disk: enough to read it again."""

    paths: tuple[Path, ...]
    selector: str = ""
    """Which volume, where the files hold several."""

    def to_dict(self) -> dict[str, Any]:
        return {"paths": [str(path) for path in self.paths], "selector": self.selector}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(tuple(Path(path) for path in data["paths"]), data["selector"])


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
class Geometry:
    """How the scan's axes lie in the patient. Lengths are millimetres, and None where the file gives none."""

    pixel_spacing: tuple[float, float] | None = None
    """Between rows and between columns."""
    positions: NDArray[np.float64] | None = None
    """Of each slice along the slice normal, rising with the slice index."""
    oriented: bool = False
    """Whether the file says where the patient's left and front are."""

    @property
    def spacing(self) -> tuple[float, float, float]:
        """Typical step along each axis, with 1 for what is unknown. For display, not for measuring."""
        step = 1.0 if self.positions is None or len(self.positions) < 2 else float(np.median(np.diff(self.positions)))
        return (step, *(self.pixel_spacing or (1.0, 1.0)))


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
    geometry: Geometry = field(default_factory=Geometry)
    details: Details = field(default_factory=Details)
    source: Source | None = None

    @property
    def shape(self) -> tuple[int, int, int]:
        slices, rows, columns = self.pixels.shape[:3]
        return slices, rows, columns

    @property
    def hounsfield(self) -> bool:
        return self.pixels.dtype != np.uint8
