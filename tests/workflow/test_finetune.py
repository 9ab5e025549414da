"""Hold-out, comparison, promotion and rollback, through a real store and real jobs."""

import itertools

import numpy as np
import pytest

from benchmarks.reader import correct_and_approve, labelled
from mcaunet_training.datasets.opening import gather
from mcaunet_training.jobs.runner import run_job
from mcaunet_training.recipe import Data, load_recipe
from napari_mcaunet import segment, train
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.model.card import read_card
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.workflow import finetune, models
from napari_mcaunet.workflow.comparison import Comparison, compare, most_changed
from napari_mcaunet.workflow.nnunet import export_nnunet
from napari_mcaunet.workflow.session import Session

CT = Modality.CT
QUICK = load_recipe("adapt-ct").changed(minutes=None, steps=40, crop=96, near_lesion=1, validation=0, blend=1)


@pytest.fixture(scope="module")
def patients(data):
    """One slice of each of twelve patients."""
    return list(
        {entry.patient: rest for entry, *rest in itertools.islice(labelled("ct-slices", "fold!=0"), 30)}.values()
    )[:12]


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path / "project", "simulated")


def tuned(session, recipe=QUICK):
    run_job(job := finetune.create_job(session.project, CT, recipe=recipe))
    return finetune.collect(session.project, job)


def test_patients_are_held_out_for_good_from_the_fifth_on(session, patients, tmp_path):
    project = session.project
    with pytest.raises(UserError, match="Nothing to learn"):
        finetune.create_job(project, CT)
    for scan, findings, anatomy in patients[:4]:
        correct_and_approve(session, scan, findings, anatomy)
    assert not finetune.plan(project, CT).held
    correct_and_approve(session, *patients[4])
    held = {each.case.key for each in finetune.plan(project, CT).held}
    model = tuned(session, QUICK.changed(steps=1))
    assert len(held) == 2
    assert held == set(model.card.training["held_out"])
    assert "Too few" in compare(project, model).verdict
    for each in patients[5:]:
        correct_and_approve(session, *each)
    assert held < {each.case.key for each in finetune.plan(project, CT).held}
    assert len(gather([Data(path=str(project.folder))], training=True)) == 10
    child = train(
        [project.folder],
        tmp_path / "child.safetensors",
        parent=model.path,
        recipe=QUICK.changed(steps=1),
        where=["split=train,test"],
    )
    assert len(read_card(child).training["cases"]) == 10
    assert not held & set(read_card(child).training["cases"])


def test_scrambled_labels_are_not_recommended_and_rollback_is_exact(session, patients):
    project, (*read, (untouched, _, _)) = session.project, patients
    for each in read:
        correct_and_approve(session, *each)
    learned = {each.case.key for each in finetune.plan(project, CT).learn}
    for scan, findings, anatomy in (each for each in read if each[0].key in learned):
        correct_and_approve(session, scan, np.roll(findings, 150, axis=1).swapaxes(1, 2), anatomy)
    candidate = tuned(session)
    comparison = compare(project, candidate)
    assert (comparison.patients, comparison.began_as_active) == (3, 3)
    assert not comparison.recommended
    assert "worse on" in comparison.verdict
    assert Comparison.from_dict(models.find_model(project, candidate.hash).comparison) == comparison
    assert [len(pictures) for *_, pictures in most_changed(project, candidate, comparison)] == [3, 3, 3]

    def proposals():
        with session.open(untouched) as new, session.open(1) as finished:
            new.segment()
            finished.segment()
            return new.case.findings, finished.case.findings

    before = proposals()
    models.promote(project, candidate)
    during = proposals()
    models.roll_back(project, CT)
    assert (during[0] != before[0]).any()
    np.testing.assert_array_equal(during[1], before[1])
    np.testing.assert_array_equal(proposals(), before)


def test_a_new_convention_is_learned_and_recommended(session, patients):
    for scan, findings, anatomy in patients[:11]:
        correct_and_approve(session, scan, np.uint8(2) * (findings > 0), anatomy)
    candidate = tuned(session, QUICK.changed(crop=256, steps=20))
    assert compare(session.project, candidate).recommended
    result = segment(patients[11][0], candidate.path)
    assert np.count_nonzero(result.findings == 2) > 10 * np.count_nonzero(result.findings == 1)


def test_a_readers_own_class_is_learned_and_travels_with_the_model(session, patients, tmp_path):
    assert models.add_class(session.project, CT, "pleural effusion").numbers == (1, 2, 3)
    scan, findings, anatomy = patients[0]
    correct_and_approve(session, scan, np.where(findings > 0, 3, 0).astype(np.uint8), anatomy)
    model = tuned(session, QUICK.changed(steps=60))
    assert np.mean(segment(scan, model.path).findings[findings > 0] == 3) > 0.3
    models.export_model(model, path := tmp_path / "shared.safetensors")
    colleague, clashing = Project.create(tmp_path / "colleague"), Project.create(tmp_path / "clashing")
    assert models.import_model(colleague, path).hash == model.hash
    assert colleague.classes(CT).finding(3).name == "pleural effusion"
    models.add_class(clashing, CT, "nodule")
    with pytest.raises(UserError, match="Class 3 is 'pleural effusion'"):
        models.import_model(clashing, path)


def test_the_most_useful_cases_come_first_and_a_project_exports_for_nnunet(session, patients, tmp_path):
    for scan, *_ in patients[:5]:
        session.open(scan).close()
    correct_and_approve(session, *patients[0])
    doubts = [row.doubt for row in session.by_usefulness()]
    assert doubts == sorted(doubts, reverse=True)
    assert len(set(doubts)) == 4
    assert not export_nnunet(session.project, tmp_path / "set", CT)
    import nibabel

    np.testing.assert_array_equal(
        nibabel.load(tmp_path / "set/labelsTr/case_00001.nii.gz").get_fdata().T, patients[0][1]
    )
