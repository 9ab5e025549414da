"""The one owner of our layers. It never touches another layer, and reuses its own from case to case."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from napari.layers import Image
from napari.layers import Labels as PlainLabels
from napari.utils import Colormap, DirectLabelColormap

from napari_mcaunet.imaging.classes import LabelClass, Modality
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.imaging.views import WINDOWS
from napari_mcaunet.review.case import Case, Event
from napari_mcaunet.review.edits import Layer
from napari_mcaunet.ui.canvas.case_layer import Labels
from napari_mcaunet.ui.canvas.lazy import LazySlices

SCAN_KEY, SAVE_KEY = "mcaunet scan", "mcaunet save"
"""Layer metadata: a function that gives the Scan, and one that writes the layer's data on the source's grid."""
COPY_KEY = "mcaunet layer"
"""napari copies metadata, so this tells a duplicate of one of our layers from the user's own."""


def image_data(scan: Scan) -> tuple[Any, dict[str, Any]]:
    """A scan as napari's Image takes it."""
    single = scan.shape[0] == 1
    options: dict[str, Any] = {
        "name": scan.modality.noun,
        "rgb": scan.modality is Modality.FUNDUS,
        "scale": scan.geometry.spacing[single:],
        "contrast_limits": WINDOWS["lung"] if scan.hounsfield else (0, 255),
        "interpolation2d": "linear",
        "metadata": {SCAN_KEY: lambda: scan},
    }
    pixels = scan.pixels.view()
    pixels.flags.writeable = False
    return pixels[0] if single else pixels, options


def class_colours(classes: tuple[LabelClass, ...], colour: str | None = None) -> dict[int, str]:
    return {each.number: colour or each.colour for each in classes}


def _colormap(colours: Mapping[int, str]) -> Any:
    return DirectLabelColormap(color_dict=dict([(None, "transparent"), (0, "transparent"), *colours.items()]))


class CaseLayers:
    def __init__(self, viewer: Any, on_new: Callable[[Any], None]) -> None:
        self._viewer, self._on_new = viewer, on_new
        self.image: Any = None
        self.findings: Any = None
        self.anatomy: Any = None
        self.overlays: dict[str, Any] = {}
        self._colours: dict[int, Mapping[int, str]] = {}
        self.changing = False
        """Whether the layers that come and go just now are our own doing."""

    @property
    def all(self) -> list[Any]:
        return [each for each in (self.image, self.anatomy, self.findings, *self.overlays.values()) if each is not None]

    @property
    def fill(self) -> float:
        """The findings' opacity. Over an orange retina, a thin blue turns grey."""
        return 0.7 if self.image.rgb else 0.45

    @property
    def findings_on_view(self) -> bool:
        return all(each is not None and each.visible and each.opacity > 0 for each in (self.image, self.findings))

    def show(self, case: Case, image: Any = None) -> None:
        """`image` is a layer that our reader made for this scan, to be taken over."""
        data, options = image_data(case.scan)
        if self.image is not None and (
            image is not None or (self.image.data.ndim, self.image.rgb) != (data.ndim, options["rgb"])
        ):
            self.clear()
        scale = options["scale"]
        if self.image is None:
            self.image = self._add(image or Image(data, **options))
            self.anatomy = self._add(
                Labels(case, Layer.ANATOMY, name=case.classes.anatomy.name, scale=scale, opacity=0.25, visible=False)
            )
            self.findings = self._add(Labels(case, Layer.FINDINGS, name="findings", scale=scale, opacity=self.fill))
        else:
            resized, self.image.data = self.image.data.shape != data.shape, data
            self.image.metadata.update(options["metadata"])
            self.anatomy.bind(case)
            self.findings.bind(case)
            for layer in self.all:
                if resized or tuple(layer.scale) != scale:  # only this makes napari measure a hidden layer again
                    layer.scale = scale
        self.image.contrast_limits_range = (-2048, 3072) if case.scan.hounsfield else (0, 255)
        self.image.contrast_limits = options["contrast_limits"]
        self.show_classes(case)
        self._viewer.layers.selection.active = self.findings

    def hide_copies(self) -> None:
        """A duplicate of one of our layers must not lie over the next patient."""
        for layer in self._viewer.layers:
            if layer not in self.all and COPY_KEY in layer.metadata:
                layer.visible = False

    def show_classes(self, case: Case) -> None:
        for layer, classes in ((self.findings, case.classes.findings), (self.anatomy, (case.classes.anatomy,))):
            self._set_colours(layer, class_colours(classes))
            names = [each.name for each in classes]
            if list(layer.features.get("class", ())) != names:
                layer.features = {"index": [each.number for each in classes], "class": names}

    def show_event(self, event: Event) -> None:
        self.findings.show_event(event)
        self.anatomy.show_event(event)

    def labels_overlay(
        self, name: str, data: LazySlices, colours: Mapping[int, str], *, visible: bool, outline: int = 0
    ) -> Any:
        if (layer := self.overlays.get(name)) is None:
            layer = PlainLabels(data, name=name, scale=self.image.scale, visible=False, colormap=_colormap(colours))
            self._colours[id(layer)] = colours
            self.overlays[name] = self._add(layer)
        self._set_colours(layer, colours)
        if layer.contour != outline:
            layer.contour = outline
        layer.opacity = 1 if outline else self.fill
        return self._set_data(layer, data, visible)

    def heat_overlay(self, name: str, data: LazySlices, colour: str, *, visible: bool) -> Any:
        """Of percentages."""
        if (layer := self.overlays.get(name)) is None:
            ramp = Colormap([f"{colour}00", f"{colour}E0"], name=f"clear to {colour}")
            layer = Image(
                data, name=name, scale=self.image.scale, visible=False, colormap=ramp, contrast_limits=(0, 100)
            )
            self.overlays[name] = self._add(layer)
        return self._set_data(layer, data, visible)

    def _set_data(self, layer: Any, data: LazySlices, visible: bool) -> Any:
        if layer.visible and not visible:
            layer.visible = False
        if layer.data is not data:
            resized, layer.data = layer.data.shape != data.shape, data
            if resized:
                layer.scale = layer.scale  # as in `show`, so that napari measures it again
        layer.editable = False
        if visible and not layer.visible:
            layer.visible = True
        return layer

    def _set_colours(self, layer: Any, colours: Mapping[int, str]) -> None:
        if self._colours.get(id(layer)) != colours:
            self._colours[id(layer)], layer.colormap = colours, _colormap(colours)

    def _add(self, layer: Any) -> Any:
        active, self.changing = self._viewer.layers.selection.active, True
        layer.locked, layer.metadata[COPY_KEY] = True, True
        layer.events.mode.connect(_no_transform)
        if layer not in self._viewer.layers:
            self._viewer.add_layer(layer)
        if active is not None and active in self.all:
            self._viewer.layers.selection.active = active
        self.changing = False
        self._on_new(layer)
        return layer

    def remove_overlay(self, name: str) -> None:
        if name in self.overlays:
            self._remove([self.overlays.pop(name)])

    def clear(self) -> None:
        layers = self.all
        self.image = self.findings = self.anatomy = None
        self.overlays = {}
        self._remove(layers)

    def _remove(self, layers: list[Any]) -> None:
        if layers:
            self.changing = True
            with self._viewer.layers.batched_update():
                for layer in reversed(layers):
                    self._colours.pop(id(layer), None)
                    if layer in self._viewer.layers:
                        self._viewer.layers.remove(layer)
            self.changing = False

    def to_data(self, world: Any) -> tuple[float, float, float]:
        """(slice, row, column) of a position in the viewer."""
        index, row, column = (0.0, *np.asarray(self.image.world_to_data(world), float))[-3:]
        return index, row, column

    def to_world(self, points: Any) -> Any:
        return np.asarray(points, float)[..., -self.image.ndim :] * self.image.scale


def _no_transform(event: Any) -> None:
    """The transform tool would move a mask off its image."""
    if event.mode == "transform":
        event.source.mode = "pan_zoom"
