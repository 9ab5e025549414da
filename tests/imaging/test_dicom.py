"""Each kind of awkward DICOM must give what the clean series gives, in patient coordinates."""

import copy
import shutil

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import Dataset, uid
from pydicom.encaps import encapsulate
from pydicom.fileset import FileSet

from napari_mcaunet.imaging.discovery import find_scans
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.labels import read_labels
from napari_mcaunet.imaging.reading import open_scan, read_scan, thumbnail
from napari_mcaunet.imaging.writing import default_suffix, write_labels
from tests.scans import CT, in_patient, ophthalmic, photograph, save, set_pixels, slices, some_labels


@pytest.fixture
def series():
    return slices()


@pytest.fixture
def clean(series, tmp_path):
    return open_scan(save(series, tmp_path / "clean"))


def assert_same(scan, clean):
    np.testing.assert_array_equal(scan.pixels, clean.pixels)
    assert in_patient(scan, some_labels(scan)) == in_patient(clean, some_labels(clean))


def assert_seg_round_trip(scan, path):
    write_labels(path, scan, labels := some_labels(scan), CT)
    np.testing.assert_array_equal(read_labels([path], scan, CT).label_map(CT.findings, scan.shape), labels)


def test_a_clean_series_runs_from_head_to_feet_in_hounsfield_units(series, clean):
    np.testing.assert_array_equal(clean.pixels[0], series[-1].pixel_array - 1024)
    assert clean.geometry.spacing == pytest.approx((2.5, 2.8, 3.0))
    assert in_patient(clean, some_labels(clean))[0] == (-155, -132, -90, 1)


def test_names_and_instance_numbers_do_not_decide_the_order(series, clean, tmp_path):
    for dataset, number in zip(series, range(6, 0, -1), strict=True):
        dataset.InstanceNumber = number
    assert_same(open_scan(save([series[at] for at in (3, 0, 5, 1, 4, 2)], tmp_path / "mixed")), clean)


def test_a_disc_with_a_dicomdir_nested_bare_files_and_strays(series, clean, tmp_path):
    files = FileSet()
    for dataset in series:
        dataset.StudyID, dataset.StudyTime = "1", "1200"
        files.add(dataset)
    files.write(disc := tmp_path / "Röntgen 胸部 disc")
    (disc / ".DS_Store").write_bytes(b"\0\0\0\1Bud1")
    (disc / "notes.txt").write_text("seen")
    (disc / "README").write_text("a viewer is on this disc")
    shutil.copytree(disc / "PT000000", disc / "a copy")
    for path in (disc, disc / "DICOMDIR"):
        assert_same(scan := open_scan(path), clean)
        assert scan.key == clean.key


def test_series_are_cases_and_non_images_are_named(series, clean, tmp_path):
    folder = save(series, tmp_path / "study")
    save(slices(3), folder, "other{}")
    (localiser, capture, report) = slices(3)
    localiser.ImageType, localiser.SeriesInstanceUID = ["ORIGINAL", "PRIMARY", "LOCALIZER"], series[0].SeriesInstanceUID
    capture.SOPClassUID = uid.SecondaryCaptureImageStorage
    report.SOPClassUID, report.Modality = uid.XRayRadiationDoseSRStorage, "SR"
    del capture.ImagePositionPatient, report.PixelData, report.Rows
    listing = find_scans([save([localiser, capture, report], folder, "extra{}")])
    assert sorted(found.slices for found in listing.scans) == [3, 6]
    assert not listing.failed
    assert all(word in text for word, text in zip(("localiser", "dose", "Dose SR"), listing.skipped, strict=True))
    assert_same(read_scan(listing.scans[0].source), clean)
    assert thumbnail(listing.scans[0].source).dtype == np.uint8
    with pytest.raises(UserError, match="holds 2 scans"):
        open_scan(folder)


@pytest.mark.parametrize(("acquisition", "offset"), [(2, 0), (2, 1.0), (None, 0)])
def test_two_phases_under_one_series_uid_are_two_cases(series, clean, tmp_path, acquisition, offset):
    second = copy.deepcopy(series)
    for first, dataset in zip(series, second, strict=True):
        set_pixels(dataset, dataset.pixel_array + 50)
        first.AcquisitionNumber, dataset.AcquisitionNumber = 1, acquisition or 1
        dataset.InstanceNumber += 100
        dataset.ImagePositionPatient[2] += offset
    early, late = (read_scan(found.source) for found in find_scans([save(series + second, tmp_path / "both")]).scans)
    assert_same(early, clean)
    np.testing.assert_array_equal(late.pixels, clean.pixels + 50)


def test_acquisitions_that_follow_each_other_are_one_volume(series, clean, tmp_path):
    for number, dataset in enumerate(series):
        dataset.AcquisitionNumber = number // 2
    assert_same(open_scan(save(series, tmp_path / "steps")), clean)


def test_gantry_tilt_keeps_every_voxel_in_place(series, tmp_path):
    for dataset in series:
        dataset.ImageOrientationPatient = [1, 0, 0, 0, 0.939693, -0.342020]
    scan = open_scan(save(series, tmp_path / "tilted"))
    assert scan.geometry.spacing[0] == pytest.approx(2.5 * 0.939693, 1e-4)
    write_labels(tmp_path / "labels.nii.gz", scan, labels := some_labels(scan), CT)
    import nibabel

    image = nibabel.load(tmp_path / "labels.nii.gz")
    points = nibabel.affines.apply_affine(image.affine, np.argwhere(image.get_fdata())) * (-1, -1, 1)
    np.testing.assert_allclose(np.sort(points, axis=0), np.sort(in_patient(scan, labels), axis=0)[:, :3], atol=0.01)
    assert_seg_round_trip(scan, tmp_path / "seg.dcm")


@pytest.mark.parametrize("fault", ["missing", "uneven"])
def test_irregular_slices_open_and_only_go_where_they_fit(series, tmp_path, fault):
    if fault == "missing":
        del series[2]
    else:
        series[-1].ImagePositionPatient[2] += 4
    scan = open_scan(save(series, tmp_path / fault))
    heights = [float(dataset.ImagePositionPatient[2]) for dataset in reversed(series)]
    np.testing.assert_allclose(scan.geometry.positions[0], heights[0] - np.array(heights))
    for name in ("labels.nii.gz", "labels.nrrd"):
        with pytest.raises(UserError, match="unevenly spaced"):
            write_labels(tmp_path / name, scan, some_labels(scan), CT)
    assert default_suffix(scan) == ".dcm"
    assert_seg_round_trip(scan, tmp_path / "seg.dcm")


def item(**values):
    dataset = Dataset()
    dataset.update(values)
    return [dataset]


def test_enhanced_ct_with_interleaved_frames(series, clean, tmp_path):
    frames = [series[at] for at in (0, 2, 4, 1, 3, 5)]
    enhanced = copy.deepcopy(series[0])
    set_pixels(enhanced, np.stack([frame.pixel_array for frame in frames]))
    enhanced.SOPClassUID, enhanced.NumberOfFrames = uid.EnhancedCTImageStorage, 6
    enhanced.SharedFunctionalGroupsSequence = item(
        PlaneOrientationSequence=item(ImageOrientationPatient=enhanced.ImageOrientationPatient),
        PixelMeasuresSequence=item(PixelSpacing=enhanced.PixelSpacing, SliceThickness=2.5),
        PixelValueTransformationSequence=item(RescaleSlope=1, RescaleIntercept=-1024),
    )
    enhanced.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=item(ImagePositionPatient=frame.ImagePositionPatient))[0] for frame in frames
    ]
    for tag in ("ImagePositionPatient", "ImageOrientationPatient", "PixelSpacing", "RescaleSlope", "RescaleIntercept"):
        del enhanced[tag]
    assert_same(scan := open_scan(save([enhanced], tmp_path / "enhanced")), clean)
    assert_seg_round_trip(scan, tmp_path / "seg.dcm")


def own_slopes(dataset):
    factor = 1 + dataset.InstanceNumber % 2 * 3
    set_pixels(dataset, dataset.pixel_array * factor + 8)
    dataset.RescaleSlope, dataset.RescaleIntercept = 1 / factor, -1024 - 8 / factor


def monochrome1(dataset):
    set_pixels(dataset, 4095 - dataset.pixel_array)
    dataset.PhotometricInterpretation, dataset.RescaleSlope, dataset.RescaleIntercept = "MONOCHROME1", -1, 3071


def signed_12_bit(dataset):
    set_pixels(dataset, (dataset.pixel_array - 1024) & 0x0FFF)
    dataset.BitsStored, dataset.HighBit, dataset.RescaleIntercept = 12, 11, 0


def no_rescale(dataset):
    del dataset.RescaleSlope, dataset.RescaleIntercept


def compressed(syntax, encode):
    def change(dataset):
        dataset.PixelData = encapsulate([encode(dataset.pixel_array.view(np.uint16))])
        dataset.file_meta.TransferSyntaxUID = syntax

    return change


def relabelled(syntax):
    return lambda dataset: setattr(dataset.file_meta, "TransferSyntaxUID", syntax)


ENCODINGS = {
    "slope by slice": own_slopes,
    "MONOCHROME1": monochrome1,
    "signed 12-bit": signed_12_bit,
    "no rescale": no_rescale,
    "JPEG lossless": compressed(
        uid.JPEGLosslessSV1, lambda x: imagecodecs.jpeg8_encode(x, lossless=True, predictor=1, bitspersample=16)
    ),
    "JPEG-LS": compressed(uid.JPEGLSLossless, imagecodecs.jpegls_encode),
    "JPEG 2000": compressed(
        uid.JPEG2000Lossless, lambda x: imagecodecs.jpeg2k_encode(x.view(np.int16), codecformat="J2K")
    ),
    "RLE": lambda dataset: dataset.compress(uid.RLELossless),
    "deflate": relabelled(uid.DeflatedExplicitVRLittleEndian),
    "implicit VR": relabelled(uid.ImplicitVRLittleEndian),
}


@pytest.mark.parametrize("name", ENCODINGS)
def test_encodings_give_true_hounsfield_units(tmp_path, name):
    series = slices()
    for dataset in series:
        set_pixels(dataset, dataset.pixel_array.clip(0, 3000))
    clean = open_scan(save(series, tmp_path / "clean"))
    for dataset in series:
        ENCODINGS[name](dataset)
    assert_same(open_scan(save(series, tmp_path / "other")), clean)


def test_bright_padding_is_not_tissue(series, clean, tmp_path):
    for dataset in series:
        pixels = dataset.pixel_array.copy()
        pixels[:8] = 4000
        set_pixels(dataset, pixels)
        dataset.add_new("PixelPaddingValue", "SS", 4000)
    scan = open_scan(save(series, tmp_path / "padded"))
    assert scan.pixels[:, :8].max() < -1024
    np.testing.assert_array_equal(scan.pixels[:, 8:], clean.pixels[:, 8:])


@pytest.mark.parametrize(("across", "down"), [(-1, -1), (-1, 1), (1, -1)])
def test_prone_and_feet_first_patients_are_shown_anterior_up(series, clean, tmp_path, across, down):
    for dataset in series:
        set_pixels(dataset, dataset.pixel_array[::down, ::across])
        dataset.ImageOrientationPatient = [across, 0, 0, 0, down, 0]
        dataset.ImagePositionPatient[0] += (across < 0) * 127 * 3.0
        dataset.ImagePositionPatient[1] = round(dataset.ImagePositionPatient[1] + (down < 0) * 127 * 2.8, 3)
    assert_same(scan := open_scan(save(series, tmp_path / "turned")), clean)
    assert_seg_round_trip(scan, tmp_path / "seg.dcm")


@pytest.mark.parametrize("plane", ["coronal", "sagittal"])
def test_coronal_and_sagittal_stacks_become_axial(clean, tmp_path, plane):
    stack = slices(128)
    for at, dataset in enumerate(stack):
        coronal = plane == "coronal"
        set_pixels(dataset, (clean.pixels[:, at] if coronal else clean.pixels[:, :, at]) + 1024)
        dataset.ImageOrientationPatient = [int(coronal), int(not coronal), 0, 0, 0, -1]
        dataset.PixelSpacing = [2.5, 3.0 if coronal else 2.8]
        dataset.ImagePositionPatient = [-170 + 3 * at * (not coronal), round(-160 + 2.8 * at * coronal, 3), -87.5]
    assert_same(scan := open_scan(save(stack, tmp_path / plane)), clean)
    assert_seg_round_trip(scan, tmp_path / "seg.dcm")


def test_one_coronal_slice_is_refused(data):
    with pytest.raises(UserError, match=r"coronal\.dcm.*too few coronal"):
        open_scan(data / "ct-dicom/single-slices/coronal.dcm")


@pytest.mark.parametrize("colours", ["RGB", "planar", "YBR_FULL", "JPEG"])
def test_ophthalmic_dicom_is_the_plain_photograph(tmp_path, colours):
    dataset = ophthalmic(pixels := photograph())
    if colours == "planar":
        dataset.PixelData, dataset.PlanarConfiguration = pixels.transpose(2, 0, 1).tobytes(), 1
    elif colours == "YBR_FULL":
        dataset.PixelData = pydicom.pixels.convert_color_space(pixels, "RGB", colours).tobytes()
        dataset.PhotometricInterpretation = colours
    elif colours == "JPEG":
        dataset.PixelData = encapsulate([imagecodecs.jpeg8_encode(pixels, 98, subsampling="422")])
        dataset.PhotometricInterpretation, dataset.file_meta.TransferSyntaxUID = "YBR_FULL_422", uid.JPEGBaseline8Bit
    scan = open_scan(save([dataset], tmp_path / "eye"))
    assert (scan.modality, scan.details.eye) == ("fundus", "left")
    assert np.abs(scan.pixels[0].astype(int) - pixels).mean() < 1


@pytest.mark.parametrize("modality", ["MR", "DX"])
def test_other_modalities_are_refused(series, tmp_path, modality):
    for dataset in series:
        dataset.Modality = modality
    with pytest.raises(UserError, match=f"5 more.*modality is {modality}"):
        open_scan(save(series, tmp_path / "other"))


@pytest.mark.parametrize("length", [0, 140, 900, -5000])
def test_a_truncated_slice_is_named(series, tmp_path, length):
    broken = save(series, tmp_path / "cut") / "003.dcm"
    broken.write_bytes(broken.read_bytes()[:length])
    with pytest.raises(UserError, match=r"003\.dcm"):
        open_scan(broken.parent)


def test_a_folder_named_after_the_patient_does_not_name_the_scan(series, tmp_path):
    assert open_scan(save(series, tmp_path / "PHANTOM_2026")).name == "series"
