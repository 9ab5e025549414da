"""What a reader does by accident gives no wrong result."""

import time

import numpy as np
from PIL import Image
from qtpy.QtGui import QKeySequence
from qtpy.QtWidgets import QMenu

from benchmarks.driver import spin, wait
from mcaunet_resources import CT_SAMPLE, FUNDUS_SAMPLE
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.review.tools.brush import dab
from napari_mcaunet.ui import dialogs, navigation, segmenting
from napari_mcaunet.ui.keys import COMMANDS
from napari_mcaunet.workflow.session import Session
from tests.scans import photograph, save, slices


def test_no_key_is_taken_by_one_of_naparis_menus(start):
    actions = [action for menu in start().station.window.findChildren(QMenu) for action in menu.actions()]
    taken = {key.toString() for action in actions for key in action.shortcuts()}
    assert "Ctrl+O" in taken
    assert not taken & {QKeySequence(command.label).toString() for command in COMMANDS.values()}


def test_a_key_that_bounces_does_not_approve_the_next_case(start, tmp_path, monkeypatch):
    monkeypatch.setattr(navigation, "GLANCE", 600)
    for width in (400, 420):
        Image.fromarray(photograph(width)).save(tmp_path / f"{width}.png")
    driver = start(tmp_path / "400.png", tmp_path / "420.png")
    navigator = driver.station.navigator
    navigator.ahead.saver._last_sign = time.monotonic() - 20
    for _ in range(2):
        driver.key("Ctrl+Return")
        driver.settle()
    assert [row.status for row in navigator.worklist.shown] == ["approved", "new"]
    assert driver.station.current.reading.seconds < 20
    monkeypatch.setattr(navigation, "GLANCE", 0)
    driver.key("Ctrl+Return")
    assert driver.station.case.approved
    driver.settle()
    driver.key("Ctrl+Z")
    assert [row.status for row in navigator.worklist.shown] == ["approved", "in progress"]


def test_approving_after_a_cancelled_run_finishes_the_run_first(start, data):
    driver = start()
    driver.viewer.open(str(data / "ct-dicom/lidc-0001"), plugin="napari-mcaunet")
    wait(lambda: driver.station.opened)
    driver.station.cancel()
    driver.settle()
    assert not driver.station.case.proposed.all()
    driver.key("Ctrl+Return")
    driver.settle()
    assert driver.station.case.proposed.all()
    assert not driver.station.case.approved


def test_the_slider_fits_each_scan(start, tmp_path):
    driver = start(*(save(slices(count, patient=str(count)), tmp_path / str(9 - count)) for count in (7, 3)))
    assert driver.viewer.dims.nsteps[0] == 7
    driver.key("PgDown")
    driver.settle()
    assert driver.viewer.dims.nsteps[0] == 3
    assert driver.station.case.seen.tolist() == [False, True, False]


def test_the_users_layers_neither_mislead_nor_turn_the_next_case(start, tmp_path):
    from napari.layers._layer_actions import _duplicate_layer

    driver = start(save(slices(3), tmp_path / "series"))
    _duplicate_layer(driver.viewer.layers)
    own = driver.viewer.add_labels(np.zeros((3, 128, 128), np.uint8))
    for _ in range(2):
        driver.key("O")
    driver.open(FUNDUS_SAMPLE)
    assert driver.station.view.axes == (1, 2)
    assert driver.station.case.seen.all()
    assert (driver.viewer.layers["findings copy"].visible, own.visible) == (False, True)


def test_a_label_that_is_no_class_is_refused_and_the_tool_stays_in_hand(start, tmp_path):
    driver = start(save(slices(3), tmp_path / "series"))
    driver.station.navigator.add([FUNDUS_SAMPLE])
    driver.settle()
    driver.station.layers.findings.selected_label = 3
    spin(0.1)
    assert driver.station.layers.findings.selected_label == 1
    assert "no class" in driver.messages[-1]
    driver.key("S")
    driver.key("PgDown")
    driver.settle()
    assert driver.station.layers.image.rgb
    assert driver.station.pointer.tool.name == "SMART"


def test_blind_mode_exports_nothing_of_other_readers(start, tmp_path):
    driver = start(save(slices(2), tmp_path / "series"), blind=True)
    driver.panel.tabs.setCurrentIndex(3)
    for title in ("Journal", "nnU-Net"):
        driver.station.tell("")
        driver.press(title)
        assert "hidden in blind mode" in driver.messages[-1]


def test_an_adjudicator_is_asked_before_a_proposal_replaces_a_readers_work(start, tmp_path, monkeypatch):
    with Session(tmp_path / "project", "first").open(open_scan(CT_SAMPLE)) as opened:
        opened.case.apply(dab(opened.case, (0, 200, 150), 5, 1))
    questions = []
    monkeypatch.setattr(dialogs, "confirm", lambda parent, question, yes: questions.append(question))
    driver = start(adjudicating=True)
    driver.station.case.apply(dab(driver.station.case, (0, 9, 9), 3, 1))
    driver.key("Ctrl+Z")
    driver.key("Ctrl+Return")
    assert questions == ["These labels are the model's, and will count instead of those of first."]
    assert not driver.station.case.approved


def test_a_case_on_which_the_model_fails_can_still_be_approved(start, monkeypatch):
    def fail(*args, **options):
        raise UserError("Out of memory.")

    questions = []
    monkeypatch.setattr(segmenting, "propose", fail)
    monkeypatch.setattr(dialogs, "confirm", lambda parent, question, yes: not questions.append(question))
    driver = start(CT_SAMPLE)
    driver.key("Ctrl+Return")
    assert "The model failed on 1 slices" in questions[0]
    assert driver.station.case.approved
