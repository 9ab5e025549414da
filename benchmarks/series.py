"""Long series, made by repeating ricord-000082 with new UIDs and positions."""

import itertools

import pydicom
from pydicom.uid import generate_uid

from benchmarks.common import DATA


def long_series(folder, count, paths=None):
    sources = [pydicom.dcmread(path) for path in paths or sorted((DATA / "ct-dicom/ricord-000082").iterdir())]
    series = generate_uid()
    folder.mkdir(parents=True)
    for number, dataset in zip(range(count), itertools.cycle(sources)):
        dataset.SOPInstanceUID = dataset.file_meta.MediaStorageSOPInstanceUID = generate_uid()
        dataset.SeriesInstanceUID, dataset.InstanceNumber = series, number + 1
        dataset.ImagePositionPatient[2] = -1.25 * number
        dataset.save_as(folder / f"{number:05}.dcm")
    return folder
