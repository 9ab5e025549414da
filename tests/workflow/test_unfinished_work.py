"""Work that was interrupted, undone or moved is never passed off as whole or as checked."""

from dataclasses import replace

import numpy as np
import pytest

from mcaunet_training.datasets.opening import open_dataset
from napari_mcaunet.cli.main import main
from napari_mcaunet.imaging.arrays import scan_from_array
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.review.edits import Threshold
from napari_mcaunet.review.store.journal import read_journal
from napari_mcaunet.review.store.planes import pack
from napari_mcaunet.review.teaching import lessons, taught_cases
from napari_mcaunet.review.tools.brush import dab
from napari_mcaunet.review.tools.sensitivity import rethreshold
from napari_mcaunet.workflow.models import add_class
from napari_mcaunet.workflow.nnunet import export_nnunet
from napari_mcaunet.workflow.proposing import Proposal
from napari_mcaunet.workflow.reports.case import case_document
from napari_mcaunet.workflow.session import Session
from tests.scans import CT, made_up_prediction, phantom, photograph, some_labels


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path / "project", "first")


def propose(opened, indices=range(4), model="old", seed=0):
    prediction = replace(made_up_prediction(opened.case.scan, seed), model=model)
    for index in indices:
        planes = np.stack([prediction.findings(index), prediction.anatomy(index)])
        opened.take(Proposal(prediction, index, planes, pack(planes)))


def check(opened, slices=None):
    opened.case.seen[:] = True
    opened.approve(slices)


def paint(opened, value=1):
    opened.case.apply(dab(opened.case, (0, 20, 20), 4, value))


def test_a_report_says_when_slices_were_never_segmented(session):
    with session.open(phantom()) as opened:
        propose(opened, [1])
        document = case_document(opened.result())
        assert "Incomplete: 3 of 4 slices" in document.status
        assert "Incomplete: 3 of 4 slices" in document.rows[0]["notes"]
        opened.approve()
        assert "1 of 4 slices were approved without being viewed" in case_document(opened.result()).status
        assert not case_document(opened.result()).sound
        check(opened)
        assert case_document(opened.result()).status == "Approved by first."


@pytest.mark.parametrize("mark", ["flagged", "ungradable"])
def test_a_report_shows_the_readers_mark(session, mark):
    with session.open(phantom()) as opened:
        propose(opened)
        opened.mark(mark)
        document = case_document(opened.result())
    assert (document.status.split(":")[0].lower(), document.rows[0]["status"]) == (mark, mark)


def test_a_new_models_proposal_goes_on_where_it_was_interrupted(session):
    with session.open(phantom()) as opened:
        propose(opened)
        model, wanted = opened.plan()
        assert wanted == {0, 1, 2, 3}
        propose(opened, [2], model.hash, seed=1)
    with session.open(1) as opened:
        assert opened.plan()[1] == {0, 1, 3}
        assert "3 of 4 slices still hold the proposals of an earlier model" in opened.result().gaps[0]
        propose(opened, [0, 1, 3], model.hash, seed=1)
        assert not (opened.plan()[1] or opened.result().gaps)


def test_undo_takes_back_a_threshold_and_its_slices_must_be_seen_again(session):
    more = Threshold(offsets={1: 2.0})
    with session.open(phantom()) as opened:
        propose(opened)
        case = opened.case
        case.apply(rethreshold(case, [0, 1], more))
        case.seen[:] = True
        case.undo()
        assert (case.threshold, case.seen.tolist()) == (Threshold(), [False, False, True, True])
        case.redo()
        case.seen[:] = True
        paint(opened)
        case.undo()
        assert case.seen.all()
    with session.open(1) as opened:
        assert opened.case.threshold == more


def test_imported_and_restored_labels_must_be_seen_again(session, tmp_path):
    with session.open(phantom()) as opened:
        replace(opened.result(), findings=some_labels(opened.case.scan)).save(path := tmp_path / "labels.nii.gz")
        empty = opened.other(opened.reading)
        for change in (lambda: opened.case.apply(opened.labels_from([path])), lambda: opened.case.restore(empty)):
            opened.case.seen[:] = True
            change()
            assert opened.case.seen.tolist() == [False, False, True, False]


def test_a_blind_reading_does_not_teach_that_there_is_no_lung(session):
    with Session(session.project, "first", blind=True).open(phantom()) as opened:
        paint(opened)
        check(opened)
    known = [each.masks(CT)[1].ravel().tolist() for each in lessons(session.project, opened.reading, (48, 48))]
    assert known == [[True, True, False]] * 4


@pytest.mark.parametrize("adjudicating", [False, True])
def test_a_colleagues_undone_stroke_leaves_approved_work_taught(session, adjudicating):
    with session.open(phantom()) as opened:
        propose(opened)
        opened.case.seen[:3] = True
        opened.approve(range(3))
    with Session(session.project, "second", adjudicating=adjudicating).open(1) as opened:
        propose(opened)
        opened.case.seen[:] = True
        paint(opened)
        opened.case.undo()
    assert [(each.reading.reader, each.whole) for each in taught_cases(session.project)[0]] == [("first", 3)]


def test_any_readers_flag_keeps_a_case_out_of_training_until_it_is_adjudicated(session):
    with session.open(phantom()) as opened:
        check(opened)
    with Session(session.project, "second").open(1) as opened:
        opened.mark("flagged")
    assert taught_cases(session.project) == ([], [])
    with Session(session.project, "third", adjudicating=True).open(1) as opened:
        check(opened)
    assert len(taught_cases(session.project)[0]) == 1


def test_saving_into_another_project_harms_nothing_there(session, tmp_path):
    other = Session(tmp_path / "other", "first")
    classes = add_class(other.project, Modality.CT, "effusion")
    with other.open(phantom()) as opened:
        check(opened)
    with session.open(phantom()) as opened, pytest.raises(UserError, match="holds other work of yours"):
        opened.move_to(other.project)
    with session.open(phantom(seed=1)) as opened:
        opened.move_to(other.project)
    add_class(session.project, Modality.CT, "nodule")
    with session.open(phantom(seed=2)) as opened, pytest.raises(UserError, match="'nodule' in this case"):
        opened.move_to(other.project)
    assert other.project.classes(Modality.CT) == classes
    assert [row.status for row in other.cases()] == ["approved", "new"]


def test_a_ct_picture_comes_back_from_an_nnunet_export_as_it_was_shown(session, data, tmp_path):
    scan = open_scan(data / "ct-slices/images/slice_001.png")
    with session.open(scan) as opened:
        paint(opened, 2)
        check(opened)
    export_nnunet(session.project, tmp_path / "set", Modality.CT)
    (entry,) = open_dataset(tmp_path / "set")
    np.testing.assert_array_equal(entry.scan().pixels, scan.pixels)
    (truth,) = entry.truths(entry.scan(), CT, print)
    np.testing.assert_array_equal(truth.present[1], opened.case.findings[0] == 2)


def test_the_journal_counts_each_slice_of_a_change_made_slice_by_slice(session):
    with session.open(phantom()) as opened:
        propose(opened)
        opened.saver.flush()
        with opened.saver._writing:
            for index in (0, 1, 2):
                opened.case.apply(rethreshold(opened.case, [index], Threshold(offsets={1: 2.0})), merge=True)
    assert [(each.action, each.slices) for each in read_journal(session.project)][-1] == ("sensitivity", 3)


def test_commands_on_a_project_of_both_modalities_name_what_they_leave_out(session, tmp_path, capsys):
    for scan in (phantom(patient="P7"), scan_from_array(photograph(200))):
        with session.open(scan) as opened:
            paint(opened)
            check(opened)
    project = str(session.project.folder)
    assert main(["export", project, "-o", str(tmp_path / "set")]) == 0
    assert "Left out: Each approved fundus photograph (1)" in capsys.readouterr().err
    assert main(["evaluate", project]) == 1
    assert "holds both CT and photographs" in capsys.readouterr().err
    for name in ("P7", "case 1"):
        assert main(["report", project, "--case", name, "-o", str(path := tmp_path / f"{name}.csv")]) == 0
        assert phantom().key[:8] in path.read_text()
