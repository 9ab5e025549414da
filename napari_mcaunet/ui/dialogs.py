"""The few questions that are put to the reader."""

import html
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from magicgui.widgets import ComboBox, Container, FloatSpinBox
from qtpy.QtCore import QSize, Qt, QTimer
from qtpy.QtGui import QIcon
from qtpy.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QLabel,
    QListWidget,
    QMessageBox,
    QPlainTextEdit,
    QVBoxLayout,
)

from napari_mcaunet.imaging.arrays import Units
from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.discovery import Found, Listing
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import thumbnail
from napari_mcaunet.ui.widgets import as_pixmap, text

_MOST_UNKNOWN = 20
_DIRECTIONS = {
    "head to feet": "I", "feet to head": "S", "front to back": "P", "back to front": "A",
    "the patient's right to left": "L", "the patient's left to right": "R",
}  # fmt: skip


def confirm(parent: Any, question: str, yes: str) -> bool:
    box = QMessageBox(QMessageBox.Icon.Question, "MCA-UNet", question, QMessageBox.StandardButton.Cancel, parent)
    box.setTextFormat(Qt.TextFormat.PlainText)
    agreed = box.addButton(f"&{yes}", QMessageBox.ButtonRole.AcceptRole)
    box.setDefaultButton(QMessageBox.StandardButton.Cancel)
    box.exec()
    return bool(box.clickedButton() is agreed)


def choose_folder(parent: Any, title: str) -> Path | None:
    return Path(name) if (name := QFileDialog.getExistingDirectory(parent, title)) else None


def choose_files(parent: Any, title: str) -> list[Path]:
    return [Path(name) for name in QFileDialog.getOpenFileNames(parent, title)[0]]


def choose_new_file(parent: Any, title: str, name: str, *, replace: bool = True) -> Path | None:
    """With `replace`, the dialog asks before it names a file that exists."""
    options = QFileDialog.Option(0) if replace else QFileDialog.Option.DontConfirmOverwrite
    return Path(chosen) if (chosen := QFileDialog.getSaveFileName(parent, title, name, options=options)[0]) else None


def dialog(parent: Any, title: str, *parts: Any, asks: bool = True) -> Any:
    made = QDialog(parent, windowTitle=title)
    kinds = QDialogButtonBox.StandardButton
    buttons = QDialogButtonBox(
        kinds.Ok | kinds.Cancel if asks else kinds.Close, accepted=made.accept, rejected=made.reject
    )
    layout = QVBoxLayout(made)
    for part in (*parts, buttons):
        layout.addWidget(part)
    made.setMinimumWidth(460)
    made.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose, not asks)
    return made


def ask(parent: Any, title: str, *parts: Any) -> bool:
    """The parts outlive the dialog, so that their values can be read."""
    accepted = (asked := dialog(parent, title, *parts)).exec()
    for part in parts:
        part.setParent(None)
    asked.deleteLater()
    return bool(accepted)


def show_list(parent: Any, title: str, lines: Sequence[str]) -> None:
    dialog(parent, title, QPlainTextEdit("\n".join(lines), readOnly=True), asks=False).show()


def show_keys(parent: Any, groups: Mapping[str, Sequence[tuple[str, str]]]) -> None:
    def table(title: str, rows: Sequence[tuple[str, str]]) -> str:
        lines = (
            f"<tr><td align=right><b>{html.escape(key)}</b>&nbsp;</td><td>{html.escape(what)}</td></tr>"
            for key, what in rows
        )
        return f"<td valign=top><h3>{title}</h3><table cellspacing=3>{''.join(lines)}</table></td>"

    sheet = "".join(table(*group) for group in groups.items())
    label = QLabel(f"<table cellspacing=10><tr>{sheet}</tr></table>", styleSheet="font-size: 12px")
    shown = dialog(parent, "Keys", label, asks=False)
    label.ensurePolished()
    shown.setMinimumWidth(label.sizeHint().width() + 30)
    shown.show()


def choose_scan(parent: Any, listing: Listing, paths: Sequence[Path]) -> Found | None:
    """The one scan among the files, or the reader's choice of several. Files that were left out are named."""
    problems = [*listing.failed, *listing.skipped]
    if not listing.scans:
        raise UserError(problems[0] if problems else f"{paths[0]} holds no scan.")
    if len(listing.scans) == 1 and not listing.failed:
        return listing.scans[0]
    choices = QListWidget(iconSize=QSize(72, 72), minimumHeight=330)
    for found in listing.scans:
        facts = (
            found.details.patient_name or found.details.patient_id,
            found.details.date,
            f"{found.slices} slices" if found.slices else "",
        )
        choices.addItem(f"{found.details.description or found.name}\n{' · '.join(filter(None, facts))}")
    choices.setCurrentRow(0)
    waiting = list(enumerate(listing.scans[:100]))

    def add_thumbnail() -> None:
        at, found = waiting.pop(0)
        with suppress(UserError):  # opening it names the cause
            choices.item(at).setIcon(QIcon(as_pixmap(thumbnail(found.source))))
        if not waiting:
            timer.stop()

    asked = dialog(
        parent, "Choose a scan", choices, text("\n".join(f"Left out: {each}" for each in problems[:5]), small=True)
    )
    choices.itemDoubleClicked.connect(asked.accept)
    timer = QTimer(asked, interval=0, timeout=add_thumbnail)
    timer.start()
    accepted = asked.exec()
    timer.stop()
    return listing.scans[choices.currentRow()] if accepted else None


def ask_about_volume(parent: Any, layer: Any) -> dict[str, Any] | None:
    """A layer says nothing of the patient, so its axes and spacing are asked for."""
    axes = [
        ComboBox(label=f"Axis {at} ({side} long) runs from", choices=list(_DIRECTIONS), value=list(_DIRECTIONS)[2 * at])
        for at, side in enumerate(layer.data.shape[:3])
    ]
    known = any(scale != 1 for scale in layer.scale)
    steps = [
        FloatSpinBox(label=f"Axis {at} step, mm (0: unknown)", value=abs(scale) * known, step=0.001)
        for at, scale in enumerate(layer.scale)
    ]
    units = ComboBox(label="Values", choices=[(each.value, each) for each in Units])
    fields = Container(widgets=[*axes, *steps, units])
    if not ask(parent, "How does this volume lie?", text(f"The layer '{layer.name}' does not say."), fields.native):
        return None
    spacing = [each.value for each in steps]
    return {
        "axes": "".join(_DIRECTIONS[each.value] for each in axes),
        "spacing": spacing if all(spacing) else None,
        "units": units.value,
    }


def map_labels(parent: Any, titles: Sequence[str], classes: ClassSet) -> dict[str, str | None] | None:
    if len(titles) > _MOST_UNKNOWN:
        raise UserError(f"The file holds {len(titles)} unknown values, so it is no label map.")
    choices = ["(leave out)", *(each.name for each in classes.outputs)]
    fields = Container(widgets=[ComboBox(label=html.escape(title), choices=choices) for title in titles])
    if not ask(parent, "Which class is each of these labels?", fields.native):
        return None
    return {
        title: None if field.value == choices[0] else field.value for title, field in zip(titles, fields, strict=True)
    }
