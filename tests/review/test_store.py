"""Nothing is lost, and nothing unchecked is taught."""

import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.review.agreement import agreement
from napari_mcaunet.review.store.cases import MovedScanError
from napari_mcaunet.review.store.journal import export_journal, read_journal
from napari_mcaunet.review.store.project import Project, StoreError
from napari_mcaunet.review.store.readings import list_readings, list_revisions
from napari_mcaunet.review.teaching import lessons, taught_cases
from napari_mcaunet.review.tools.brush import dab
from napari_mcaunet.workflow.models import add_class
from napari_mcaunet.workflow.session import Session
from tests.scans import CT, phantom, save, slices, state


@pytest.fixture
def session(tmp_path):
    return Session(tmp_path / "project", "first")


def paint(opened, point=(1, 20, 20), value=1, radius=4):
    opened.case.apply(dab(opened.case, point, radius, value))


def test_an_edit_reaches_the_disk_by_itself(session):
    with session.open(phantom()) as opened:
        paint(opened)
        deadline = time.monotonic() + 20
        while not list_revisions(session.project, opened.reading) and time.monotonic() < deadline:
            time.sleep(0.05)
        assert state(opened.other(opened.reading)) == state(opened.case)


def test_every_revision_can_be_restored_and_the_restoring_undone(session):
    with session.open(phantom()) as opened:
        states = []
        for work in (lambda: paint(opened), lambda: opened.approve([1]), lambda: paint(opened, value=2)):
            work()
            opened.saver.flush()
            states.append(state(opened.case))
        for revision, expected in zip(list_revisions(session.project, opened.reading), states[::-1], strict=True):
            opened.case.restore(opened.other(opened.reading, revision.id))
            assert state(opened.case) == expected
        opened.case.undo()
        assert state(opened.case) == states[1]


def test_moved_scans_are_found_again_and_no_file_name_holds_the_patients(session, tmp_path):
    folder = save(slices(), tmp_path / "Phantom")
    with session.open(open_scan(folder)) as opened:
        paint(opened)
        opened.segment()
    save(slices(patient="other"), tmp_path / "moved" / "unrelated")
    folder.rename(tmp_path / "moved" / "here")
    with pytest.raises(MovedScanError):
        session.open(opened.row.id)
    assert session.add([tmp_path / "moved"], known_only=True).cases == [opened.row.id]
    with session.open(opened.row.id) as again:
        assert state(again.case) == state(opened.case)
    assert not [path for path in session.project.folder.rglob("*") if "phantom" in path.name.lower()]


def test_work_stays_in_memory_when_the_share_vanishes_and_can_be_saved_elsewhere(session, tmp_path):
    opened = session.open(phantom())
    paint(opened)
    opened.saver.flush()
    session.project.folder.rename(tmp_path / "gone")
    paint(opened, (2, 9, 9), 2)
    with pytest.raises(StoreError):
        opened.close()
    assert "cannot be written" in opened.saver.failure
    assert not session.project.folder.exists()
    opened.move_to(Project.create(tmp_path / "rescue"))
    opened.close()
    with Session(tmp_path / "rescue", "first").open(1) as again:
        assert state(again.case) == state(opened.case)


def test_a_full_disk_loses_nothing_once_there_is_room(session, monkeypatch):
    connect = sqlite3.connect

    def full(*args, **options):
        db = connect(*args, **options)
        db.execute("PRAGMA max_page_count = 1")
        return db

    with session.open(phantom((4, 200, 200))) as opened:
        with monkeypatch.context() as patch:
            patch.setattr(sqlite3, "connect", full)
            opened.case.propose(0, *np.random.default_rng(0).integers(0, 2, (2, 200, 200), np.uint8))
            with pytest.raises(StoreError, match="disk is full"):
                opened.saver.flush()
        opened.saver.flush()
        assert not opened.saver.failure
        assert state(opened.other(opened.reading)) == state(opened.case)


def test_two_processes_never_overwrite_each_other(session):
    script = """
import sys, napari_mcaunet
from napari_mcaunet.review.tools.brush import dab
with napari_mcaunet.Session(sys.argv[1], sys.argv[2]).open(1) as opened:
    opened.case.apply(dab(opened.case, (0, 9, 9), 3, 2))
"""
    with session.open(phantom()) as opened:
        paint(opened)
        same, other = (
            subprocess.run([sys.executable, "-c", script, session.project.folder, name], capture_output=True, text=True)
            for name in ("first", "second")
        )
    assert "open in another window" in same.stderr
    assert other.returncode == 0
    assert [opened.other(each).findings.max() for each in list_readings(session.project)] == [1, 2]


def test_the_journal_only_grows_and_exports_text_as_text(tmp_path):
    session = Session(tmp_path / "project", "=cmd()")
    with session.open(phantom()) as opened:
        paint(opened)
        opened.approve()
    assert [(each.action, each.slices) for each in read_journal(session.project)] == [("brush", 1), ("approve", 4)]
    with pytest.raises(StoreError, match="append-only"), session.project.write() as db:
        db.execute("DELETE FROM journal")
    export_journal(session.project, tmp_path / "journal.csv")
    assert ",'=cmd()," in (tmp_path / "journal.csv").read_text(encoding="utf-8-sig")


def test_a_project_is_private_unless_shared_and_a_newer_one_is_refused(session):
    folder = session.project.folder
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    Project.create(folder, shared=True)
    assert all(
        path.stat().st_mode & stat.S_IWGRP
        for path in (folder, folder / "project.sqlite", session.project.subfolder("jobs"))
    )
    with session.project.write() as db:
        db.execute("PRAGMA user_version = 7")
    with pytest.raises(UserError, match="project format 7"):
        Project(folder)


def test_a_project_of_format_1_opens_whole(tmp_path):
    session = Session(shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "old"), "first")
    (row,) = session.cases()
    assert (row.status, row.comment) == ("in progress", "motion")
    with session.open(row.id) as opened:
        assert opened.case.approvals == [None, (1, 2), None, None]
        assert np.bincount(opened.case.findings.ravel()).tolist()[1:] == [49, 400]
        assert np.count_nonzero(opened.case.origins[0]) == 49
        assert opened.case.seen.tolist() == [False, True, False, False]
        assert len(list_revisions(session.project, opened.reading)) == 2


def test_only_seen_approved_slices_and_set_pixels_are_taught(session):
    with session.open(phantom()) as opened:
        for index in range(4):
            opened.case.propose(index, *np.ones((2, 48, 48), np.uint8))
        paint(opened, (2, 20, 20), 0)
        opened.case.seen[[0, 3]] = True
        opened.approve([0, 1, 2])
    wider = add_class(session.project, Modality.CT, "pleural effusion")
    whole, strokes = lessons(session.project, opened.reading, (48, 48))
    assert (whole.index, strokes.index) == (0, 2)
    assert whole.masks(wider)[1].ravel().tolist() == [True, True, False, True]
    present, known = strokes.masks(CT)
    assert known.sum(axis=(1, 2)).tolist() == [49, 49, 0]
    assert not (present & known).any()


def test_readers_in_dispute_are_left_out_until_adjudicated(session):
    for name, radius in (("first", 4), ("second", 6)):
        with Session(session.project, name).open(phantom()) as opened:
            paint(opened, radius=radius)
            opened.case.seen[:] = True
            opened.approve()
    taught, disputed = taught_cases(session.project)
    assert (len(taught), len(disputed)) == (0, 1)
    from sklearn.metrics import cohen_kappa_score

    readings = list_readings(session.project)
    first, _ = agreement(session.project, [readings], CT)
    assert first.dice == pytest.approx(2 * 49 / (49 + 113))
    assert first.kappa == pytest.approx(cohen_kappa_score(*(opened.other(each).findings.ravel() for each in readings)))
    with Session(session.project, "third", adjudicating=True).open(1) as opened:
        opened.case.restore(opened.other(readings[1]))
        opened.case.seen[:] = True
    assert taught_cases(session.project)[0][0].reading.reader == "(adjudicated)"
    assert read_journal(session.project)[-1].reader == "third"


def test_a_blind_reader_sees_neither_model_nor_colleagues(session, tmp_path):
    scan = open_scan(save(slices(2), tmp_path / "series"))
    for name in ("first", "second"):
        with Session(session.project, name).open(scan) as opened:
            opened.segment()
            if name == "second":
                paint(opened)
    blind = Session(session.project, "first", blind=True)
    assert (blind.cases()[0].readers, blind.cases()[0].burden) == ("", None)
    with blind.open(1) as opened:
        assert not opened.case.findings.any()
        for forbidden in (opened.segment, lambda: opened.other(list_readings(session.project)[1])):
            with pytest.raises(UserError, match="blind"):
                forbidden()
