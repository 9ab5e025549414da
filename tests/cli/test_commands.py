import json
import os
import shutil
import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import pytest
from PIL import Image

from mcaunet_resources import CT_SAMPLE, FUNDUS_SAMPLE
from napari_mcaunet import segment
from napari_mcaunet.cli.main import main
from napari_mcaunet.imaging.labels import read_labels
from napari_mcaunet.model.card import read_card
from tests.scans import CT, save, slices


def run(*words):
    return main([str(word) for word in words])


def test_help_imports_nothing_heavy():
    script = "import sys; from napari_mcaunet.cli.main import *; build_parser(); "
    script += "print({'numpy', 'torch'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz", ".nrrd", ".png", ".tif", ".dcm"])
def test_every_format_holds_the_labels_of_the_api(tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    assert run("segment", CT_SAMPLE, "-o", path) == 0
    result = segment(CT_SAMPLE)
    assert result.findings.any()
    np.testing.assert_array_equal(
        read_labels([path], result.scan, CT).label_map(CT.findings, result.scan.shape), result.findings
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.dcm"], "missing.dcm does not exist"),
        ([FUNDUS_SAMPLE, "--model", "ct"], "is a fundus photograph"),
        ([CT_SAMPLE, "--device", "tpu"], "no device"),
        ([CT_SAMPLE, FUNDUS_SAMPLE], "must be a folder"),
        ([__file__], "is not DICOM"),
    ],
)
def test_a_failure_is_one_sentence_and_leaves_no_output(tmp_path, capsys, words, cause):
    assert run("segment", *words, "-o", tmp_path / "out.png") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not list(tmp_path.iterdir())


def test_a_batch_goes_on_keeps_namesakes_apart_and_skips_what_is_done(tmp_path, capsys):
    for place in ("a", "b"):
        save(slices(2), tmp_path / "in" / place / "chest")
    (tmp_path / "in" / "broken.png").write_bytes(b"")
    command = ("segment", tmp_path / "in", "-o", out := tmp_path / "in" / "out", "--side-outputs", "--probabilities")
    assert run(*command) == 1
    assert "broken.png: the file is empty" in capsys.readouterr().err
    first, second = sorted(out.iterdir())
    assert len(list(second.iterdir())) == 3 + 4 + 3
    findings, side, chance = (
        nibabel.load(next(first.glob(name))).get_fdata() for name in ("findings*", "side-output-1*", "probability-1*")
    )
    np.testing.assert_array_equal(findings, side)
    assert chance[findings == 1].min() >= 0.5
    stamps = {path: path.stat().st_mtime_ns for path in first.iterdir()}
    shutil.rmtree(second)
    run(*command)
    assert "1 written, 1 done before, 1 failed" in capsys.readouterr().err
    assert stamps == {path: path.stat().st_mtime_ns for path in first.iterdir()}


def test_a_ct_with_no_lung_says_so(data, tmp_path, capsys):
    assert run("segment", data / "ct-dicom/single-slices/abdomen.dcm", "-o", tmp_path / "out.png") == 0
    assert "No lung" in capsys.readouterr().err


def test_a_batch_shards_under_torchrun(tmp_path):
    for number in range(3):
        save(slices(1), tmp_path / "in" / str(number))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "napari_mcaunet.cli"]
    command = [*torchrun, "segment", tmp_path / "in", "-o", tmp_path / "out", "--device=cpu"]
    done = subprocess.run(
        command, capture_output=True, text=True, check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    )
    assert "2 written" in done.stderr
    assert len(list((tmp_path / "out").glob("*/findings.nii.gz"))) == 3


def huge_nifti(path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((9000, 9000, 9000))
    header["vox_offset"] = 352
    path.write_bytes(header.binaryblock + bytes(100))


def huge_png(path):
    Image.new("L", (8, 8)).save(path)
    chunk = b"IHDR" + struct.pack(">IIBBBBB", 15_000, 15_000, 8, 0, 0, 0, 0)
    path.write_bytes(path.read_bytes()[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + path.read_bytes()[33:])


def huge_dicom(path):
    (dataset,) = slices(1)
    dataset.NumberOfFrames = 2_000_000
    dataset.save_as(path)


def huge_tiff(path):
    import tifffile

    tifffile.imwrite(path, np.zeros((8, 8), np.uint8), metadata=None)
    with tifffile.TiffFile(path, mode="r+") as file:
        for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
            file.pages[0].tags[tag].overwrite(60_000)


HUGE = {
    "huge.nii": huge_nifti,
    "huge.png": huge_png,
    "huge.dcm": huge_dicom,
    "huge.tif": huge_tiff,
    "huge.nrrd": lambda path: path.write_text(
        "NRRD0004\ntype: short\ndimension: 3\nsizes: 9000 9000 9000\nencoding: raw\n\n"
    ),
}


@pytest.mark.skipif(sys.platform != "linux", reason="sets a memory limit the Linux way")
@pytest.mark.parametrize("name", HUGE)
def test_a_huge_header_is_refused_under_a_memory_cap_before_torch_loads(tmp_path, name):
    HUGE[name](tmp_path / name)
    script = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
from napari_mcaunet.cli.main import main
print(main(sys.argv[1:]), "torch" in sys.modules)
"""
    done = subprocess.run(
        [sys.executable, "-c", script, "segment", tmp_path / name, "-o", tmp_path / "out"],
        capture_output=True,
        text=True,
    )
    assert done.stdout == "1 False\n"
    assert f"{name}: its size" in done.stderr
    assert "past the limit" in done.stderr


@pytest.mark.parametrize(
    ("dataset", "where", "scored"), [("ct-slices", "fold=0", "MedSeg fold 0"), ("ct-volumes", "split=test", "volume_1")]
)
def test_the_fast_path_scores_what_the_card_says(data, capsys, dataset, where, scored):
    assert run("evaluate", data / dataset, "--where", where, "--json") == 0
    classes = json.loads(capsys.readouterr().out)["classes"]
    expected = read_card("ct").scores[f"Dice, {scored}"]
    assert {name: 100 * classes[name]["dice"] for name in expected} == pytest.approx(expected, abs=0.5)


def test_training_from_scratch_writes_a_model_that_segments(data, tmp_path):
    (recipe := tmp_path / "tiny.toml").write_text('based_on = "ct"\nsteps = 2\nbatch = 2\nsize = 64\ncrop = 64')
    command = (
        "train",
        data / "ct-slices",
        "--where",
        "fold=1",
        "--recipe",
        recipe,
        "-o",
        model := tmp_path / "new.safetensors",
    )
    assert run(*command) == 0
    assert (read_card(model).training["steps"], read_card(model).parent) == (2, "")
    assert segment(CT_SAMPLE, model).findings.shape == (1, 512, 512)
    assert run(*command) == 1
