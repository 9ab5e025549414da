"""`images/` with `labels/`, nnU-Net and Decathlon folders, and folders of healthy scans."""

import json
import re
from functools import partial
from pathlib import Path

from mcaunet_training.datasets.entry import Entry, LabelFiles, Notify
from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.codes import match_class
from napari_mcaunet.imaging.discovery import DICOM_SUFFIXES, find_scans, is_image_file, stem
from napari_mcaunet.imaging.errors import UserError, reading
from napari_mcaunet.imaging.reading import open_scan, read_scan
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.imaging.tables import read_table, read_text


def by_stem(folder: Path) -> dict[str, Path]:
    """The scans or labels in a folder. A subfolder is one DICOM series."""
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        wanted = path.is_dir() or is_image_file(path) or path.suffix.lower() in DICOM_SUFFIXES
        name = path.name if path.is_dir() else stem(path)
        if wanted and not path.name.startswith(".") and found.setdefault(name, path) != path:
            raise UserError(f"{found[name]} and {path.name} are both the case '{name}'; remove one.")
    return found


def paired(folder: Path) -> list[Entry]:
    images, labels = by_stem(folder / "images"), by_stem(folder / "labels")
    anatomy = by_stem(folder / "lungs") | by_stem(folder / "anatomy")
    table = _table(folder, images)
    entries = []
    for name, image in images.items():
        if name not in labels:
            raise UserError(f"{image} has no file of the same name in {folder / 'labels'}.")
        files = list(by_stem(labels[name]).values()) if labels[name].is_dir() else [labels[name]]
        columns = table.get(name, {})
        truths = LabelFiles(files, anatomy.get(name))
        entries.append(
            Entry(name, columns.get("patient") or name, partial(open_scan, image, labelled=True), truths, columns)
        )
    return entries


def _table(folder: Path, images: dict[str, Path]) -> dict[str, dict[str, str]]:
    tables = [
        path for path in folder.iterdir() if path.suffix.lower() == ".csv" and not path.name.startswith((".", "~"))
    ]
    if len(tables) > 1:
        raise UserError(f"{folder} holds {len(tables)} CSV files; keep only the one that lists the cases.")
    if not tables:
        return {}
    rows = read_table(tables[0], "case")
    table = {name: rows.get(name) or rows.get(image.name) for name, image in images.items()}
    if missing := next((name for name, row in table.items() if row is None), None):
        raise UserError(f"{tables[0]} has no row for the case '{missing}'.")
    return {name: row for name, row in table.items() if row}


def nnunet(folder: Path) -> list[Entry]:
    with reading(path := folder / "dataset.json"):
        labels = json.loads(read_text(path))["labels"]
        if all(key.isdecimal() for key in labels):  # the Decathlon has them the other way round
            labels = {name: int(number) for number, name in labels.items()}
        names = {number: name for name, number in labels.items() if isinstance(number, int) and number}
    entries = []
    for ending, split in (("Tr", "train"), ("Ts", "test")):
        files = by_stem(folder / f"labels{ending}")
        for name, image in by_stem(folder / f"images{ending}").items():
            case = name if name in files else re.sub(r"_0000$", "", name)
            if case in files:
                truths = LabelFiles([files[case]], mapping=partial(_by_name, names))
                entries.append(Entry(case, case, partial(open_scan, image, labelled=True), truths, {"split": split}))
            elif split == "train":
                raise UserError(f"{image} has no labels in {folder / 'labelsTr'}, or is a second channel.")
    if table := _table(folder, {entry.case: Path(entry.case) for entry in entries}):
        return [
            Entry(e.case, table[e.case].get("patient") or e.case, e.scan, e.truths, {**e.columns, **table[e.case]})
            for e in entries
        ]
    return entries


def _by_name(names: dict[int, str], scan: Scan, classes: ClassSet, notify: Notify) -> dict[str, str | None]:
    """Names decide. Only where none of them is known do the numbers."""
    if any(match_class(name, "", classes, scan.modality) for name in names.values()):
        return {str(number): name for number, name in names.items()}
    for number in sorted(names.keys() & set(classes.numbers)):
        notify(f"Label {number} ('{names[number]}') is taken as {classes.finding(number).name}, by its number.")
    return {}


def healthy(folder: Path) -> list[Entry]:
    listing = find_scans([folder])
    if listing.failed:
        raise UserError(listing.failed[0])
    return [
        Entry(
            found.name,
            found.details.patient_id or f"{folder}/{found.name}",
            partial(read_scan, found.source),
            LabelFiles(),
        )
        for found in listing.scans
    ]
