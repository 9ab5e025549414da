"""Where the reader looks: slice, plane, zoom and window."""

from typing import TYPE_CHECKING, Any

import numpy as np

from napari_mcaunet.imaging import views
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.review.lesions import Point

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station

PLANES = {"axial": (0, 1, 2), "coronal": (1, 0, 2), "sagittal": (2, 0, 1)}


class View:
    def __init__(self, station: "Station") -> None:
        self._station, self._dims, self._layers = station, station.viewer.dims, station.layers
        self.camera = station.viewer.scene.camera
        self.rings = True
        self._field = -1

    @property
    def position(self) -> tuple[float, float, float]:
        """Where the sliders stand, as (slice, row, column)."""
        return self._layers.to_data(self._dims.point)

    @property
    def index(self) -> int:
        return min(max(round(self.position[0]), 0), len(self._station.case) - 1)

    @property
    def axes(self) -> tuple[int, ...]:
        """The scan's axes that run down and across the screen; three of them in 3-D."""
        return tuple(axis - self._dims.ndim + 3 for axis in self._dims.displayed)

    @property
    def axial(self) -> bool:
        return sorted(self.axes) == [1, 2]

    @property
    def plane(self) -> str:
        return next((name for name, order in PLANES.items() if set(order[1:]) == set(self.axes)), "3-D")

    @property
    def shows_slice(self) -> bool:
        """Whether an axial slice is on view; a longer layer lets the slider run past the scan's end."""
        return self.axial and round(self.position[0]) == self.index

    @property
    def line_width(self) -> int:
        """In scan pixels, so that an outline still shows when the scan fits the window."""
        return max(1, self._station.case.scan.shape[1] // 700)

    def pixel(self, world: Any) -> Point | None:
        index, row, column = (round(each) for each in self._layers.to_data(world))
        inside = all(
            0 <= at < side for at, side in zip((index, row, column), self._station.case.scan.shape, strict=True)
        )
        return (index, row, column) if inside and len(self.axes) == 2 else None

    def under_cursor(self) -> Point:
        if (point := self.pixel(self._station.viewer.cursor.position)) is None:
            raise UserError("Point at the scan first.")
        return point

    def to_screen(self, points: Any) -> Any:
        """(x, y) on the canvas for (slice, row, column) of the scan."""
        offsets = (np.asarray(points) * self._station.case.scan.geometry.spacing)[
            ..., list(self.axes)
        ] - self.camera.center[-2:]
        canvas = self._station.canvas
        return (offsets * self.signs * self.camera.zoom)[..., ::-1] + (canvas.width() / 2, canvas.height() / 2)

    @property
    def signs(self) -> tuple[int, int]:
        """−1 for a screen axis that the user has flipped."""
        vertical, horizontal = map(str, self.camera.orientation2d)
        return 1 if vertical == "down" else -1, 1 if horizontal == "right" else -1

    def go_to_slice(self, index: int, axis: int = 0) -> None:
        scan = self._station.case.scan
        if scan.shape[0] > 1:
            self._dims.set_point(
                self._dims.ndim - 3 + axis, min(max(index, 0), scan.shape[axis] - 1) * scan.geometry.spacing[axis]
            )

    def step(self, count: int) -> None:
        for axis in {0, 1, 2} - set(self.axes):
            self.go_to_slice(round(self.position[axis]) + count, axis)

    def set_plane(self, order: tuple[int, ...]) -> None:
        """Another layer may give the viewer more axes than the scan has."""
        order = order if len(self._station.case) > 1 else PLANES["axial"]
        if self.axes != order[1:]:
            extra = self._dims.ndim - 3
            wanted = (*range(extra), *(axis + extra for axis in order if axis + extra >= 0))
            self._dims.ndisplay, self._dims.order = 2, wanted
            self.fit()

    def next_plane(self) -> None:
        orders = list(PLANES.values())
        current = next((at for at, order in enumerate(orders) if order[1:] == self.axes), -1)
        self.set_plane(orders[(current + 1) % 3])

    def fit(self) -> None:
        scan, canvas = self._station.case.scan, self._station.canvas
        extent = np.multiply(scan.shape, scan.geometry.spacing)[list(self.axes[-2:])]
        self.camera.center = tuple(extent / 2)
        self.camera.zoom = 0.98 * min(canvas.height() / extent[0], canvas.width() / extent[1])

    def jump(self, point: Point, field: float | None = None) -> None:
        """Centre on a pixel, zoomed so that `field` pixels fit, or else as it is."""
        self.set_plane(PLANES["axial"])
        self.go_to_slice(point[0])
        self.camera.center = tuple(self._layers.to_world(point)[-2:])
        if field:
            canvas = self._station.canvas
            self.camera.zoom = min(canvas.width(), canvas.height()) / (field * self._layers.image.scale[-1])
        self._station.glass.flash(point)

    def next_field(self) -> None:
        canvas, ratio = self._station.canvas, self._station.canvas.devicePixelRatioF()
        fields = views.fields(self._station.case.scan, (round(canvas.height() * ratio), round(canvas.width() * ratio)))
        self._field = self._field + 1 if self._field + 1 < len(fields) else -1
        if self._field < 0:
            self.fit()
        else:
            self.camera.center, self.camera.zoom = fields[self._field], 1 / ratio
        self._station.tell(
            f"Field {self._field + 1} of {len(fields)}." if self._field >= 0 else "That was the last field."
        )

    def preset(self, number: int) -> None:
        """A window on a CT, and a colour view of a photograph."""
        scan, image = self._station.case.scan, self._layers.image
        name = views.VIEWS[scan.modality][number]
        if scan.modality is Modality.FUNDUS:
            self._station.for_case(
                lambda: views.photograph_view(scan.pixels[0], name), lambda data: setattr(image, "data", data)
            )
        elif scan.hounsfield or not number:
            image.contrast_limits = views.WINDOWS[name] if scan.hounsfield else (0, 255)
        else:
            raise UserError("This CT was saved in a lung window, so it has no Hounsfield units to window.")

    def toggle_outline(self) -> None:
        width = 0 if self._layers.findings.contour else self.line_width
        for layer, filled in ((self._layers.findings, self._layers.fill), (self._layers.anatomy, 0.25)):
            layer.contour, layer.opacity = width, 1 if width else filled

    def toggle_rings(self) -> None:
        self.rings = not self.rings
        self._station.view_changed.emit()

    def state(self) -> dict[str, Any]:
        return {
            "position": [round(each) for each in self.position],
            "axes": list(self.axes),
            "centre": [float(each) for each in self.camera.center[-2:]],
            "zoom": float(self.camera.zoom),
            "window": [float(each) for each in self._layers.image.contrast_limits],
        }

    def restore(self, state: dict[str, Any]) -> None:
        """A case that is opened for the first time starts at its middle."""
        self._field = -1
        self.set_plane(
            next((order for order in PLANES.values() if list(order[1:]) == state.get("axes")), PLANES["axial"])
        )
        for axis, at in enumerate(state.get("position") or [side // 2 for side in self._station.case.scan.shape]):
            self.go_to_slice(at, axis)
        if "zoom" in state:
            self.camera.center, self.camera.zoom = state["centre"], state["zoom"]
            self._layers.image.contrast_limits = state["window"]
        else:
            self.fit()
