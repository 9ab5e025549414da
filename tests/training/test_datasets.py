import json
import shutil

import nibabel
import numpy as np
import pytest
from PIL import Image

from mcaunet_resources import CT_SAMPLE
from mcaunet_training.datasets.opening import gather, open_dataset
from mcaunet_training.recipe import Data, built_in_names, load_recipe
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import as_display, open_scan
from tests.scans import CT, FUNDUS

TABLE = "case,patient,fold,split\na,p1,1,train\nb,p1,2,train\nc,p2,1,test\n"
HU = open_scan(CT_SAMPLE).pixels[0, ::4, ::4]


@pytest.fixture
def folder(tmp_path):
    labels = np.zeros((128, 128), np.uint8)
    labels[:4, :5], labels[9, 9], labels[20, 20] = 1, 2, 3
    for kind, pixels in (("images", as_display(HU)), ("labels", labels)):
        (tmp_path / kind).mkdir()
        for name in "abc":
            Image.fromarray(pixels).save(tmp_path / kind / f"{name}.png")
    (tmp_path / "cases.csv").write_text(TABLE)
    return tmp_path


def cases(folder, *where, training=False):
    return "".join(entry.case for entry in gather([Data(path=str(folder))], where, training=training))


def first_truth(entry, classes=CT):
    notes = []
    return next(entry.truths(entry.scan(), classes, notes.append)), notes


def test_filters(folder):
    assert [cases(folder, "fold=1"), cases(folder, "fold!=1"), cases(folder, "fold=1,2", "patient=p1")] == [
        "ac",
        "b",
        "ab",
    ]
    assert [cases(folder, training=True), cases(folder, "split=test,train", training=True)] == ["ab", "abc"]
    for text, cause in (("fld=1", "no column 'fld'"), ("fold", "COLUMN=VALUE"), ("fold=9", "No case")):
        with pytest.raises(UserError, match=cause):
            cases(folder, text)


def test_missing_anatomy_is_unlabelled_and_an_extra_number_is_background(folder):
    truth, notes = first_truth(open_dataset(folder)[0])
    assert truth.present.sum(axis=(1, 2)).tolist() == [20, 1, 0]
    assert truth.known.ravel().tolist() == [True, True, False]
    assert notes == ["Label 3 is no class of the model, and counts as background."]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace(",", ";"),
        "sep=;\n" + TABLE.replace(",", ";"),
        TABLE.replace(",", "\t"),
        "Our cases,,,\n\n" + TABLE + ",,,\n",
        TABLE.title().replace("A,", "a,").replace("B,", "b,").replace("C,", "c,"),
        TABLE.replace(",", ", ").replace(" 1,", " 1.0,"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(folder, text):
    (folder / "cases.csv").write_bytes(text.encode())
    assert cases(folder, "fold=1", "patient=p1", training=True) == "a"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (TABLE.encode("utf-16"), "not UTF-8"),
        (TABLE.replace("c,p2", "d,p2").encode(), "no row for the case 'c'"),
        ((TABLE + "a,p9,1,train\n").encode(), "line 5, gives 'a' again"),
        (TABLE.replace("p2,1,test", "p2").encode(), "line 4, has fewer cells"),
    ],
)
def test_an_ambiguous_table_names_the_cause(folder, content, cause):
    (folder / "cases.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        cases(folder)


@pytest.mark.parametrize(
    "labels", [{"background": 0, "Consolidation": 1, "GGO": 2}, {"0": "background", "1": "cons", "2": "ggo"}]
)
def test_nnunet_and_decathlon_labels_go_by_name(folder, labels):
    (folder / "dataset.json").write_text(json.dumps({"labels": labels}))
    (folder / "labels").rename(folder / "labelsTr")
    (folder / "images").rename(folder / "imagesTr")
    shutil.move(folder / "imagesTr/a.png", folder / "imagesTr/a_0000.png")
    assert first_truth(open_dataset(folder)[0])[0].present.sum(axis=(1, 2)).tolist() == [1, 20, 0]


def test_idrid_as_published(data):
    entries = open_dataset(data / "idrid")
    assert [entry.columns["split"] for entry in entries].count("test") == 27
    truth, notes = first_truth(entries[-1], FUNDUS)
    with Image.open(
        data / "idrid/2. All Segmentation Groundtruths/b. Testing Set/3. Hard Exudates/IDRiD_81_EX.tif"
    ) as rgba:
        assert truth.present[1].sum() == pytest.approx(np.count_nonzero(np.asarray(rgba)[..., 0] > 127), rel=1e-3)
    assert truth.known.all()
    assert not notes


def test_medseg_stacks_are_cases_with_our_folds(tmp_path):
    mask = np.zeros((128, 128, 100), np.float32)
    mask[3, 7, 1] = 2
    for name, values in (("tr_im", np.repeat(HU.T[..., None], 100, 2)), ("tr_mask", mask)):
        nibabel.save(nibabel.Nifti1Image(values, np.eye(4)), tmp_path / f"{name}.nii.gz")
    entries = gather([Data(path=str(tmp_path))], ["fold=0"], training=False)
    assert (len(entries), entries[0].case) == (20, "slice_001")
    np.testing.assert_array_equal(entries[0].scan().pixels[0], HU)
    assert np.argwhere(first_truth(entries[0])[0].present).tolist() == [[1, 7, 3]]


def test_recipes(tmp_path):
    assert all(load_recipe(name).name == name for name in built_in_names())
    path = tmp_path / "mine.toml"
    path.write_bytes(
        b'\xef\xbb\xbfbased_on = "ct"\r\nminutes = 3\r\n[augment]\r\nnoise = 0\r\n[[data]]\r\npath = "here"\r\n'
    )
    recipe = load_recipe(path)
    assert (recipe.steps, recipe.minutes, recipe.augment.noise, recipe.augment.degrees) == (None, 3, 0, 30)
    assert recipe.data[0].path == str(tmp_path / "here")
    for text, cause in (
        ("steps = 1\nrat = 1", "rat: no such setting"),
        ("steps = -1", "steps"),
        ("rate = 0,1", "line 1"),
    ):
        path.write_text(text)
        with pytest.raises(UserError, match=cause):
            load_recipe(path)
