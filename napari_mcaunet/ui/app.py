"""Open a napari window with the plugin in it."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.workflow.session import Session


def open_window(session: Session, add: Sequence[Path] = ()) -> Any:
    """A viewer with the review panel and the worklist, at the case that the reader last had open."""
    if sys.platform == "linux" and not any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))):
        raise UserError("There is no screen to open a window on.")
    try:
        from qtpy.QtWidgets import QApplication
    except ImportError as error:
        raise UserError("A window needs Qt; install napari-mcaunet[pyqt5] or napari-mcaunet[pyqt6].") from error
    import napari
    from napari.utils.notifications import notification_manager

    from napari_mcaunet.ui.panels.worklist import show_worklist
    from napari_mcaunet.ui.station import station_of

    with notification_manager.notification_ready.blocker():  # napari's notice about PyQt5 would lie over the scan
        viewer = napari.Viewer(title="MCA-UNet (research software, not a medical device)")
    station = station_of(viewer, session)
    viewer.window.add_plugin_dock_widget("napari-mcaunet", "Review")
    show_worklist(station)
    station.window.setGeometry(QApplication.primaryScreen().availableGeometry())
    station.window.showMaximized()
    station.canvas.setFocus()
    if add:
        station.navigator.add(add)
    else:
        station.navigator.reload(station.navigator.resume)
    return viewer


def run_window(session: Session, add: Sequence[Path] = ()) -> None:
    open_window(session, add)
    import napari

    napari.run()
