"""Work that was interrupted, undone or moved is never passed off as whole or as checked."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile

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
from napari_mcaunet.workflow import finetune
from napari_mcaunet.workflow.importing import labels_from
from napari_mcaunet.workflow.models import add_class, change_class
from napari_mcaunet.workflow.nnunet import export_nnunet
from napari_mcaunet.workflow.proposing import Proposal
from napari_mcaunet.workflow.reports.case import case_document
from napari_mcaunet.workflow.session import Session
from tests.scans import CT, made_up_prediction, phantom, photograph, save, slices, some_labels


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
        for change in (lambda: opened.case.apply(labels_from(opened.case, [path])), lambda: opened.case.restore(empty)):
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


def test_a_project_that_was_renamed_is_gone_on_with(session, tmp_path):
    change_class(session.project, Modality.CT, 1, "fibrosis", "#FFFFFF")
    with session.open(phantom()) as opened:
        paint(opened)
        opened.saver.flush()
        moved = session.project.folder.rename(tmp_path / "moved")
        paint(opened, 2)
        opened.move_to(Session(moved).project)
        opened.move_to(empty := Session(tmp_path / "empty").project)
    assert empty.classes(Modality.CT).finding(1).name == "fibrosis"
    with Session(moved, "first").open(1) as opened:
        assert opened.case.findings[0, 20, 20] == 2


def test_taking_a_blind_readers_labels_keeps_the_lung(session):
    with Session(session.project, "first", blind=True).open(phantom()) as blind:
        paint(blind)
    with Session(session.project, "lead", adjudicating=True).open(1) as opened:
        propose(opened)
        lung = opened.case.anatomy.copy()
        opened.take_labels(opened.other(blind.reading))
    assert lung.any()
    np.testing.assert_array_equal(opened.case.anatomy, lung)
    np.testing.assert_array_equal(opened.case.findings, blind.case.findings)
    assert session.cases()[0].burden is None


def test_an_adjudicator_sees_which_cases_are_in_dispute(session):
    for reader, seed, value in (("first", 0, 1), ("first", 1, 1), ("second", 1, 2)):
        with Session(session.project, reader).open(phantom(seed=seed)) as opened:
            paint(opened, value)
            check(opened)
    rows = Session(session.project, "lead", adjudicating=True).cases()
    assert [row.status for row in rows] == ["approved", "in dispute"]


def test_a_class_added_after_approval_is_reported_as_unknown_not_absent(session):
    with session.open(phantom()) as opened:
        propose(opened)
        check(opened)
    add_class(session.project, Modality.CT, "effusion")
    with session.open(1) as opened:
        before = case_document(opened.result()).rows[0]
        opened.approve()
        assert (before["effusion: lesions"], opened.result().measurements.value("effusion", "lesions")) == (None, 0)
    assert "not been assessed for effusion" in before["notes"]


def test_a_model_gets_a_new_class_only_with_an_example_to_learn_from(session):
    add_class(session.project, Modality.CT, "effusion")
    for seed in range(6):
        with session.open(phantom(seed=seed)) as opened:
            check(opened)
    plan = finetune.plan(session.project, Modality.CT)
    assert plan.classes.numbers == (1, 2)
    assert "no example of effusion" in str(plan)
    with session.open(only := plan.held[0].case.id) as opened:
        paint(opened, 3)
        check(opened)
    plan = finetune.plan(session.project, Modality.CT)
    assert (plan.classes.numbers, len(plan.held)) == ((1, 2, 3), 2)
    assert only in [each.case.id for each in plan.learn]


def test_a_tiff_in_the_screens_order_is_refused_and_one_in_the_sources_is_taken(session, tmp_path):
    with session.open(open_scan(save(slices(4), tmp_path / "series"))) as opened:
        case = opened.case
        for index, plane in enumerate(some_labels(case.scan)):
            case.propose(index, plane, plane * 0)
        opened.result().save(ours := tmp_path / "ours.tif")
        tifffile.imwrite(shown := tmp_path / "shown.tif", case.findings, photometric="minisblack")
        with pytest.raises(UserError, match="as the scan is shown"):
            labels_from(case, [shown])
        case.apply(labels_from(case, [ours]))
        np.testing.assert_array_equal(case.findings, some_labels(case.scan))


def test_one_path_stands_for_a_list_of_it(session, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(slices(2), tmp_path / "series")
    assert session.add("series").cases == [1]


def test_undoing_another_models_proposal_gives_the_first_its_credit_back(session):
    with session.open(phantom()) as opened:
        propose(opened)
        propose(opened, [1, 2], "new", seed=1)
        opened.case.undo()
        assert (opened.result().model, opened.result().gaps) == ("old", ())
        opened.case.redo()
        assert opened.result().model == "new"


def test_a_slice_that_was_approved_never_takes_a_later_models_proposal_unasked(session):
    with session.open(phantom()) as opened:
        propose(opened)
        check(opened, [0])
        propose(opened, [1, 2], "new", seed=1)
        check(opened)
        paint(opened)
        opened.case.apply(dab(opened.case, (3, 9, 9), 3, 1))
    with session.open(1) as opened:
        assert not opened.plan()[1]


def test_undoing_a_restore_brings_back_a_checked_case_as_checked(session):
    with session.open(phantom()) as opened:
        empty = opened.other(opened.reading)
        propose(opened)
        check(opened)
        opened.case.restore(empty)
        opened.case.undo()
    assert [each.whole for each in taught_cases(session.project)[0]] == [4]
