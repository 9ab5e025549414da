"""Recognise a data set's layout, and pick cases from it."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from mcaunet_training.datasets import folders, published
from mcaunet_training.datasets.entry import Entry
from mcaunet_training.datasets.project import project_entries
from mcaunet_training.recipe import Data
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.review.store.project import Project, is_project


def open_dataset(folder: Path, modality: Modality | None = None) -> list[Entry]:
    """`modality` picks from a project, which may hold both."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder.")
    if is_project(folder):
        entries = project_entries(Project(folder), modality)
    elif (folder / "dataset.json").is_file():
        entries = folders.nnunet(folder)
    elif (folder / "images").is_dir():
        entries = folders.paired(folder)
    elif published.medseg_file(folder, "tr_im"):
        entries = published.medseg(folder)
    elif root := published.idrid_root(folder):
        entries = published.idrid(root)
    else:
        raise UserError(f"{folder} is no data set: it needs images/ and labels/, or be IDRiD, nnU-Net or a project.")
    if not entries:
        raise UserError(f"{folder} holds no labelled case.")
    return entries


def gather(
    sets: Sequence[Data], where: Sequence[str] = (), *, training: bool, modality: Modality | None = None
) -> list[Entry]:
    """The chosen cases of several data sets. Training leaves out `split=test` unless a filter asks for it."""
    chosen: list[Entry] = []
    columns = {"case", "patient"}
    for data in sets:
        entries = folders.healthy(Path(data.path)) if data.healthy else open_dataset(Path(data.path), modality)
        filters = [_parse(text) for text in (*where, *data.where)]
        if training and not any(name == "split" and keep and "test" in values for name, keep, values in filters):
            filters.append(("split", False, {"test"}))
        columns.update(name for entry in entries for name in entry.columns)
        weights = {"weight": data.weight, "clear_weight": data.clear_weight or data.weight}
        chosen += [replace(entry, **weights) for entry in entries if all(_passes(entry, *each) for each in filters)]  # type: ignore[arg-type]
    names = ", ".join(data.path for data in sets)
    for text in (*where, *(text for data in sets for text in data.where)):
        if (name := _parse(text)[0]) not in columns:
            raise UserError(f"{names} has no column '{name}', only {', '.join(sorted(columns))}.")
    if not chosen:
        raise UserError(f"No case of {names} is left after filtering.")
    if len({entry.columns["modality"] for entry in chosen if entry.columns.get("modality") in tuple(Modality)}) > 1:
        raise UserError(f"{names} holds both CT and photographs; name a model, or filter by modality=ct or =fundus.")
    return chosen


def _parse(text: str) -> tuple[str, bool, set[str]]:
    """Column, whether to keep what matches, and the values."""
    if not (match := re.fullmatch(r"([^!=]+)(!?)==?(.*)", text)):
        raise UserError(f"The filter '{text}' must read COLUMN=VALUE or COLUMN!=VALUE.")
    return match[1].strip().lower(), not match[2], {_plain(value) for value in match[3].split(",")}


def _plain(value: str) -> str:
    """A spreadsheet may save 1 as 1.0, 1,00 or 01."""
    return re.sub(r"^0*(\d+)([.,]0{1,2})?$", r"\1", value.strip().casefold())


def _passes(entry: Entry, name: str, keep: bool, values: set[str]) -> bool:
    value = {**entry.columns, "case": entry.case, "patient": entry.patient}.get(name)
    return value is None or (_plain(value) in values) == keep
