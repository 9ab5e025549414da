"""A training set copied into a job: pixels and masks, under numbers instead of names."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from mcaunet_training.datasets.entry import Entry, Notify, Truth
from napari_mcaunet.imaging.classes import ClassSet, Modality
from napari_mcaunet.imaging.errors import reading
from napari_mcaunet.imaging.geometry import Geometry
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.review.store.planes import pack, unpack


def freeze(entries: Sequence[Entry], classes: ClassSet, folder: Path) -> None:
    """One file a slice, named PATIENT-CASE-SLICE.npz."""
    folder.mkdir()
    patients = list(dict.fromkeys(entry.patient for entry in entries))
    for number, entry in enumerate(entries):
        scan = entry.scan()
        for truth in entry.truths(scan, classes, lambda message: None):
            pixels = scan.pixels[truth.index]
            edited = np.zeros(scan.shape[1:], bool) if truth.edited is None else truth.edited
            arrays = {"pixels": pixels, "present": truth.present, "known": truth.known, "edited": edited}
            fields: dict[str, Any] = {name: np.frombuffer(pack(array), np.uint8) for name, array in arrays.items()}
            fields |= {f"{name}_shape": array.shape for name, array in arrays.items()}
            fields |= {"aspect": scan.geometry.aspect, "identity": [scan.modality.value, scan.key, pixels.dtype.str]}
            np.savez(folder / f"{patients.index(entry.patient)}-{number}-{truth.index}.npz", **fields)


def thaw(folder: Path) -> list[Entry]:
    """A patient with many slices weighs more than one with a single slice, but not in proportion."""
    paths = sorted(folder.glob("*.npz"))
    patients = [path.name.partition("-")[0] for path in paths]
    return [
        Entry(
            path.stem, patient, partial(_scan, path), partial(_truths, path), {}, *[patients.count(patient) ** -0.5] * 2
        )
        for path, patient in zip(paths, patients, strict=True)
    ]


def _array(path: Path, name: str, dtype: str) -> np.ndarray:
    with reading(path), np.load(path, allow_pickle=False) as file:
        return unpack(file[name].tobytes()).view(dtype).reshape(file[f"{name}_shape"])


def _scan(path: Path) -> Scan:
    with reading(path), np.load(path, allow_pickle=False) as file:
        modality, key, dtype = file["identity"].tolist()
        affine = np.diag([1.0, float(file["aspect"]), -1.0, 1.0])
    pixels = _array(path, "pixels", dtype)
    return Scan(
        pixels[None], Modality(modality), key, path.stem, replace(Geometry.of_picture(*pixels.shape[:2]), affine=affine)
    )


def _truths(path: Path, scan: Scan, classes: ClassSet, notify: Notify) -> Iterator[Truth]:
    yield Truth(0, *(_array(path, name, "bool") for name in ("present", "known", "edited")))
