"""Labels in, in every form; and labels out, checked by other people's programs."""

import shutil
import subprocess

import highdicom
import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image

from napari_mcaunet.imaging.arrays import scan_from_array
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.labels import read_labels
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.imaging.writing import write_labels
from tests.scans import CT, FUNDUS, ophthalmic, photograph, save, slices, some_labels

EYE = scan_from_array(photograph(320), name="eye")
LABELS = some_labels(EYE)[0]
ONE = (LABELS == 1).astype(np.uint8)


def read(paths, scan=EYE, classes=FUNDUS, mapping=None):
    labels = read_labels(paths, scan, classes, mapping)
    return labels.label_map(classes.findings, scan.shape), labels.unknown


@pytest.mark.parametrize(
    ("pixels", "expected"),
    [
        (LABELS, LABELS),
        (LABELS.astype(np.float32), LABELS),
        (LABELS.astype(np.uint16), LABELS),
        (np.dstack([LABELS] * 3), LABELS),
        (np.array([(0, 0, 0), *(each.rgb for each in FUNDUS.findings)], np.uint8)[LABELS], LABELS),
        (ONE * 255, ONE),
        (ONE > 0, ONE),
        (np.dstack([ONE * 255, 0 * ONE, 0 * ONE, 0 * ONE + 255]), ONE),
    ],
)
def test_masks_in_any_form_are_the_same_labels(tmp_path, pixels, expected):
    tifffile.imwrite(tmp_path / "mask.tif", pixels)
    labels, unknown = read([tmp_path / "mask.tif"])
    np.testing.assert_array_equal(labels[0], expected)
    assert not unknown


def test_one_file_a_class(tmp_path):
    for name, number in (("eye_MA.tif", 1), ("eye hard exudates.png", 2)):
        Image.fromarray((number == LABELS).astype(np.uint8) * 255).save(tmp_path / name)
    np.testing.assert_array_equal(read(tmp_path.iterdir())[0][0], LABELS)


def test_an_unknown_number_is_named_and_can_be_mapped(tmp_path):
    Image.fromarray(np.where(LABELS == 2, 9, LABELS).astype(np.uint8)).save(path := tmp_path / "mask.png")
    assert read([path])[1] == ["9"]
    np.testing.assert_array_equal(read([path], mapping={"9": "hard exudate"})[0][0], LABELS)


@pytest.mark.parametrize(("pixels", "cause"), [(LABELS[1:], "another grid"), (LABELS / np.float32(3), "fractions")])
def test_what_is_no_label_map_of_this_scan_is_refused(tmp_path, pixels, cause):
    tifffile.imwrite(tmp_path / "mask.tif", pixels)
    with pytest.raises(UserError, match=cause):
        read([tmp_path / "mask.tif"])


@pytest.fixture
def scan(tmp_path):
    return open_scan(save(slices(), tmp_path / "series"))


def test_slicers_cropped_layered_segmentation_is_matched_by_name_and_code(scan, tmp_path):
    labels, affine = some_labels(scan), scan.geometry.affine
    source = scan.geometry.to_source(labels)[3:40, 8:50]
    header = {
        "space": "left-posterior-superior",
        "kinds": ["list", "domain", "domain", "domain"],
        "space directions": np.vstack([[np.nan] * 3, affine[:3, :3].T]),
        "space origin": (affine @ (3, 8, 0, 1))[:3],
        "Segment0_Name": "Segment_1", "Segment0_Layer": "0", "Segment0_LabelValue": "1",
        "Segment0_Tags": "TerminologyEntry:List~SCT^49755003^Altered~SCT^95436008^Consolidation~^^|",
        "Segment1_Name": "GGO", "Segment1_Layer": "1", "Segment1_LabelValue": "7",
    }  # fmt: skip
    nrrd.write(
        str(path := tmp_path / "case.seg.nrrd"), np.stack([source == 2, 7 * (source == 1)]).astype(np.uint8), header
    )
    np.testing.assert_array_equal(read([path], scan, CT)[0], labels)


def test_labels_of_the_same_size_but_elsewhere_are_refused(scan, tmp_path):
    write_labels(path := tmp_path / "labels.nii", scan, some_labels(scan), CT)
    image = nibabel.load(path, mmap=False)
    nibabel.save(nibabel.Nifti1Image(np.asarray(image.dataobj), image.affine + np.eye(4, k=3) * 1.5), path)
    with pytest.raises(UserError, match="another grid"):
        read([path], scan, CT)


def test_a_seg_of_another_scan_is_refused(scan, tmp_path):
    other = slices()
    for dataset in other:
        dataset.FrameOfReferenceUID = "1.2.3"
    write_labels(tmp_path / "seg.dcm", scan, some_labels(scan), CT)
    with pytest.raises(UserError, match="another scan"):
        read([tmp_path / "seg.dcm"], open_scan(save(other, tmp_path / "other")), CT)


def test_nothing_is_overwritten_unasked_and_the_scan_never(scan, tmp_path):
    (taken := tmp_path / "taken.nii").write_text("mine")
    with pytest.raises(UserError, match="exists already"):
        write_labels(taken, scan, some_labels(scan), CT)
    with pytest.raises(UserError, match="the scan itself"):
        write_labels(scan.source.paths[0], scan, some_labels(scan), CT, overwrite=True)
    with pytest.raises(UserError, match="cannot hold a volume"):
        write_labels(tmp_path / "flat.png", scan, some_labels(scan), CT)
    assert taken.read_text() == "mine"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["series", "taken.nii"]


def test_nrrd_and_png_carry_names_and_colours(scan, tmp_path):
    write_labels(tmp_path / "labels.seg.nrrd", scan, some_labels(scan), CT)
    header = nrrd.read_header(str(tmp_path / "labels.seg.nrrd"))
    assert (header["Segment1_Name"], header["Segment1_Color"]) == ("consolidation", "0.901961 0.623529 0")
    write_labels(tmp_path / "labels.png", EYE, LABELS[None], FUNDUS)
    assert tuple(Image.open(tmp_path / "labels.png").getpalette()[3:6]) == FUNDUS.findings[0].rgb


def test_our_nifti_agrees_with_dcm2niix(data, program, tmp_path):
    folder = shutil.copytree(data / "ct-dicom/lidc-0001", tmp_path / "dicom")
    subprocess.run([program("dcm2niix"), "-f", "theirs", "-o", tmp_path, folder], check=True, capture_output=True)
    scan = open_scan(folder)
    write_labels(tmp_path / "ours.nii", scan, (scan.pixels > 0).view(np.uint8), CT)
    ours, theirs = (nibabel.as_closest_canonical(nibabel.load(tmp_path / f"{name}.nii")) for name in ("ours", "theirs"))
    np.testing.assert_allclose(ours.affine, theirs.affine, atol=1e-3)
    np.testing.assert_array_equal(ours.get_fdata() > 0, theirs.get_fdata() > 0)


@pytest.mark.parametrize("kind", ["series", "empty", "eye"])
def test_our_seg_is_valid_and_highdicom_reads_it_back(program, tmp_path, kind):
    sources, classes = ([ophthalmic(photograph(322))], FUNDUS) if kind == "eye" else (slices(), CT)
    scan = open_scan(save(sources, tmp_path / "scan"))
    labels = some_labels(scan) * (kind != "empty")
    write_labels(path := tmp_path / "seg.dcm", scan, labels, classes, corrected={2}, model="0123")
    verdict = subprocess.run([program("dciodvfy"), path], capture_output=True, text=True).stderr
    assert "Segmentation" in verdict
    assert not [line for line in verdict.splitlines() if "Error" in line]
    uids = [each.SOPInstanceUID for each in sources]
    back = highdicom.seg.segread(path).get_pixels_by_source_instance(
        uids, combine_segments=True, assert_missing_frames_are_empty=True
    )
    np.testing.assert_array_equal(back, labels[::-1])
    segments = pydicom.dcmread(path).SegmentSequence
    assert [each.SegmentLabel for each in segments] == [each.name for each in classes.findings]
    assert [each.SegmentAlgorithmType for each in segments[:2]] == ["AUTOMATIC", "SEMIAUTOMATIC"]
    np.testing.assert_array_equal(read([path], scan, classes)[0], labels)
