"""Sort DICOM frames into volumes, and read a volume's pixels."""

import hashlib
import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import Dataset

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.content import as_ct, interpret
from napari_mcaunet.imaging.dicom.codec import decode
from napari_mcaunet.imaging.dicom.frames import Frame, read_dataset, read_frames
from napari_mcaunet.imaging.errors import UserError, reading
from napari_mcaunet.imaging.geometry import Geometry
from napari_mcaunet.imaging.limits import check_size
from napari_mcaunet.imaging.scan import Scan, Source

_SAME_PLACE_MM = 0.01
_OUTSIDE = -2048
"""Hounsfield units given to padding: below air and below every window."""


@dataclass(frozen=True)
class Stack:
    """The frames of one volume, in order along the slice normal; or one photograph."""

    frames: tuple[Frame, ...]

    @cached_property
    def key(self) -> str:
        names = sorted(f"{frame.uid}#{frame.index}" for frame in self.frames)
        return hashlib.sha256(" ".join(names).encode()).hexdigest()[:32]

    @property
    def source(self) -> Source:
        return Source(tuple(dict.fromkeys(frame.path for frame in self.frames)), self.key)

    @property
    def place(self) -> Path:
        """The one file, or the folder of several."""
        first, *others = self.source.paths
        return first.parent if others else first

    @property
    def name(self) -> str:
        """That of the file or folder, unless it gives the patient's name away."""
        name = self.place.name.removesuffix(".dcm")
        details = self.frames[0].details
        real = details.patient_name != details.patient_id  # de-identified scans repeat the ID as the name
        words = re.findall(r"[^\W\d_]{2,}", details.patient_name.casefold()) if real else []
        return "series" if any(word in name.casefold() for word in words) else name

    @property
    def geometry(self) -> Geometry:
        first = self.frames[0]
        if first.modality is Modality.FUNDUS:
            return Geometry.of_picture(*first.size)
        origins = np.array([frame.position for frame in self.frames])
        affine = np.eye(4)
        affine[:3, 0] = np.multiply(first.orientation[:3], first.spacing[1])
        affine[:3, 1] = np.multiply(first.orientation[3:], first.spacing[0])
        steps = len(origins) - 1
        affine[:3, 2] = (origins[-1] - origins[0]) / steps if steps else first.normal * first.thickness
        affine[:3, 3] = origins[0]
        return Geometry((first.size[1], first.size[0], len(origins)), affine, origins=origins)


def assemble(frames: Iterable[Frame]) -> list[Stack]:
    unique = {(frame.uid, frame.index, frame.position): frame for frame in frames}  # a copied file counts once
    stacks: list[Stack] = []
    for series in _group(
        unique.values(), lambda frame: (frame.series, frame.modality, frame.size, frame.details.patient_id)
    ):
        if series[0].modality is Modality.FUNDUS:
            stacks += [Stack((frame,)) for frame in series]
            continue
        for parallel in _parallel(series):
            normal = parallel[0].normal
            height = {frame: float(normal @ frame.position) for frame in parallel}
            stacks += [Stack(tuple(phase)) for phase in _phases(sorted(parallel, key=height.__getitem__), height)]
    return stacks


def _group(frames: Iterable[Frame], key: Callable[[Frame], Hashable]) -> list[list[Frame]]:
    groups = defaultdict(list)
    for frame in frames:
        groups[key(frame)].append(frame)
    return list(groups.values())


def _parallel(frames: list[Frame]) -> list[list[Frame]]:
    """Frames whose orientation and spacing agree but for the last digits."""
    groups: dict[tuple[float, ...], list[Frame]] = {}
    for frame in frames:
        plane = (*frame.orientation, *frame.spacing)
        alike = (known for known in groups if all(abs(a - b) < 1e-3 for a, b in zip(known, plane, strict=True)))
        groups.setdefault(next(alike, plane), []).append(frame)
    return list(groups.values())


def _phases(frames: list[Frame], height: dict[Frame, float]) -> list[list[Frame]]:
    """Split passes over the same anatomy. Acquisitions that follow each other along the patient stay one volume."""
    for tag in range(len(frames[0].phases)):
        groups = _group(frames, lambda frame, tag=tag: frame.phases[tag])  # type: ignore[misc]
        spans = [(height[group[0]], height[group[-1]]) for group in groups]
        if any(
            min(a[1], b[1]) - max(a[0], b[0]) > 0.5 * min(a[1] - a[0], b[1] - b[0]) > 0
            for a, b in itertools.pairwise(spans)
        ):
            return [phase for group in groups for phase in _phases(group, height)]
    places = np.cumsum(np.diff([height[frame] for frame in frames], prepend=-np.inf) > _SAME_PLACE_MM)
    repeats = _group(frames, dict(zip(frames, places, strict=True)).__getitem__)
    passes = itertools.zip_longest(*(sorted(repeat, key=lambda frame: frame.order) for repeat in repeats))
    return [[frame for frame in each if frame] for each in passes]


def open_stack(source: Source) -> Stack:
    frames: list[Frame] = []
    for path in source.paths:
        with reading(path):
            frames += read_frames(path)
    for stack in assemble(frames):
        if stack.key == source.selector:
            return stack
    raise UserError(f"{source.paths[0]} no longer belongs to the same series.")


def read_stack(stack: Stack) -> Scan:
    first = stack.frames[0]
    with reading(stack.place):
        geometry = stack.geometry
        check_size(geometry.shape)
        if first.modality is Modality.FUNDUS:
            pixels, modality = interpret(
                np.atleast_3d(decode(read_dataset(first.path, pixels=True), first.index))[None]
            )
            if modality is not Modality.FUNDUS:
                raise UserError("it is not a colour fundus photograph.")
        else:
            geometry.require_axial()
            pixels = as_ct(_read_values(stack, geometry), rescaled=all(frame.rescale for frame in stack.frames))
    return Scan(pixels, first.modality, stack.key, stack.name, geometry, first.details, stack.source)


def _read_values(stack: Stack, geometry: Geometry) -> NDArray[Any]:
    values = np.empty(geometry.shown_shape, np.int16 if stack.frames[0].rescale else np.int32)
    planes, index_of = geometry.to_source(values).T, {frame: k for k, frame in enumerate(stack.frames)}

    def read_file(frames: list[Frame]) -> None:
        with reading(frames[0].path):
            dataset = read_dataset(frames[0].path, pixels=True)
            for frame in frames:
                planes[index_of[frame]] = frame_values(dataset, frame)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(read_file, _group(stack.frames, lambda frame: frame.path)))
    return values


def frame_values(dataset: Dataset, frame: Frame) -> NDArray[Any]:
    """Hounsfield units, where the file has a rescale. MONOCHROME1 concerns the display only, and changes none."""
    stored = decode(dataset, frame.index)
    if stored.ndim == 3:
        stored = stored[..., 1]
    if frame.rescale is None:
        inverted = dataset.PhotometricInterpretation == "MONOCHROME1" and dataset.BitsStored == 8
        return 255 - stored if inverted else stored
    slope, intercept = frame.rescale
    values: NDArray[Any] = np.clip(np.rint(stored * np.float32(slope) + np.float32(intercept)), -32768, 32767)
    if (padding := dataset.get("PixelPaddingValue")) is not None:
        ends = np.array([padding, dataset.get("PixelPaddingRangeLimit", padding)]).astype(stored.dtype)
        if (ends * slope + intercept).max() > -1000:  # darker padding already reads as air
            from scipy import ndimage

            padded = (stored >= ends.min()) & (stored <= ends.max())
            rim = np.pad(np.zeros_like(padded[2:, 2:]), 1, constant_values=True)
            values[ndimage.binary_propagation(padded & rim, mask=padded)] = _OUTSIDE  # tissue may share the value
    return values


def middle_frame(stack: Stack) -> NDArray[Any]:
    frame = stack.frames[len(stack.frames) // 2]
    with reading(frame.path):
        dataset = read_dataset(frame.path, pixels=True)
        return frame_values(dataset, frame) if frame.modality is Modality.CT else decode(dataset, frame.index)
