"""Small Qt parts that the panels share. Text is always plain, since it may hold a patient's name or a file's."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from magicgui import magicgui
from numpy.typing import NDArray
from qtpy.QtCore import Qt
from qtpy.QtGui import QColor, QIcon, QImage, QPixmap
from qtpy.QtWidgets import (
    QGridLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

if TYPE_CHECKING:
    from napari_mcaunet.ui.station import Station


def text(words: str = "", *, small: bool = False) -> Any:
    label = QLabel(words, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
    if small:
        label.setStyleSheet("font-size: 11px")
    return label


def button(
    station: "Station", title: str, action: Callable[[], object], *, tip: str = "", checkable: bool = False
) -> Any:
    """It takes no focus, so the keys go on working after a click."""
    made = QPushButton(title.replace("&", "&&"), checkable=checkable, toolTip=tip, focusPolicy=Qt.FocusPolicy.NoFocus)
    made.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)

    def clicked() -> None:
        station.canvas.setFocus()
        with station.reporting():
            action()
        station.view_changed.emit()

    made.clicked.connect(clicked)
    return made


def key_button(station: "Station", title: str, key: str, *, checkable: bool = False, show_key: bool = True) -> Any:
    from napari_mcaunet.ui.keys import COMMANDS

    command = COMMANDS[key]
    title = f"{title} ({command.label})" if show_key else title
    return button(
        station, title, lambda: command(station), tip=f"{command.text} ({command.label})", checkable=checkable
    )


def column(*parts: Any, into: Any = None) -> Any:
    widget = QWidget() if into is None else into
    layout = QVBoxLayout(widget)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        layout.addStretch() if part is None else layout.addWidget(getattr(part, "native", part))
    return widget


def grid(parts: Sequence[Any], columns: int | None = None) -> Any:
    widget = QWidget()
    layout, columns = QGridLayout(widget), columns or len(parts)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(3)
    for at, part in enumerate(parts):
        layout.addWidget(part, *divmod(at, columns))
        layout.setColumnStretch(at % columns, 1)
    return widget


def fold(title: str, make: Callable[[], Any]) -> Any:
    """A section that is folded away, and is built only when it is first opened."""
    section = QCollapsible(f"▸ {title}", expandedIcon=" ", collapsedIcon=" ")  # its own arrows ignore the theme
    section.setDuration(0)
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(4, 2, 0, 4)
    section.layout().setSpacing(0)
    section.toggleButton().setFocusPolicy(Qt.FocusPolicy.NoFocus)
    section.toggleButton().setStyleSheet("text-align: left; background: transparent; padding: 2px")
    section.content().hide()

    def toggled(opened: bool) -> None:
        if opened and not section.content().layout().count():
            section.addWidget(make())
        section.setText(f"{'▾' if opened else '▸'} {title}")
        section.content().setVisible(opened)
        section.content().setMaximumHeight(1 << 20 if opened else 0)

    section.toggled.connect(toggled)
    return section


def form(station: "Station", function: Callable[..., object], **options: Any) -> Any:
    """A magicgui form from a typed signature, whose errors show as a sentence in the panel."""
    made = magicgui(station.reporting()(function), **options)
    made.native.layout().setContentsMargins(0, 0, 0, 0)
    for field in made:
        if field.widget_type == "ComboBox":
            field.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
    return made


def swatch(colour: str) -> Any:
    pixmap = QPixmap(12, 12)
    pixmap.fill(QColor(colour))
    return QIcon(pixmap)


def as_pixmap(picture: NDArray[np.uint8]) -> Any:
    rgb = np.ascontiguousarray(np.broadcast_to(np.atleast_3d(picture), (*picture.shape[:2], 3)))
    return QPixmap.fromImage(QImage(rgb.data, rgb.shape[1], rgb.shape[0], rgb.strides[0], QImage.Format.Format_RGB888))
