"""Small scans for the tests, made by rewriting the bundled samples and the public data."""

import copy

import numpy as np
import pydicom
from PIL import Image
from pydicom.uid import generate_uid

from mcaunet_resources import CT_SAMPLE, FUNDUS_SAMPLE
from napari_mcaunet.imaging.classes import STANDARD_CLASSES, Modality
from napari_mcaunet.imaging.geometry import Geometry
from napari_mcaunet.imaging.prediction import Placement, Prediction
from napari_mcaunet.imaging.scan import Details, Scan, content_key
from napari_mcaunet.review.case import Case

CT, FUNDUS = STANDARD_CLASSES[Modality.CT], STANDARD_CLASSES[Modality.FUNDUS]


def slices(count=6, step=4, patient="P1", source=CT_SAMPLE):
    """An axial series from feet to head, 2.5 mm apart. Each slice is shifted, so that no two are alike."""
    first, series, study, datasets = pydicom.dcmread(source), generate_uid(), generate_uid(), []
    pixels = first.pixel_array[::step, ::step].clip(0)
    for number in range(count):
        dataset = copy.deepcopy(first)
        set_pixels(dataset, np.roll(pixels, number, axis=1))
        dataset.SeriesInstanceUID, dataset.StudyInstanceUID, dataset.InstanceNumber = series, study, number + 1
        dataset.PatientID, dataset.PatientName = patient, "Anonymous^Phantom"
        dataset.PixelSpacing = [round(0.7 * step, 3), round(0.75 * step, 3)]
        dataset.ImagePositionPatient = [-170, -160, -100 + 2.5 * number]
        del dataset.PixelPaddingValue
        datasets.append(dataset)
    return datasets


def set_pixels(dataset, pixels):
    dataset.Rows, dataset.Columns = pixels.shape[-2:]
    dataset.PixelData = np.ascontiguousarray(pixels).tobytes()
    dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = generate_uid()


def save(datasets, folder, name="{:03}.dcm"):
    folder.mkdir(parents=True, exist_ok=True)
    for number, dataset in enumerate(datasets):
        dataset.save_as(folder / name.format(number), enforce_file_format=True)
    return folder


def photograph(width=640):
    with Image.open(FUNDUS_SAMPLE) as image:
        return np.asarray(image.resize((width, width * image.height // image.width), reducing_gap=2))


def ophthalmic(pixels):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality = pydicom.uid.OphthalmicPhotography8BitImageStorage, "OP"
    dataset.StudyInstanceUID, dataset.SeriesInstanceUID, dataset.ImageLaterality = generate_uid(), generate_uid(), "L"
    dataset.set_pixel_data(pixels, "RGB", 8)
    dataset.NumberOfFrames, dataset.preamble = 1, bytes(128)
    dataset.file_meta.MediaStorageSOPClassUID = dataset.SOPClassUID
    return dataset


def some_labels(scan):
    """Lopsided, so that any flip or shift shows."""
    labels = np.zeros(scan.shape, np.uint8)
    labels[:2, 10:30, 5:15], labels[-1, 40:44, 20:33] = 1, 2
    return labels


def in_patient(scan, values):
    """The positions in the patient, and the values, of the voxels that are not 0."""
    geometry = scan.geometry
    source = geometry.to_source(values)
    index = np.argwhere(source)
    points = index @ geometry.affine[:3, :3].T + geometry.affine[:3, 3]
    if geometry.origins is not None:
        points = index[:, :2] @ geometry.affine[:3, :2].T + geometry.origins[index[:, 2]]
    return sorted(
        (*(point.round(2) + 0).tolist(), int(value)) for point, value in zip(points, source[source != 0], strict=True)
    )


def phantom(shape=(4, 48, 48), seed=0, patient=""):
    pixels = np.random.default_rng(seed).integers(-1000, 100, shape, np.int16)
    geometry = Geometry(shape[::-1], np.diag([1.0, 1.0, -2.0, 1.0]))
    return Scan(pixels, Modality.CT, content_key(pixels, geometry), f"phantom-{seed}", geometry, Details(patient))


def made_up_prediction(scan, seed=0):
    """Smooth random blobs on a grid half as fine as the scan's."""
    from scipy import ndimage

    count, rows, columns = scan.shape
    noise = np.random.default_rng(seed).normal(size=(count, 4, 3, rows // 2, columns // 2))
    logits = (40 * ndimage.gaussian_filter(noise, (0.5, 2, 0, 2, 2)) - 1.5).astype(np.float16)
    inputs = (scan.pixels[:, None, ::2, ::2] / 1000).astype(np.float16)
    placement = Placement((rows, columns), (0, 0, rows, columns), (rows // 2, columns // 2))
    return Prediction(logits, inputs, placement, CT, "made-up", np.ones(count, bool))


def proposed_case(seed=0):
    case = Case(phantom(seed=seed), CT)
    case.prediction = made_up_prediction(case.scan, seed)
    for index in range(len(case)):
        case.propose(index, case.prediction.findings(index), case.prediction.anatomy(index))
    return case


def state(case):
    return [array.tobytes() for array in (*case.labels, *case.origins)], list(case.approvals)
