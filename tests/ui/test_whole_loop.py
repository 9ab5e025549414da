"""Open, segment, look at the side outputs, correct, approve, reopen, fine-tune, and segment with the result."""

import numpy as np
import pytest

from benchmarks.driver import wait
from mcaunet_training.jobs.folder import State
from napari_mcaunet import segment
from napari_mcaunet.review.lesions import LesionMap
from napari_mcaunet.ui.panels.options import ModelSection
from napari_mcaunet.workflow.models import list_models
from tests.scans import state


@pytest.mark.parametrize(
    ("path", "wrong", "right"),
    [("ct-dicom/ricord-000082", 1, 2), ("idrid/1. Original Images/b. Testing Set/IDRiD_72.jpg", 2, 4)],
    ids=["ct", "fundus"],
)
def test_the_whole_loop(start, data, path, wrong, right):
    driver = start()
    driver.open(data / path)
    driver.press("Segment")
    driver.settle()
    station, case, index = driver.station, driver.station.case, driver.station.view.index
    first = case.findings.copy()
    np.testing.assert_array_equal(first, segment(data / path).findings)
    assert "CPU" in station.device_name or "float16" in station.device_name

    for side in (1, 2, 3, 4):
        driver.key("T")
        assert [layer.name for layer in driver.viewer.layers if layer.visible][1:] == [f"side output {side}"]
    assert np.asarray(driver.viewer.layers["side output 4"].data).any()
    driver.key("T")

    driver.key(f"Alt+{right}")
    lesions = LesionMap(case.findings[index : index + 1], case.scan.geometry).lesions
    largest = sorted((each for each in lesions if each.number == wrong), key=lambda each: -each.size)[0]
    driver.key("2")
    driver.drag(spot := (index, *largest.point[1:]), (index, spot[1] + 6, spot[2]))
    assert case.origins[0][spot] == 2
    case.undo()
    driver.key("4")
    station.layers.findings.contiguous = False
    station.view.jump(spot, 200)
    driver.drag(spot)
    corrected = (first[index] == wrong) & (case.findings[index] == right)
    assert corrected.sum() == np.count_nonzero(first[index] == wrong) > 500
    driver.key("A")
    assert case.is_approved(index)
    saved = state(case)
    driver.close()

    driver = start()
    station = driver.station
    assert state(station.case) == saved
    driver.panel.tabs.setCurrentIndex(2)
    panel = driver.panel.tabs.currentWidget().widget()
    wait(lambda: "1 approved image" in panel.plan.text())
    panel.form.minutes.value = 0.5
    driver.press("Fine-tune")
    wait(lambda: panel.curve.isVisible() and panel.curve.lines[0][0])
    driver.key("8")
    wait(lambda: station.learning.status[1] is State.DONE and panel.models.list.count() == 2, 300)
    driver.settle()

    tuned, section = list_models(station.session.project)[-1], ModelSection(station)
    section.form.model.value = tuned.hash
    driver.key("F5")
    driver.settle()
    prediction = station.case.prediction
    assert prediction.model == tuned.hash
    assert np.mean(prediction.findings(index)[corrected] == right) > 0.05
    np.testing.assert_array_equal(station.case.findings[index], case.findings[index])
