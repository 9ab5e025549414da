"""The reading station, by mouse and keys."""

import contextlib

import dask.array
import napari
import numpy as np
import pytest
from PIL import Image
from qtpy.QtCore import QTimer
from qtpy.QtTest import QTest
from qtpy.QtWidgets import QApplication, QDialog, QListWidget
from superqt import QCollapsible

from benchmarks.driver import RIGHT, Driver, spin, wait
from mcaunet_resources import CT_SAMPLE, FUNDUS_SAMPLE
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.labels import read_labels
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.imaging.writing import write_labels
from napari_mcaunet.review.lesions import LesionMap
from napari_mcaunet.ui import dialogs
from napari_mcaunet.ui.canvas import captions
from napari_mcaunet.ui.keys import COMMANDS
from napari_mcaunet.ui.panels.gallery import Gallery
from napari_mcaunet.ui.panels.history import HistorySection
from napari_mcaunet.ui.panels.lesions import LesionsTab
from napari_mcaunet.ui.panels.worklist import WorklistPanel
from napari_mcaunet.workflow.session import Session
from tests.scans import CT, photograph, save, slices, some_labels, state


@pytest.fixture
def scans(tmp_path):
    return [save(slices(4, 2, patient), tmp_path / "scans" / patient) for patient in ("P1", "P2", "P3")]


def largest(case, index):
    lesion = max(LesionMap(case.findings[index : index + 1], case.scan.geometry).lesions, key=lambda each: each.size)
    return (index, *lesion.point[1:])


def answer(action):
    """Do something to the next dialog, once it is up."""

    def attempt():
        if (dialog := QApplication.activeModalWidget()) is None:
            QTimer.singleShot(20, attempt)
        else:
            action(dialog)

    QTimer.singleShot(20, attempt)


def test_a_worklist_by_keyboard(start, scans):
    driver = start(*scans)
    station = driver.station
    assert station.navigator.ahead.case.proposed.all()
    assert "P1" in captions.banner(station)[0][0]
    driver.key("N")
    assert "P1" not in captions.banner(station)[0][0]
    answer(lambda box: box.reject())
    driver.key("Ctrl+Return")
    assert not station.case.approved
    for key in ("Up", "Up", "Down", "Down", "Down", "Ctrl+Return"):
        driver.key(key)
    driver.settle()
    assert station.case.scan.details.patient_id == "P2"
    driver.key("Shift+Q")
    driver.key("Ctrl+Z")
    driver.key("PgUp")
    driver.settle()
    assert "APPROVED" in captions.banner(station)[1][0]
    assert [row.status for row in station.navigator.worklist.shown] == ["approved", "flagged", "new"]
    panel = station.window.findChild(WorklistPanel)
    panel.table.sortByColumn(0, panel.table.horizontalHeader().sortIndicatorOrder().__class__(1))
    panel.search.setText("p2")
    assert [row.patient_id for row in station.navigator.worklist.shown] == ["P2"]
    driver.key("Up")
    driver.key("Ctrl+2")
    view = station.view.state()
    driver.close()
    again = start().station
    assert (again.case.scan.details.patient_id, again.view.state()) == ("P1", view)


def test_the_visible_slice_comes_first_and_approval_waits(start, data):
    driver = start()
    driver.viewer.open(str(data / "ct-dicom/lidc-0001"), plugin="napari-mcaunet")
    wait(lambda: driver.station.opened)
    case, order = driver.station.case, []
    case.listeners.append(lambda event: order.extend(event.slices))
    COMMANDS["A"](driver.station)
    assert "waits" in driver.messages[-1]
    wait(lambda: len(order) > 2)
    driver.station.cancel()
    driver.settle()
    assert order[:3] == [12, 11, 13]
    assert not case.proposed.all()
    assert case.approvals == [None] * 24


@pytest.mark.parametrize("turns", [0, 1, 2])
def test_a_stroke_in_any_plane_lands_under_the_mouse_and_is_one_undo_step(start, scans, turns):
    driver = start(scans[0])
    case, before = driver.station.case, state(driver.station.case)
    for key in ["O"] * turns + ["Alt+2", "2"]:
        driver.key(key)
    ends = [[(2, 128, 90), (2, 128, 128)], [(1, 128, 90), (2, 128, 128)], [(1, 90, 128), (2, 128, 128)]][turns]
    driver.drag(*ends)
    assert [(case.findings[end], case.origins[0][end]) for end in ends] == [(2, 2)] * 2
    driver.key("Ctrl+Z")
    assert state(case) == before


def test_each_tool_by_its_key_is_one_undo_step(start, scans):
    driver = start(scans[0])
    case = driver.station.case
    point, before = largest(case, 2), state(case)
    ring = [(2, point[1] + down, point[2] + across) for down, across in ((-70, -45), (-70, 45), (60, 45), (60, -45))]
    driver.key(f"Alt+{3 - case.findings[point]}")
    driver.station.editor.smallest = 3000
    for keys, gesture in [
        (["S"], lambda: driver.drag(point)),
        (["S"], lambda: driver.drag(point, (2, point[1] + 8, point[2]), button=RIGHT)),
        (["Q"], lambda: driver.drag(*ring, button=RIGHT)),
        *(([key], None) for key in ("D", "Shift+D", "R", "Shift+R", "Shift+K")),
        ([".", "."], None),
        (["Alt+,", "Alt+,"], None),
        (["T", "T", "T", "U"], None),
        (["Shift+T", "Shift+U"], None),
    ]:
        driver.move(point)
        for key in keys:
            driver.key(key)
        if gesture:
            gesture()
        driver.settle()
        assert state(case) != before, (keys, driver.messages[-1])
        driver.key("Ctrl+Z")
        assert state(case) == before, keys
        driver.key("Esc")
    driver.move(point)
    driver.key("D")
    deleted = case.findings.copy()
    driver.key("K")
    driver.settle()
    assert np.count_nonzero(case.findings[1]) < np.count_nonzero(deleted[1])
    assert np.asarray(driver.viewer.layers["comparison"].data[1]).any()


def test_hover_previews_the_wheel_sizes_and_the_ruler_measures(start):
    driver = start(CT_SAMPLE)
    station = driver.station
    point, zoom = largest(station.case, 0), station.view.camera.zoom
    driver.key("S")
    driver.move(point)
    wait(lambda: station.glass.sketch)
    small = np.ptp(np.concatenate(station.glass.sketch), axis=0).sum()
    for _ in range(3):
        driver.wheel(point, 1)
    assert np.ptp(np.concatenate(station.glass.sketch), axis=0).sum() > small
    assert (station.view.camera.zoom, station.case.is_edited(0)) == (zoom, False)
    assert captions.read_out(station).startswith(f"{station.case.scan.pixels[point]} HU · ")
    driver.key("Shift+W")
    driver.drag((0, 100, 100), (0, 100, 300))
    assert float(station.glass.sketch_text.removesuffix(" mm")) == pytest.approx(200 * 0.693, abs=1)
    driver.key("W")
    driver.drag((0, 100, 100), (0, 100, 200))
    assert np.ptp(station.layers.image.contrast_limits) > 2000
    driver.key("H", action=QTest.keyPress)
    assert not station.layers.findings.visible
    driver.key("H", action=QTest.keyRelease)
    assert station.layers.findings.visible


def test_what_is_drawn_follows_every_edit_without_a_full_refresh(start):
    driver = start(CT_SAMPLE)
    for outline in (False, True):
        if outline:
            driver.key("Shift+H")
        before = driver.viewer.screenshot(flash=False)
        driver.move(largest(driver.station.case, 0))
        driver.key("D")
        patched = driver.viewer.screenshot(flash=False)
        driver.station.layers.findings.refresh()
        assert (patched != before).any()
        np.testing.assert_array_equal(patched, driver.viewer.screenshot(flash=False))


def test_a_photograph_has_its_gallery_walk_views_and_fovea(start):
    driver = start(FUNDUS_SAMPLE)
    station, case = driver.station, driver.station.case
    driver.key("G")
    driver.settle()
    crops = station.window.findChild(Gallery).crops
    spots = crops.model().spots[:3]
    for key in ("K", "D", "3"):
        driver.key(key, crops)
    assert [case.findings[spot.point] for spot in spots] == [spots[0].number, 0, 3]
    driver.key("Ctrl+Z", crops)
    assert not case.origins[0][spots[2].point]
    driver.key("G", crops)
    driver.key("W")
    assert (station.view.camera.zoom, driver.messages[-1][:10]) == (1, "Field 1 of")
    driver.key("Ctrl+2")
    driver.settle()
    assert np.ptp(station.layers.image.data, axis=2).max() == 0
    driver.key("J")
    driver.settle()
    assert "Doubtful place 1" in driver.messages[-1]
    station.view.fit()
    driver.key("Shift+S")
    driver.drag((0, 1500, 2600))
    assert station.current.reading.fovea == pytest.approx([1500, 2600], abs=10)


def test_napari_cannot_lose_or_move_the_labels(start, scans):
    driver = start(scans[0])
    viewer, layer, case = driver.viewer, driver.station.layers.findings, driver.station.case
    theirs = viewer.add_image(np.eye(8), name="mine")
    viewer.layers.selection.active = layer
    driver.key("7")
    driver.key("Ctrl+Del")
    assert (layer.mode, layer in viewer.layers) == ("pan_zoom", True)
    layer.data[0, :5] = 2
    layer.data = np.where(layer.data == 1, 2, layer.data)
    assert case.origins[0][0, :5].all()
    assert not (case.findings == 1).any()
    with pytest.raises(ValueError, match="read-only"):
        layer.data[1][:] = 1
    expected = state(case)
    viewer.layers.remove(layer)
    driver.settle()
    assert list(viewer.layers) == [theirs]
    driver.open(scans[0])
    assert state(driver.station.case) == expected


def test_a_vanished_project_shows_at_once_blocks_leaving_and_can_be_rescued(start, scans, tmp_path, monkeypatch):
    driver = start(*scans)
    station, case = driver.station, driver.station.case
    station.session.project.folder.rename(tmp_path / "gone")
    driver.move(largest(case, 2))
    driver.key("D")
    wait(lambda: "NOT SAVED" in captions.banner(station)[-1][0])
    driver.key("PgDown")
    driver.settle()
    answer(lambda box: box.reject())
    station.window.close()
    assert (station.case, station.window.isVisible()) == (case, True)
    monkeypatch.setattr(dialogs, "choose_folder", lambda *args: tmp_path / "rescue")
    spin(0.3)
    driver.press("Not saved")
    driver.close()
    with Session(tmp_path / "rescue", "simulated").open(1) as opened:
        assert state(opened.case) == state(case)


def test_labels_go_out_through_save_and_come_in_by_dropping(start, scans, tmp_path):
    driver = start(scans[0])
    case, layers = driver.station.case, driver.viewer.layers
    for name, expected in (
        ("a.nii.gz", case.findings),
        ("a.dcm", case.findings),
        ("a.seg.nrrd", case.prediction.findings(1, (2,))),
    ):
        layers["side output 3" if "nrrd" in name else "findings"].save(str(tmp_path / name), plugin="napari-mcaunet")
        written = read_labels([tmp_path / name], case.scan, CT).label_map(CT.findings, case.scan.shape)
        np.testing.assert_array_equal(written[1] if "nrrd" in name else written, expected)
    labels = some_labels(case.scan)
    write_labels(tmp_path / "theirs.nii.gz", case.scan, np.where(labels == 2, np.uint8(9), labels), CT)

    def choose(dialog):
        from qtpy.QtWidgets import QComboBox

        dialog.findChild(QComboBox).setCurrentText("consolidation")
        dialog.accept()

    answer(choose)
    driver.open(tmp_path / "theirs.nii.gz")
    driver.key("F5")
    driver.settle()
    np.testing.assert_array_equal(case.findings, labels)


def test_a_folder_of_series_offers_a_choice_and_other_pictures_are_refused(start, scans, tmp_path):
    driver = start()

    def choose(dialog):
        choices = dialog.findChild(QListWidget)
        wait(lambda: not choices.item(2).icon().isNull())
        choices.setCurrentRow(1)
        dialog.accept()

    answer(choose)
    driver.open(scans[0].parent)
    assert driver.station.case.scan.details.patient_id == "P2"
    Image.fromarray(photograph()[..., ::-1]).save(tmp_path / "sea.png")
    with pytest.raises(UserError, match="not a fundus"):
        driver.open(tmp_path / "sea.png")


def test_the_plugin_in_plain_napari_takes_samples_and_other_plugins_layers(scans):
    viewer = napari.Viewer()
    viewer.open_sample("napari-mcaunet", "ct")
    for name in ("Review", "Worklist", "Fine-tune"):
        viewer.window.add_plugin_dock_widget("napari-mcaunet", name)
    driver = Driver(viewer)
    with contextlib.closing(driver):
        driver.settle()
        assert viewer.layers["findings"].data.any()
        pixels = open_scan(scans[0]).pixels
        theirs = viewer.add_image(dask.array.from_array(pixels), scale=(2.5, 1.4, 1.5), name="lazy")
        answer(lambda dialog: dialog.accept())
        for _ in range(2):  # the second time, nothing is asked
            viewer.layers.selection.active = theirs
            driver.key("F5")
            driver.settle()
            assert not driver.messages[-1]
        scan = driver.station.case.scan
        np.testing.assert_array_equal(scan.pixels, pixels)
        assert (scan.geometry.spacing, theirs.visible) == (pytest.approx((2.5, 1.4, 1.5)), True)
        assert driver.station.case.findings.any()


def test_an_adjudicator_compares_and_takes_a_readers_labels(start, scans):
    blind = start(scans[0], reader="first", blind=True)
    assert not blind.station.case.findings.any()
    blind.key("2")
    blind.drag((2, 30, 128))
    expected = blind.station.case.findings.copy()
    blind.close()
    driver = start(reader="second", adjudicating=True)
    section = HistorySection(driver.station)
    section.refresh()
    driver.settle()
    section.list.setCurrentRow(0)
    section.compare()
    driver.settle()
    assert driver.viewer.layers["comparison"].data[2][30, 128] == 1
    section.restore()
    driver.settle()
    np.testing.assert_array_equal(driver.station.case.findings, expected)


def test_every_part_of_the_panel_opens_and_fits_a_small_screen(start):
    driver = start(CT_SAMPLE)
    for tab in range(driver.panel.tabs.count()):
        driver.panel.tabs.setCurrentIndex(tab)
        area = driver.panel.tabs.currentWidget()
        for section in area.findChildren(QCollapsible):
            section.toggleButton().click()
            assert section.content().layout().count() == 1
        driver.settle()
        assert area.widget().width() <= area.viewport().width()
    driver.key("F1")
    (sheet,) = (each for each in driver.station.window.findChildren(QDialog) if each.windowTitle() == "Keys")
    assert sheet.width() > sheet.layout().itemAt(0).widget().sizeHint().width()
    for widget in (sheet, driver.station.window):
        assert widget.minimumSizeHint().width() <= 1366
        assert widget.minimumSizeHint().height() <= 768


@pytest.mark.parametrize(
    ("hide", "show"),
    [
        (lambda driver: driver.key("T"), lambda driver: driver.key("Esc")),
        (
            lambda driver: driver.key("H", action=QTest.keyPress),
            lambda driver: driver.key("H", action=QTest.keyRelease),
        ),
        (
            lambda driver: setattr(driver.station.layers.findings, "opacity", 0),
            lambda driver: setattr(driver.station.layers.findings, "opacity", 0.5),
        ),
    ],
    ids=["side output", "held key", "opacity"],
)
def test_a_slice_is_seen_only_with_its_findings_on_view(start, scans, hide, show):
    driver = start(scans[0])
    hide(driver)
    for key in ("Up", "Up", "A"):
        driver.key(key)
    assert driver.station.case.seen.tolist() == [False, False, True, False]
    assert not driver.station.case.is_approved(0)
    show(driver)
    assert driver.station.case.seen.tolist() == [True, False, True, False]


def test_a_new_threshold_reaches_every_slice_before_the_case_is_left(start, scans):
    driver = start(scans[0])
    case = driver.station.case
    driver.station.editor.nudge_offset(3)
    driver.station.close_case()
    np.testing.assert_array_equal(case.findings, [case.threshold.findings(case.prediction, at) for at in range(4)])
    assert case.threshold.offsets == {1: 3}


def test_the_lesions_table_shows_every_figure_whole(start):
    driver = start(FUNDUS_SAMPLE)
    driver.panel.tabs.setCurrentIndex(1)
    wait(lambda: driver.station.measuring.result)
    spin(0.2)
    table, (_, *rows) = driver.panel.findChild(LesionsTab).tables[0], driver.station.measuring.result.tables()[0]
    assert table.horizontalHeader().length() == table.viewport().width()
    for at in range(1, 5):
        assert table.columnWidth(at) > max(table.fontMetrics().horizontalAdvance(row[at]) for row in rows)
