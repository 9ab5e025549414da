"""NIfTI and NRRD files as arrays on their own (i, j, k) grid."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.classes import LabelClass
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.geometry import RAS_TO_LPS, Geometry, Matrix
from napari_mcaunet.imaging.limits import check_size
from napari_mcaunet.imaging.scan import LabelMap

NIFTI_SUFFIXES = (".nii", ".nii.gz")
SUFFIXES = (*NIFTI_SUFFIXES, ".nrrd", ".nhdr")
_MILLIMETRES = {"meter": 1000.0, "m": 1000.0, "cm": 10.0, "micron": 0.001, "um": 0.001}
_MAX_LAYERS = 32
_NRRD_SPACES = {
    "left-posterior-superior": (1, 1, 1), "lps": (1, 1, 1),
    "right-anterior-superior": (-1, -1, 1), "ras": (-1, -1, 1),
    "left-anterior-superior": (1, -1, 1), "las": (1, -1, 1),
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class Volume:
    values: NDArray[Any]
    """As (i, j, k, layer)."""
    affine: Matrix | None
    """To LPS millimetres, where the file gives an orientation."""
    header: Any = None
    fields: dict[str, Any] = field(default_factory=dict)


def read_volume(path: Path) -> Volume:
    return _read_nifti(path) if path.name.lower().endswith(NIFTI_SUFFIXES) else _read_nrrd(path)


def _grid(shape: tuple[int, ...]) -> tuple[int, ...]:
    grid, layers = (*shape, 1, 1)[:3], int(np.prod(shape[3:]))
    if layers > _MAX_LAYERS:
        raise UserError(f"it holds {layers} volumes, past the limit of {_MAX_LAYERS}.")
    check_size((*grid, layers))
    return (*grid, layers)


def _read_nifti(path: Path) -> Volume:
    import nibabel

    image: Any = nibabel.load(path, mmap=False)
    header, shape = image.header, _grid(image.shape)
    scaled = (image.dataobj.slope, image.dataobj.inter) != (1, 0)
    values = np.asarray(image.dataobj, np.float32 if scaled else None).reshape(shape, order="F")
    if not (header["sform_code"] or header["qform_code"]):
        return Volume(values, None)
    unit = _MILLIMETRES.get(header.get_xyzt_units()[0], 1.0)
    return Volume(values, np.diag([unit, unit, unit, 1]) @ RAS_TO_LPS @ image.affine, header)


def _read_nrrd(path: Path) -> Volume:
    import nrrd

    with path.open("rb") as file:
        header = nrrd.read_header(file)
        sizes = [int(size) for size in header["sizes"]]
        directions = np.asarray(header.get("space directions", np.eye(len(sizes), 3)), float)
        spatial = np.isfinite(directions).all(axis=1)
        order = np.argsort(~spatial, kind="stable")
        shape = _grid(tuple(sizes[axis] for axis in order))
        values = nrrd.read_data(header, file, str(path)).transpose(order).reshape(shape)
    signs = _NRRD_SPACES.get(header.get("space", "").lower())
    if signs is None or "space directions" not in header or spatial.sum() != 3:
        return Volume(values, None, fields=header)
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = directions[spatial].T, header.get("space origin", 0)
    unit = _MILLIMETRES.get(header.get("space units", ["mm"])[0], 1.0)
    return Volume(values, np.diag([*(sign * unit for sign in signs), 1]) @ affine, fields=header)


def write_nifti(path: Path, values: NDArray[Any], geometry: Geometry) -> None:
    import nibabel

    image = nibabel.Nifti1Image(values, None, dtype=values.dtype)
    if geometry.header is not None:
        for name in ("pixdim", "xyzt_units", "sform_code", "srow_x", "srow_y", "srow_z", "qform_code"):
            image.header[name] = geometry.header[name]
        for name in ("quatern_b", "quatern_c", "quatern_d", "qoffset_x", "qoffset_y", "qoffset_z"):
            image.header[name] = geometry.header[name]
    elif geometry.oriented:
        affine = RAS_TO_LPS @ geometry.affine
        image.set_sform(affine, code="scanner")
        image.set_qform(affine, code="scanner")
        if not np.allclose(image.get_qform(), affine, atol=1e-3):  # a quaternion cannot hold a tilted stack's shear
            image.header["qform_code"] = 0
        image.header.set_xyzt_units("mm" if geometry.measured else "unknown")
    nibabel.save(image, path)


def write_nrrd(path: Path, labels: LabelMap, geometry: Geometry, classes: tuple[LabelClass, ...]) -> None:
    """With the fields by which 3D Slicer reads it as a segmentation."""
    import nrrd

    header: dict[str, Any] = {"kinds": ["domain"] * 3, "Segmentation_ReferenceImageExtentOffset": "0 0 0"}
    header["Segmentation_MasterRepresentation"] = "Binary labelmap"
    if geometry.oriented:
        header["space"] = "left-posterior-superior"
        header["space directions"], header["space origin"] = geometry.affine[:3, :3].T, geometry.affine[:3, 3]
    for position, each in enumerate(classes):
        fields = {
            "ID": f"Segment_{each.number}",
            "Name": each.name.encode("ascii", "backslashreplace").decode(),  # pynrrd writes ASCII only
            "Color": " ".join(f"{channel / 255:.6g}" for channel in each.rgb),
            "LabelValue": each.number,
            "Layer": 0,
            "Extent": " ".join(f"0 {side - 1}" for side in labels.shape),
        }
        header |= {f"Segment{position}_{name}": str(value) for name, value in fields.items()}
    nrrd.write(str(path), labels, header, compression_level=1)
