"""What one DICOM file's header says about each of its frames."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
from pydicom import Dataset
from pydicom.uid import UID

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.limits import check_size
from napari_mcaunet.imaging.scan import Details

_MODALITIES = {"CT": Modality.CT, "OP": Modality.FUNDUS, "XC": Modality.FUNDUS, "OT": Modality.FUNDUS}
_PHASE_TAGS = ("AcquisitionNumber", "TemporalPositionIdentifier", "ConvolutionKernel", "ImageType")


class NotAScanError(UserError):
    """A sound DICOM object that is no image to segment, such as a localiser or a report."""


@dataclass(frozen=True)
class Frame:
    path: Path
    index: int
    uid: str
    series: str
    modality: Modality
    size: tuple[int, int]
    details: Details
    order: tuple[int, int]
    position: tuple[float, ...] = ()
    orientation: tuple[float, ...] = ()
    spacing: tuple[float, ...] = ()
    thickness: float = 1.0
    rescale: tuple[float, float] | None = None
    phases: tuple[str, ...] = ()
    """Values of the tags that tell apart two passes under one series UID."""

    @property
    def normal(self) -> np.ndarray[Any, np.dtype[np.float64]]:
        return np.cross(self.orientation[:3], self.orientation[3:])


def read_dataset(path: Path, *, pixels: bool = False) -> Dataset:
    return pydicom.dcmread(path, stop_before_pixels=not pixels, force=True)


def read_frames(path: Path) -> tuple[Frame, ...]:
    status = path.stat()
    return _read_frames(path, status.st_mtime_ns, status.st_size)


@functools.lru_cache(maxsize=8192)  # a series is listed first and read later
def _read_frames(path: Path, _modified: int, _size: int) -> tuple[Frame, ...]:
    dataset = read_dataset(path)
    modality = _modality(dataset)
    if modality is None:
        return ()
    count = int(dataset.get("NumberOfFrames") or 1)
    check_size((dataset.Rows, dataset.Columns, count))
    details = read_details(dataset)
    return tuple(_frame(path, dataset, index, modality, details) for index in range(count))


def _modality(dataset: Dataset) -> Modality | None:
    kind = UID(dataset.get("SOPClassUID") or dataset.file_meta.get("MediaStorageSOPClassUID", ""))
    if kind == pydicom.uid.MediaStorageDirectoryStorage:
        return None
    if kind.is_valid and "Image Storage" not in kind.name and (kind.keyword or "Rows" not in dataset):
        raise NotAScanError(f"it is no scan but DICOM {kind.name.removesuffix(' Storage')}.")
    if not all(dataset.get(tag) for tag in ("Rows", "Columns", "SOPInstanceUID")):
        raise UserError("its DICOM header is incomplete.")
    if "LOCALIZER" in str(dataset.get("ImageType", "")):
        raise NotAScanError("it is a localiser.")
    name = dataset.get("Modality", "")
    if name not in _MODALITIES:
        raise UserError(f"its modality is {name or 'not given'}; only chest CT and fundus photographs are read.")
    if "Secondary Capture" in kind.name and "ImagePositionPatient" not in dataset:
        colour = dataset.get("SamplesPerPixel") == 3
        if name == "CT" or not colour:
            raise NotAScanError("it is a screen capture, such as a dose report.")
    return _MODALITIES[name]


def read_details(dataset: Dataset) -> Details:
    date = str(dataset.get("StudyDate") or dataset.get("SeriesDate") or "")
    side = dataset.get("ImageLaterality") or dataset.get("Laterality")
    return Details(
        patient_id=str(dataset.get("PatientID") or ""),
        patient_name=" ".join(str(dataset.get("PatientName") or "").replace("^", " ").split()),
        date=f"{date[:4]}-{date[4:6]}-{date[6:]}" if len(date) == 8 else "",
        description=str(dataset.get("SeriesDescription") or ""),
        eye={"L": "left", "R": "right"}.get(str(side), ""),
    )


def frame_value(dataset: Dataset, index: int, group: str, tag: str) -> Any:
    """A tag of one frame: from its own functional group, the shared one, or the top level."""
    for sequence, item in (("PerFrameFunctionalGroupsSequence", index), ("SharedFunctionalGroupsSequence", 0)):
        groups = dataset.get(sequence)
        if groups and (found := groups[item].get(group)) and tag in found[0]:
            return found[0].get(tag)
    return dataset.get(tag)


def _frame(path: Path, dataset: Dataset, index: int, modality: Modality, details: Details) -> Frame:
    value = functools.partial(frame_value, dataset, index)
    frame = Frame(
        path,
        index,
        uid=str(dataset.SOPInstanceUID),
        series=str(dataset.get("SeriesInstanceUID", "")),
        modality=modality,
        size=(int(dataset.Rows), int(dataset.Columns)),
        details=details,
        order=(int(dataset.get("InstanceNumber") or 0), index),
    )
    if modality is Modality.FUNDUS:
        return frame
    position = value("PlanePositionSequence", "ImagePositionPatient")
    orientation = value("PlaneOrientationSequence", "ImageOrientationPatient")
    spacing = value("PixelMeasuresSequence", "PixelSpacing")
    if not (position and orientation and spacing):
        raise UserError("its DICOM header lacks the slice's position, orientation or pixel spacing.")
    slope, intercept = (value("PixelValueTransformationSequence", tag) for tag in ("RescaleSlope", "RescaleIntercept"))
    content = (value("FrameContentSequence", tag) for tag in ("TemporalPositionIndex", "FrameAcquisitionNumber"))
    return replace(
        frame,
        position=tuple(map(float, position)),
        orientation=tuple(map(float, orientation)),
        spacing=tuple(map(float, spacing)),
        thickness=abs(float(value("PixelMeasuresSequence", "SliceThickness") or 1)) or 1.0,
        rescale=None if intercept in (None, "") else (float(slope or 1), float(intercept)),
        phases=tuple(map(str, (*(dataset.get(tag) for tag in _PHASE_TAGS), *content))),
    )
