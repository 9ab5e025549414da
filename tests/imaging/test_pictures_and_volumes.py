"""Pictures, NIfTI and NRRD as users really save them."""

import itertools

import nibabel
import nrrd
import numpy as np
import pytest
import skimage.data
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage
from scipy.spatial.transform import Rotation

from mcaunet_resources import CT_SAMPLE
from napari_mcaunet import segment
from napari_mcaunet.imaging.arrays import Units, read_copy, scan_from_array, write_copy
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.labels import read_labels
from napari_mcaunet.imaging.reading import as_display, open_scan
from napari_mcaunet.imaging.writing import write_labels
from tests.scans import CT, photograph

HU = open_scan(CT_SAMPLE).pixels[0].clip(-1024)
GREY, PHOTO = as_display(HU), photograph()
VOLUME = np.stack([np.roll(HU[::12, ::13], shift, axis=0) for shift in range(34)]).T
"""As (left, back, head)."""
LPS = np.diag([-1.0, -1, 1, 1])


def overlap(a, b):
    return 2 * np.count_nonzero((a == b) & (a > 0)) / (np.count_nonzero(a) + np.count_nonzero(b))


@given(
    order=st.sampled_from(list(itertools.permutations(range(3)))),
    flips=st.tuples(*[st.booleans()] * 3),
    spacing=st.tuples(*[st.floats(0.3, 8)] * 3),
    angles=st.tuples(*[st.floats(-20, 20)] * 3),
    kinds=st.tuples(st.sampled_from([".nii", ".nrrd"]), st.sampled_from([".nii.gz", ".seg.nrrd"])),
)
def test_no_voxel_moves_whatever_the_orientation(tmp_path_factory, order, flips, spacing, angles, kinds):
    affine, values = np.eye(4), VOLUME
    affine[:3] = np.c_[Rotation.from_euler("xyz", angles, degrees=True).as_matrix() * spacing, (12.5, -80, 301)]
    for axis in np.flatnonzero(flips):
        affine[:3, 3] += affine[:3, axis] * (values.shape[axis] - 1)
        affine[:3, axis] *= -1
        values = np.flip(values, axis)
    affine, values = affine[:, [*order, 3]], values.transpose(order)
    source, target = (tmp_path_factory.mktemp("grid") / f"file{kind}" for kind in kinds)
    if kinds[0] == ".nii":
        nibabel.save(nibabel.Nifti1Image(values, LPS @ affine), source)
    else:
        header = {"space": "right-anterior-superior", "space directions": (LPS @ affine)[:3, :3].T}
        nrrd.write(str(source), values, header | {"space origin": (LPS @ affine)[:3, 3], "encoding": "raw"})
    scan = open_scan(source)
    np.testing.assert_array_equal(scan.pixels, VOLUME.T[::-1])
    assert scan.geometry.spacing == pytest.approx(spacing[::-1], 1e-4)
    write_labels(target, scan, labels := (scan.pixels % 3).astype(np.uint8), CT)
    if kinds[1] == ".nii.gz":
        written, placed = np.asarray((image := nibabel.load(target)).dataobj), LPS @ image.affine
    else:
        written, header = nrrd.read(str(target))
        placed = np.vstack([np.c_[header["space directions"].T, header["space origin"]], (0, 0, 0, 1)])
    np.testing.assert_array_equal(written, values % 3)
    np.testing.assert_allclose(placed, affine, atol=1e-3)
    np.testing.assert_array_equal(read_labels([target], scan, CT).label_map(CT.findings, scan.shape), labels)


def nifti(path, values, affine=LPS):
    nibabel.save(nibabel.Nifti1Image(values, affine), path)
    return path


@pytest.mark.parametrize("offset", [1024, 32768])
def test_offset_units_are_read_rightly(tmp_path, offset):
    shifted = (HU.astype(np.int32) + offset).astype(np.uint16)
    Image.fromarray(shifted).save(tmp_path / "ct.png")
    for path in (tmp_path / "ct.png", nifti(tmp_path / "ct.nii", shifted.T[..., None])):
        np.testing.assert_array_equal(open_scan(path).pixels[0], HU)


@pytest.mark.parametrize("values", [GREY, GREY / np.float32(255), GREY.astype(np.int16), GREY * np.uint16(257)])
def test_a_lung_window_is_read_at_any_depth(tmp_path, values):
    np.testing.assert_array_equal(open_scan(nifti(tmp_path / "ct.nii", values.T[..., None])).pixels[0], GREY)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ((HU - HU.mean()) / HU.std(), "normalised"),
        ((HU + 1024) / 4095, "lung window"),
        (np.interp(HU, (-160, 240), (0, 255)).astype(np.uint8), "lung window"),
        (np.zeros_like(HU), "blank"),
        (ndimage.gaussian_filter(skimage.data.camera() * 6.0, 2), "another modality"),
    ],
)
def test_uncertain_units_name_the_cause(tmp_path, values, cause):
    with pytest.raises(UserError, match=cause):
        open_scan(nifti(tmp_path / "ct.nii", values.T[..., None]))


def test_a_volume_without_orientation_is_refused(tmp_path):
    with pytest.raises(UserError, match="no orientation"):
        open_scan(nifti(tmp_path / "ct.nii", VOLUME, None))


def test_an_rgb_jpeg_and_a_cropped_slice_give_the_grey_originals_findings(tmp_path):
    Image.fromarray(GREY).save(tmp_path / "grey.png")
    Image.fromarray(GREY).convert("RGB").save(tmp_path / "rgb.JPG", quality=95)
    Image.fromarray(GREY[70:430]).save(tmp_path / "cropped.bmp")
    original = segment(tmp_path / "grey.png").findings[0]
    assert overlap(segment(tmp_path / "rgb.JPG").findings[0], original) > 0.95
    cropped = segment(tmp_path / "cropped.bmp").findings[0]
    assert overlap(cropped > 0, original[70:430] > 0) > 0.93
    assert overlap(cropped, original[70:430]) > 0.8


def with_exif(orientation):
    undo = {6: Image.Transpose.ROTATE_90, 8: Image.Transpose.ROTATE_270, 3: Image.Transpose.ROTATE_180}
    undo |= {2: Image.Transpose.FLIP_LEFT_RIGHT, 4: Image.Transpose.FLIP_TOP_BOTTOM}
    undo |= {5: Image.Transpose.TRANSPOSE, 7: Image.Transpose.TRANSVERSE}

    def write(path):
        exif = Image.Exif()
        exif[274] = orientation
        Image.fromarray(PHOTO).transpose(undo[orientation]).save(path, exif=exif, quality=98, subsampling=0)

    return write


def converted(mode):
    return lambda path: Image.fromarray(PHOTO).convert(mode, palette=Image.Palette.ADAPTIVE).save(path, quality=98)


PHOTOGRAPHS = {
    **{f"exif-{orientation}.jpg": with_exif(orientation) for orientation in range(2, 9)},
    "palette.png": converted("P"),
    "alpha.PNG": converted("RGBA"),
    "cmyk.jpeg": converted("CMYK"),
    "cmyk.tif": lambda path: Image.fromarray(PHOTO).convert("CMYK").save(path),
    "palette.tif": lambda path: Image.fromarray(PHOTO).quantize().save(path),
    "deep.TIFF": lambda path: tifffile.imwrite(path, PHOTO * np.uint16(257), photometric="rgb"),
    "planar.tif": lambda path: tifffile.imwrite(
        path, PHOTO.transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
    "œil gauche 眼.bmp": converted("RGB"),
}


@pytest.mark.parametrize("name", PHOTOGRAPHS)
def test_photographs_read_as_the_plain_one(tmp_path, name):
    PHOTOGRAPHS[name](tmp_path / name)
    scan = open_scan(tmp_path / name)
    assert scan.modality == "fundus"
    assert np.abs(scan.pixels[0].astype(int) - PHOTO).mean() < 1.5
    write_labels(tmp_path / "mask.png", scan, (scan.pixels[..., 1] > 150).view(np.uint8), CT)
    assert overlap(np.asarray(Image.open(tmp_path / "mask.png")), PHOTO[..., 1] > 150) > 0.9


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea", "rocket", "camera", "moon", "coins", "page"])
def test_other_pictures_are_refused(tmp_path, name):
    Image.fromarray(getattr(skimage.data, name)()).save(tmp_path / "holiday.png")
    with pytest.raises(UserError, match=r"holiday\.png: it is a .* picture, but not"):
        open_scan(tmp_path / "holiday.png")


def test_a_photograph_from_another_camera_is_accepted():
    assert scan_from_array(skimage.data.retina()).modality == "fundus"


@pytest.mark.parametrize("name", ["photo.jpg", "photo.png", "photo.tif", "ct.nii.gz"])
def test_a_truncated_file_is_named(tmp_path, name):
    path = tmp_path / name
    nifti(path, VOLUME) if "nii" in name else Image.fromarray(PHOTO).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(UserError, match=name):
        open_scan(path)


def test_an_array_needs_its_axes_and_survives_being_copied(tmp_path):
    with pytest.raises(UserError, match="axes must be given"):
        scan_from_array(VOLUME)
    scan = scan_from_array(VOLUME + 1024, "LPS", (1, 2, 3), Units.OFFSET)
    np.testing.assert_array_equal(scan.pixels, VOLUME.T[::-1])
    write_copy(tmp_path / "copy.npz", scan)
    again = read_copy(tmp_path / "copy.npz")
    assert (again.key, again.geometry.spacing) == (scan.key, (3, 2, 1))
    np.testing.assert_array_equal(again.pixels, scan.pixels)
