"""Scans and labels that arrive as layers or files."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from napari.layers import Image

from napari_mcaunet.imaging.arrays import scan_from_array
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.review.edits import Edit
from napari_mcaunet.ui import dialogs
from napari_mcaunet.ui.canvas.layers import SCAN_KEY
from napari_mcaunet.workflow.importing import UnknownLabelsError, labels_from

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station


class Opener:
    def __init__(self, station: "Station") -> None:
        self._station = station
        self._answers: dict[str, dict[str, Any]] = {}
        """What the reader said of each layer, so that it is asked once."""
        station.viewer.layers.events.inserted.connect(self._on_inserted)
        if ours := [layer for layer in station.viewer.layers if SCAN_KEY in layer.metadata]:
            station.tasks.post(self._take_over, ours[-1])

    def _on_inserted(self, event: Any) -> None:
        layers = self._station.layers
        copied = layers.image is not None and event.value.metadata.get(SCAN_KEY) is layers.image.metadata.get(SCAN_KEY)
        if SCAN_KEY in event.value.metadata and not layers.changing and not copied:
            self._station.tasks.post(self._take_over, event.value)

    def _take_over(self, layer: Any) -> None:
        self._station.navigator.open(layer.metadata[SCAN_KEY](), layer)

    def open_selected_layer(self) -> bool:
        """Open the selected Image layer as a case; with none open, the topmost. Says whether there was one."""
        station = self._station
        images = [each for each in station.viewer.layers if isinstance(each, Image) and each not in station.layers.all]
        active = station.viewer.layers.selection.active
        if active not in images and (station.opened or not images):
            return station.navigator.opening
        layer = active if active in images else images[-1]
        if SCAN_KEY in layer.metadata:
            self._take_over(layer)
            return True
        data, path = layer.data[0] if layer.multiscale else layer.data, layer.source.path
        if not layer.rgb and layer.ndim not in (2, 3):
            raise UserError(f"{layer.name} has {layer.ndim} axes, but a scan has two or three.")
        if layer.unique_id not in self._answers:
            if (answers := {} if layer.ndim == 2 else dialogs.ask_about_volume(station.window, layer)) is None:
                return True
            self._answers[layer.unique_id] = answers
        given = self._answers[layer.unique_id]

        def failed(error: Exception) -> None:
            self._answers.pop(layer.unique_id, None)
            station.fail(error)

        station.tasks.run(lambda: _scan_of(data, path, layer.name, given), station.navigator.open, failed)
        return True

    def import_labels(self, paths: Sequence[Path], mapping: Mapping[str, str | None] | None = None) -> None:
        station, opened = self._station, self._station.current

        def failed(error: Exception) -> None:
            if not isinstance(error, UnknownLabelsError):
                station.fail(error)
            elif station.opened is opened and (
                chosen := dialogs.map_labels(station.window, error.titles, opened.case.classes)
            ):
                self.import_labels(paths, {**(mapping or {}), **chosen})

        def take(edit: Edit) -> None:
            question = f"This case is approved. Replace its labels with those of {paths[0].name}?"
            if station.opened is opened and (
                not opened.case.approved or dialogs.confirm(station.window, question, "Replace")
            ):
                station.editor.apply(edit)
                station.tell(f"The labels are now those of {paths[0].name}. Ctrl+Z undoes it.")

        station.tasks.run(lambda: labels_from(opened.case, paths, mapping), take, failed)


def _scan_of(data: Any, path: str | None, name: str, answers: dict[str, Any]) -> Scan:
    """A picture that another reader opened is the same case as its file, if its pixels are the same."""
    scan = scan_from_array(data, name=name, **answers)
    if path and not answers:
        try:
            if (from_file := open_scan(path)).key == scan.key:
                return from_file
        except UserError:
            return scan
    return scan
