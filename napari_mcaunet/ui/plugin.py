"""The readers, writers and samples that napari.yaml contributes."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from mcaunet_resources import CT_SAMPLE, FUNDUS_SAMPLE
from napari_mcaunet.imaging.discovery import Found, find_scans
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import open_scan, read_scan
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.imaging.segments import read_segments
from napari_mcaunet.ui.canvas.layers import SAVE_KEY, image_data

_MOST_SEGMENTS = 32


def _layer(scan: Scan) -> list[Any]:
    return [(*image_data(scan), "image")]


def ct_sample() -> list[Any]:
    return _layer(open_scan(CT_SAMPLE))


def fundus_sample() -> list[Any]:
    return _layer(open_scan(FUNDUS_SAMPLE))


def get_reader(path: str | Sequence[str]) -> Callable[[Any], list[Any]]:
    return _read


def _read(path: str | Sequence[str]) -> list[Any]:
    """A scan becomes an Image layer. Labels that fit the open case are imported into it."""
    paths = [Path(each) for each in ([path] if isinstance(path, str | Path) else path)]
    try:
        found = _choose(paths)
        return _layer(read_scan(found.source)) if found else [(None,)]
    except UserError as error:
        if (why_not := _import_labels(paths)) is not None:
            raise UserError(f"{error} {why_not}".strip()) from error
    return [(None,)]


def _choose(paths: list[Path]) -> Found | None:
    from qtpy.QtWidgets import QApplication

    from napari_mcaunet.ui.dialogs import choose_scan

    listing = find_scans(paths)
    if QApplication.instance() is None and (len(listing.scans) > 1 or listing.failed):
        raise UserError(
            listing.failed[0] if listing.failed else f"{paths[0]} holds {len(listing.scans)} scans, not one."
        )
    return choose_scan(QApplication.activeWindow(), listing, paths)


def _import_labels(paths: list[Path]) -> str | None:
    """None if an open case takes them, or else why it does not."""
    stations, why_not = getattr(sys.modules.get("napari_mcaunet.ui.station"), "STATIONS", {}), ""
    for station in (each for each in stations.values() if each.opened):
        try:
            if all(0 < len(read_segments(path, station.case.scan)) <= _MOST_SEGMENTS for path in paths):
                station.opener.import_labels(paths)
                return None
        except UserError as error:
            why_not = f"Nor does it fit the open case as labels: {error}"
    return why_not


def write_layer(path: str, data: Any, attributes: dict[str, Any]) -> list[str]:
    """napari's dialog has already asked before overwriting."""
    if save := attributes.get("metadata", {}).get(SAVE_KEY):
        save(Path(path), data)
        return [path]
    if Path(path).suffix.lower() in (".png", ".tif", ".tiff"):  # napari may pick this writer for anyone's layer
        from napari_builtins.io import napari_write_image, napari_write_labels

        written = (napari_write_image if "rgb" in attributes else napari_write_labels)(path, data, attributes)
        return [written] if written else []
    raise UserError(
        f"The layer '{attributes.get('name')}' does not belong to an MCA-UNet case, so its grid is unknown."
    )
