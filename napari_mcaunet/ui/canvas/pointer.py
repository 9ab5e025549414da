"""What the mouse does on the canvas when one of our tools is chosen."""

from collections.abc import Iterator
from enum import Enum
from typing import TYPE_CHECKING, Any

import numpy as np
from qtpy.QtCore import QTimer
from skimage.measure import find_contours

from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.review.edits import Edit
from napari_mcaunet.review.lesions import Point
from napari_mcaunet.review.tools.smart_click import SIZES, smart_click
from napari_mcaunet.review.tools.whole_lesions import relabel_inside
from napari_mcaunet.ui.canvas.captions import length_unit

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station

_RIGHT, _MIDDLE = 2, 3
_CLICK_WITHIN = 4
"""A drag shorter than this on the screen is a click."""


class Tool(Enum):
    """Each value is the hint that the panel shows."""

    NONE = ""
    SMART = "Click or scribble to mark, right-click to remove. Wheel: size. Shift+drag: pan. Shift+wheel: zoom."
    LASSO = "Draw round lesions: the left button gives them the chosen class, the right one deletes them."
    RULER = "Drag to measure."
    WINDOW = "Drag across for the window's width, and up or down for its level."
    FOVEA = "Click on the fovea."


class Pointer:
    def __init__(self, station: "Station") -> None:
        self._station, self._glass = station, station.glass
        self.tool, self.size = Tool.NONE, 0
        self._rest = QTimer(station, singleShot=True, interval=40, timeout=self._preview)
        viewer = station.viewer
        viewer.mouse_drag_callbacks.append(self._on_drag)
        viewer.mouse_move_callbacks.append(self._on_move)
        viewer.mouse_wheel_callbacks.append(self._on_wheel)
        viewer.layers.selection.events.active.connect(self.follow_napari)

    def choose(self, tool: Tool) -> None:
        """Choosing a tool again puts it down."""
        tool, findings = Tool.NONE if tool is self.tool else tool, self._station.layers.findings
        self.tool = Tool.NONE
        self._station.viewer.layers.selection.active, findings.mode = findings, "pan_zoom"
        self.tool = tool
        self._apply()
        self._station.tell(tool.value)

    def choose_napari_mode(self, mode: str) -> None:
        layers, selection = self._station.layers, self._station.viewer.layers.selection
        layer = selection.active = layers.anatomy if selection.active is layers.anatomy else layers.findings
        layer.mode = "pan_zoom" if layer.mode == mode else mode

    def follow_napari(self) -> None:
        """One of napari's own tools, or another layer, puts ours down."""
        layers = self._station.layers
        if self._station.opened and layers.findings is not None and not layers.changing:
            if (
                self._station.viewer.layers.selection.active is not layers.findings
                or layers.findings.mode != "pan_zoom"
            ):
                self.tool = Tool.NONE
            self._apply()

    def _apply(self) -> None:
        findings = self._station.layers.findings
        if findings.mode == "pan_zoom":
            findings.mouse_pan = self.tool is Tool.NONE
            findings.cursor = "standard" if self.tool is Tool.NONE else "cross"
        findings.mouse_zoom = self.tool is not Tool.SMART
        self._glass.set_sketch([])
        self._station.view_changed.emit()

    def _on_move(self, viewer: Any, event: Any) -> None:
        if self._station.opened is not None:
            self._station.current.saver.note_activity()
            self._glass.update()
            if self.tool is Tool.SMART and not event.is_dragging:
                self._rest.start()

    def _on_wheel(self, viewer: Any, event: Any) -> None:
        if self.tool is not Tool.SMART or "Control" in event.modifiers or self._station.opened is None:
            return
        turn = int(np.sign(event.delta[1] or event.delta[0]))
        if "Shift" in event.modifiers:
            camera, factor = self._station.view.camera, 1.2**turn
            anchor = np.asarray(event.position)[list(viewer.dims.displayed)]
            camera.center, camera.zoom = tuple(anchor + (camera.center[-2:] - anchor) / factor), camera.zoom * factor
        else:
            self.size = min(max(self.size + turn, SIZES[0]), SIZES[-1])
            self._preview()

    def _preview(self) -> None:
        """On a pixel that has the chosen class already, it shows what a right-click would remove."""
        station = self._station
        if station.opened is None or self.tool is not Tool.SMART:
            return
        point, case = station.view.pixel(station.viewer.cursor.position), station.case
        if point is None or not station.view.axial or not (case.prediction and case.prediction.done[point[0]]):
            self._glass.set_sketch([])
            return
        value = station.editor.value * (case.findings[point] != station.editor.value)
        lines = _outline(smart_click(case, [point], value, self.size), case.scan.shape[2])
        self._glass.set_sketch(
            lines, case.classes.finding(value).colour if value else "white", f"size {self.size:+}" if self.size else ""
        )

    def _on_drag(self, viewer: Any, event: Any) -> Iterator[None]:
        opened, tool, button = self._station.opened, self.tool, event.button
        if opened is None or tool is Tool.NONE or viewer.dims.ndisplay == 3:
            return
        self._rest.stop()
        panning = button == _MIDDLE or "Shift" in event.modifiers
        path, start, last, reach = (
            [self._station.layers.to_data(event.position)],
            np.array(event.pos),
            np.array(event.pos),
            0.0,
        )
        yield
        while event.type == "mouse_move" and self._station.opened is opened:
            moved, last = event.pos - last, np.array(event.pos)
            reach = max(reach, float(np.hypot(*(last - start))))
            path.append(self._station.layers.to_data(event.position))
            self._pan(moved) if panning else self._dragging(tool, path, moved)
            yield
        if not panning and self._station.opened is opened:
            with self._station.reporting():
                self._finish(
                    tool,
                    path if reach > _CLICK_WITHIN else path[:1],
                    0 if button == _RIGHT else self._station.editor.value,
                )

    def _pan(self, moved: Any) -> None:
        view = self._station.view
        view.camera.center = tuple(view.camera.center[-2:] - moved[::-1] * view.signs / view.camera.zoom)

    def _dragging(self, tool: Tool, path: list[Any], moved: Any) -> None:
        if tool is Tool.RULER:
            length = np.linalg.norm(np.subtract(path[-1], path[0]) * self._station.case.scan.geometry.spacing)
            self._glass.set_sketch([[path[0], path[-1]]], text=f"{length:.1f} {length_unit(self._station)}")
        elif tool is Tool.WINDOW:
            image = self._station.layers.image
            low, high = image.contrast_limits
            level, width = (low + high) / 2 + moved[1] * (high - low) / 400, max((high - low) * 1.005 ** moved[0], 2)
            image.contrast_limits = (level - width / 2, level + width / 2)
            self._station.tell(f"Width {width:.0f}, level {level:.0f}.")
        else:
            self._glass.set_sketch([path])

    def _finish(self, tool: Tool, path: list[Any], value: int) -> None:
        station, case = self._station, self._station.case
        if tool in (Tool.RULER, Tool.WINDOW):
            return
        self._glass.set_sketch([])
        if not station.view.axial:
            raise UserError("This tool works on axial slices; the brush works in every plane.")
        pixels = (station.view.pixel(station.layers.to_world(each)) for each in path)
        points: list[Point] = [each for each in pixels if each and each[0] == station.view.index]
        if tool is Tool.LASSO and len(path) > 2:
            station.editor.apply(relabel_inside(case, station.view.index, [each[1:] for each in path], value))
        elif tool is Tool.SMART and points:
            station.editor.apply(smart_click(case, points, value, self.size))
        elif tool is Tool.FOVEA and points:
            station.current.reading.fovea = list(points[-1][1:])
            station.measuring.request()
            self.choose(Tool.NONE)


def _outline(edit: Edit, columns: int) -> list[Any]:
    at = np.stack(np.divmod(np.concatenate([change.where for change in edit.changes]), columns), axis=1)
    corner = at.min(axis=0) - 1
    mask = np.zeros(at.max(axis=0) - corner + 2, bool)
    mask[tuple((at - corner).T)] = True
    return [np.insert(line + corner, 0, edit.changes[0].index, axis=1) for line in find_contours(mask, 0.5)]
