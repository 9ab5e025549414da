"""DICOM Segmentation objects, written and read."""

import copy
import hashlib
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import highdicom as hd
import numpy as np
from pydicom import Dataset, uid

from napari_mcaunet.imaging import codes
from napari_mcaunet.imaging.classes import ClassSet, LabelClass, Modality
from napari_mcaunet.imaging.dicom.codec import decode
from napari_mcaunet.imaging.dicom.frames import frame_value, read_dataset
from napari_mcaunet.imaging.dicom.series import Stack, open_stack
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.limits import check_size
from napari_mcaunet.imaging.scan import LabelMap, Mask, Scan

PRODUCT = "napari-mcaunet"
_MUST_BE_PRESENT = (
    "PatientID", "PatientName", "PatientBirthDate", "PatientSex",
    "StudyID", "StudyDate", "StudyTime", "AccessionNumber", "ReferringPhysicianName",
)  # fmt: skip
_MACHINE_LEARNING = ("123110", "DCM", "Artificial Intelligence")


def concept(code: codes.Code) -> hd.sr.CodedConcept:
    return hd.sr.CodedConcept(*code)


def derived_uid(*parts: object) -> str:
    """The same content gets the same UID, so that sending it twice makes no duplicate."""
    return str(uid.generate_uid(entropy_srcs=[PRODUCT, *map(repr, parts)]))


def finding_code(each: LabelClass, classes: ClassSet, modality: Modality) -> codes.Code:
    return codes.CODES.get(codes.standard_name(each, classes, modality), codes.LESION)


def source_stack(scan: Scan) -> Stack:
    if scan.source is None or not scan.source.selector:
        raise UserError(f"{scan.name} is not DICOM, so a DICOM SEG has no source to refer to.")
    return open_stack(scan.source)


def source_datasets(stack: Stack) -> list[Dataset]:
    """The source headers in the stack's order, with the gaps filled that highdicom would trip over."""
    datasets = [read_dataset(path) for path in stack.source.paths]
    for dataset in datasets:
        for tag in _MUST_BE_PRESENT:
            dataset.setdefault(tag, None)
        dataset.file_meta.setdefault("TransferSyntaxUID", uid.ImplicitVRLittleEndian)
        if "ImageOrientationPatient" in dataset:
            dataset.ImageOrientationPatient = datasets[0].ImageOrientationPatient
            dataset.PixelSpacing = datasets[0].PixelSpacing
            dataset.SliceThickness = datasets[0].get("SliceThickness") or 1
            dataset.setdefault("FrameOfReferenceUID", derived_uid(stack.frames[0].series))
    return datasets


@contextmanager
def tolerant() -> Iterator[None]:
    """highdicom warns of a one-word patient name, and prints it."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The string .* is unlikely to represent the intended person name")
        yield


@tolerant()
def build_seg(
    scan: Scan, labels: LabelMap, classes: ClassSet, *, anatomy: bool, corrected: Collection[int], model: str
) -> Dataset:
    """A BINARY SEG with a segment for each class, even an empty one. `corrected` holds the numbers a reader edited."""
    stack = source_stack(scan)
    sources = source_datasets(stack)
    planes = np.ascontiguousarray(scan.geometry.to_source(labels).T)
    if len(sources) == 1 and (count := int(sources[0].get("NumberOfFrames") or 1)) > 1:
        planes, ordered = np.zeros((count, *planes.shape[1:]), np.uint8), planes
        planes[[frame.index for frame in stack.frames]] = ordered
    elif len(sources) != len(planes):
        raise UserError(f"{stack.place} spans several multi-frame files, which a DICOM SEG here cannot refer to.")
    source_class = sources[0].SOPClassUID
    if scan.modality is Modality.FUNDUS:
        if len(planes) > 1:
            raise UserError(f"{stack.place} holds several photographs, which a DICOM SEG here cannot refer to.")
        sources = [_as_plain_photograph(sources[0])]
    outputs = (classes.anatomy,) if anatomy else classes.findings
    identity = (scan.key, hashlib.sha256(planes.data).hexdigest(), outputs, sorted(corrected), model)
    seg = hd.seg.Segmentation(
        sources,
        planes,
        hd.seg.SegmentationTypeValues.BINARY,
        [_describe(each, classes, scan.modality, each.number in corrected, model) for each in outputs],
        series_instance_uid=derived_uid("series", *identity),
        series_number=901 if anatomy else 900,
        sop_instance_uid=derived_uid("instance", *identity),
        instance_number=1,
        manufacturer=PRODUCT,
        manufacturer_model_name="MCA-UNet",
        software_versions=version(PRODUCT),
        device_serial_number="0",
        series_description="MCA-UNet anatomy" if anatomy else "MCA-UNet findings",
        content_label="ANATOMY" if anatomy else "FINDINGS",
        omit_empty_frames=bool(planes.any()),
        specific_character_set="ISO_IR 192",
    )
    if scan.modality is Modality.FUNDUS:
        seg.setdefault("PatientOrientation", None)
    for element in seg.iterall():
        if element.keyword == "ReferencedSOPClassUID":
            element.value = source_class
    return seg


def _as_plain_photograph(source: Dataset) -> Dataset:
    """highdicom fails on an ophthalmic source, which is multi-frame but has no functional groups."""
    plain = copy.deepcopy(source)
    plain.SOPClassUID = uid.VLPhotographicImageStorage
    for tag in ("NumberOfFrames", "FrameOfReferenceUID"):
        plain.pop(tag, None)
    plain.setdefault("PatientOrientation", None)
    return plain


def _describe(
    each: LabelClass, classes: ClassSet, modality: Modality, corrected: bool, model: str
) -> hd.seg.SegmentDescription:
    kinds = hd.seg.SegmentAlgorithmTypeValues
    algorithm = hd.AlgorithmIdentificationSequence("MCA-UNet", concept(_MACHINE_LEARNING), model) if model else None
    return hd.seg.SegmentDescription(
        each.number,
        each.name,
        concept(codes.ANATOMICAL_STRUCTURE if each == classes.anatomy else codes.ABNORMAL_STRUCTURE),
        concept(finding_code(each, classes, modality)),
        kinds.MANUAL if not model else kinds.SEMIAUTOMATIC if corrected else kinds.AUTOMATIC,
        algorithm,
        anatomic_regions=[concept(codes.REGIONS[modality])],
        display_color=hd.color.CIELabColor.from_rgb(*each.rgb),
    )


def read_seg(path: Path, scan: Scan) -> list[tuple[Mask, str, str]]:
    """The mask, label and code value of each segment that is not empty."""
    seg = read_dataset(path, pixels=True)
    if "SegmentSequence" not in seg:
        raise UserError("it is DICOM, but no segmentation.")
    check_size((seg.Rows, seg.Columns))
    _check_same_scan(seg, scan)
    geometry, masks = scan.geometry, dict[int, Mask]()
    for index in range(int(seg.get("NumberOfFrames") or 1)):
        plane = decode(seg, index).T[..., None]
        if seg.SegmentationType == "LABELMAP":
            parts = {int(number): plane == number for number in np.unique(plane) if number}
        else:
            number = frame_value(seg, index, "SegmentIdentificationSequence", "ReferencedSegmentNumber")
            parts = {number: plane > seg.get("MaximumFractionalValue", 1) / 2} if plane.any() else {}
        for number, part in parts.items():
            target = geometry.to_source(masks.setdefault(number, np.zeros(scan.shape, bool)))
            geometry.paste(target, part, _frame_affine(seg, index) if geometry.oriented else geometry.affine)
    return [
        (masks[each.SegmentNumber], str(each.SegmentLabel), str(each.SegmentedPropertyTypeCodeSequence[0].CodeValue))
        for each in seg.SegmentSequence
        if each.SegmentNumber in masks
    ]


def _check_same_scan(seg: Dataset, scan: Scan) -> None:
    if scan.source and scan.source.selector:
        source = read_dataset(scan.source.paths[0])
        referred = {each.SeriesInstanceUID for each in seg.get("ReferencedSeriesSequence", ())}
        same_space = "FrameOfReferenceUID" in seg and seg.FrameOfReferenceUID == source.get("FrameOfReferenceUID")
        instances = {element.value for element in seg.iterall() if element.keyword == "ReferencedSOPInstanceUID"}
        same_series = source.SeriesInstanceUID in referred and (
            scan.geometry.oriented or source.SOPInstanceUID in instances
        )
        if not (same_series or same_space):
            raise UserError("it segments another scan.")
    if not scan.geometry.oriented and (seg.Rows, seg.Columns) != scan.shape[1:]:
        raise UserError("its labels lie on another grid than the scan.")


def _frame_affine(seg: Dataset, index: int) -> Any:
    orientation: Sequence[float] = frame_value(seg, index, "PlaneOrientationSequence", "ImageOrientationPatient")
    between_rows, between_columns = frame_value(seg, index, "PixelMeasuresSequence", "PixelSpacing")
    affine = np.eye(4)
    affine[:3, 0], affine[:3, 1] = (
        np.multiply(orientation[:3], between_columns),
        np.multiply(orientation[3:], between_rows),
    )
    affine[:3, 2] = np.cross(orientation[:3], orientation[3:])
    affine[:3, 3] = frame_value(seg, index, "PlanePositionSequence", "ImagePositionPatient")
    return affine
