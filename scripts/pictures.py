"""Make the manual's pictures from the bundled samples: `python -m scripts.pictures`."""

import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from qtpy.QtWidgets import QDialog

from benchmarks.common import ROOT
from benchmarks.driver import RIGHT, Driver, spin
from benchmarks.series import long_series
from mcaunet_resources import CT_SAMPLE, FUNDUS_SAMPLE, SAMPLES
from napari_mcaunet.review.lesions import LesionMap
from napari_mcaunet.review.tools.brush import Limits
from napari_mcaunet.ui.panels.gallery import Gallery
from napari_mcaunet.workflow.session import Session

PICTURES = ROOT / "docs" / "pictures"


class Camera:
    def __init__(self, driver, scratch):
        self.driver, self.file = driver, scratch / "shot.png"

    def take(self, *, whole=False):
        self.driver.settle()
        self.driver.screenshot(self.file, None if whole else self.driver.station.canvas)
        picture = Image.open(self.file).convert("RGB")
        return picture if whole else ImageOps.fit(picture, (400, 410))

    def save(self, name, *pictures):
        pictures = pictures or [self.take(whole=True)]
        Image.fromarray(np.hstack(pictures)).save(PICTURES / f"{name}.jpg", quality=85)

    def before_and_after(self, name, *actions):
        """An action is a key, or a function."""
        before = self.take()
        for action in actions:
            action() if callable(action) else self.driver.key(action)
            self.driver.settle()
        self.save(name, before, self.take())
        while self.driver.station.case.undo():
            pass
        self.driver.key("Esc")


def on_ct(driver, camera):
    station, index = driver.station, driver.station.view.index
    for key in ("Up", "Up", "Down", "Down"):
        driver.key(key)
    lesions = sorted(
        LesionMap(station.case.findings[index : index + 1], station.case.scan.geometry).lesions,
        key=lambda each: -each.size,
    )
    glass, solid = (next((index, *each.point[1:]) for each in lesions if each.number == number) for number in (1, 2))
    ring = [(index, solid[1] + 75 * np.sin(turn), solid[2] + 75 * np.cos(turn)) for turn in np.linspace(0, 6.2, 12)]
    driver.move(solid)
    camera.save("review")
    driver.key("Shift+T")
    driver.panel.tabs.setCurrentIndex(1)
    spin(1)
    camera.save("side-outputs")
    driver.panel.tabs.setCurrentIndex(0)
    for key in ("Esc", "Alt+2", "S"):
        driver.key(key)
    frames = [camera.take()]
    for gesture in (driver.move, driver.drag):
        gesture(glass)
        frames.append(camera.take())
    driver.drag(solid, button=RIGHT)
    frames.append(camera.take())
    driver.key("Ctrl+Z")
    driver.key("A")
    driver.key("Up")
    frames.append(camera.take())
    frames[0].save(PICTURES / "clicks.gif", save_all=True, append_images=frames[1:], duration=1100, loop=0)
    camera.save("smart-click", *frames[1:3])
    while station.case.undo():
        pass
    driver.key("Esc")
    camera.before_and_after("whole-lesion", lambda: driver.move(solid), "D")
    camera.before_and_after("lasso", "Q", lambda: driver.drag(*ring, button=RIGHT))
    camera.before_and_after("carry", lambda: driver.move(glass), "R", "K", "Down")
    driver.key("Up")
    station.editor.set_brush(30, Limits(anatomy=True))
    camera.before_and_after("brush", "2", lambda: driver.drag((index, 230, 90), (index, 185, 190)))
    camera.before_and_after("doubt", "Shift+J", "J")
    station.view.fit()
    camera.before_and_after("sensitivity", "Alt+1", *"." * 7)
    driver.key("F1")
    (sheet,) = (each for each in station.window.findChildren(QDialog) if each.windowTitle() == "Keys")
    driver.screenshot(camera.file, sheet)
    Image.open(camera.file).convert("P", palette=Image.Palette.ADAPTIVE, colors=32).save(PICTURES / "keys.png")
    sheet.close()


def on_photograph(driver, camera):
    driver.key("PgDown")
    driver.settle()
    spin(1)
    camera.save("fundus")
    driver.key("G")
    driver.settle()
    for key in "KD":
        driver.key(key, driver.station.window.findChild(Gallery).crops)
    camera.save("gallery")


def main():
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        session = Session(Path(name, "project"), "simulated")
        for path in (long_series(Path(name, "series"), 9, [CT_SAMPLE]), FUNDUS_SAMPLE, SAMPLES):
            session.add([path])
        with closing(Driver.start(session)) as driver:
            driver.settle()
            on_ct(driver, camera := Camera(driver, Path(name)))
            on_photograph(driver, camera)


if __name__ == "__main__":
    main()
