"""Scans that have no file of their own: made from an array, and kept as a copy in a project."""

from collections.abc import Sequence
from enum import Enum
from pathlib import Path
from typing import Any

import numpy as np

from napari_mcaunet.imaging.atomic import atomic_path
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.content import as_hounsfield, interpret
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.geometry import DIRECTIONS, Geometry
from napari_mcaunet.imaging.limits import check_size
from napari_mcaunet.imaging.scan import Scan, Source, content_key

COPY_SUFFIX = ".npz"


class Units(Enum):
    FROM_PIXELS = "work them out from the pixels"
    HOUNSFIELD = "Hounsfield units"
    OFFSET = "Hounsfield units + 1024"


def scan_from_array(
    data: Any,
    axes: str | None = None,
    spacing: Sequence[float] | None = None,
    units: Units = Units.FROM_PIXELS,
    name: str = "image",
) -> Scan:
    """A scan from a picture (grey or RGB) or a grey volume. Lazy arrays are read only once their size is checked.

    `axes` gives the side of the patient that each axis runs towards, such as "IPL" for (head to feet, front to back,
    right to left). A volume needs it; a picture without it is taken as it is shown. `spacing` is in millimetres.
    """
    colour = len(data.shape) == 3 and data.shape[-1] in (3, 4) and (axes is None or len(axes) == 2)
    shape = tuple(data.shape[:2] if colour else data.shape)
    try:
        if len(shape) not in (2, 3):
            raise UserError(f"it has {len(shape)} axes, but a scan has two or three.")
        check_size(shape)
        geometry = _geometry(shape, axes, spacing)
        values = np.array(data).reshape(*geometry.shape[::-1], -1)
        values = geometry.to_shown(values.transpose(2, 1, 0, 3))
        if units is Units.FROM_PIXELS:
            pixels, modality = interpret(values)
        else:
            pixels, modality = as_hounsfield(values[..., 0], 1024 if units is Units.OFFSET else 0), Modality.CT
    except UserError as error:
        raise UserError(f"{name}: {error}") from error
    return Scan(pixels, modality, content_key(pixels, geometry), name, geometry)


def _geometry(shape: tuple[int, ...], axes: str | None, spacing: Sequence[float] | None) -> Geometry:
    if axes is None and len(shape) == 3:
        raise UserError("the direction of a volume's axes must be given.")
    letters = ("I" if len(shape) == 2 else "") + (axes or "PL").upper()
    directions = np.array([DIRECTIONS.get(letter, (0, 0, 0)) for letter in letters], float)
    if len(letters) != 3 or not np.linalg.det(directions):
        raise UserError("its axes must run along different lines of the body: one each of L/R, A/P and S/I.")
    affine = np.eye(4)
    affine[:3, :3] = (directions * np.array([1.0, 1.0, 1.0, *(spacing or ())][-3:])[:, None])[::-1].T
    k, j, i = (1, *shape)[-3:]
    geometry = Geometry((i, j, k), affine, oriented=axes is not None, measured=spacing is not None)
    geometry.require_axial()
    return geometry


def write_copy(path: Path, scan: Scan) -> None:
    geometry = scan.geometry
    with atomic_path(path) as draft:
        np.savez(
            draft,
            pixels=scan.pixels,
            identity=[scan.modality.value, scan.key, scan.name],
            shape=geometry.shape,
            affine=geometry.affine,
            known=[geometry.oriented, geometry.measured],
        )


def read_copy(path: Path) -> Scan:
    with np.load(path, allow_pickle=False) as file:
        modality, key, name = file["identity"].tolist()
        geometry = Geometry(tuple(file["shape"].tolist()), file["affine"], *file["known"].tolist())
        return Scan(file["pixels"], Modality(modality), key, name, geometry, source=Source((path,)))
