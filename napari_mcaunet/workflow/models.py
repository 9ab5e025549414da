"""A project's models: which is active, their history, and the classes that they and the readers share."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from napari_mcaunet.imaging.atomic import atomic_path, require_new
from napari_mcaunet.imaging.classes import PALETTE, STANDARD_CLASSES, ClassSet, LabelClass, Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.model.card import Card, model_hash, model_path, read_card
from napari_mcaunet.review.store import journal
from napari_mcaunet.review.store.project import Project, now, put_setting

MOST_FINDINGS = 16


@dataclass(frozen=True)
class Model:
    hash: str
    path: Path
    card: Card
    added: str = ""
    comparison: dict[str, Any] | None = None

    @property
    def title(self) -> str:
        return f"{self.card.name} ({self.hash[:6]})"

    def describe(self, titles: Mapping[str, str]) -> str:
        """Parent, data and recipe. `titles` names other models by their hash."""
        card, training = self.card, self.card.training
        facts = {
            "From": titles.get(card.parent, card.parent),
            "Data": ", ".join(training.get("data", ())),
            "Images": training.get("slices"),
            "Patients": training.get("patients"),
            "Recipe": training.get("recipe", {}).get("name"),
            "Steps": training.get("steps"),
            "Share of the tuned weights": training.get("blend"),
        }
        return " · ".join(f"{name}: {value}" for name, value in facts.items() if value not in (None, ""))


def list_models(project: Project, modality: Modality | None = None) -> list[Model]:
    """The bundled ones, then the project's, oldest first."""
    with project.read() as db:
        rows = db.execute("SELECT hash, added, comparison FROM models ORDER BY added").fetchall()
    models = [Model(model_hash(each.value), model_path(each.value), read_card(each.value)) for each in Modality]
    for digest, added, comparison in rows:
        if (path := _file(project, digest)).exists():
            models.append(Model(digest, path, read_card(path), added, json.loads(comparison or "null")))
    return [model for model in models if modality in (None, model.card.modality)]


def _file(project: Project, digest: str) -> Path:
    return project.folder / "models" / f"{digest}.safetensors"


def find_model(project: Project, digest: str) -> Model | None:
    return next((model for model in list_models(project) if model.hash == digest), None)


def active_model(project: Project, modality: Modality) -> Model:
    promoted = project.setting(f"promoted/{modality}", [])
    return (find_model(project, promoted[-1]) if promoted else None) or list_models(project, modality)[0]


def promote(project: Project, model: Model, reader: str = "") -> None:
    """Untouched cases get its proposals when they are next opened. No open or touched case changes."""
    if model.hash != active_model(project, model.card.modality).hash:
        promoted = project.setting(f"promoted/{model.card.modality}", [])
        _set_promoted(project, model.card.modality, [*promoted, model.hash], "promote", reader)


def roll_back(project: Project, modality: Modality, reader: str = "") -> Model:
    """Make active again the model that was before the last promotion."""
    if not (promoted := project.setting(f"promoted/{modality}", [])):
        raise UserError("The bundled model is active, and there is none before it.")
    _set_promoted(project, modality, promoted[:-1], "roll back", reader)
    return active_model(project, modality)


def _set_promoted(project: Project, modality: Modality, promoted: list[str], action: str, reader: str) -> None:
    with project.write() as db:
        put_setting(db, f"promoted/{modality}", promoted)
        db.execute("UPDATE cases SET burden = NULL, doubt = NULL WHERE modality = ?", (modality,))
        journal.append(
            db,
            [journal.Entry(now(), reader, "", action, model=promoted[-1] if promoted else model_hash(modality.value))],
        )


def import_model(project: Project, path: Path, *, own: bool = False) -> Model:
    """Add a model without making it active. A colleague's own classes are taken over, unless their numbers clash."""
    card, digest = read_card(path), model_hash(path)
    if known := find_model(project, digest):
        return known
    classes = joined_classes(project, card.modality, card.classes, None if own else str(path))
    project.subfolder("models")
    with atomic_path(_file(project, digest)) as draft:
        shutil.copyfile(path, draft)
    with project.write() as db:
        db.execute("INSERT OR IGNORE INTO models VALUES (?, ?, ?, NULL)", (digest, card.modality, now()))
        put_setting(db, f"classes/{card.modality}", classes.to_dict())
    return Model(digest, _file(project, digest), card)


def joined_classes(project: Project, modality: Modality, theirs: ClassSet, source: str | None) -> ClassSet:
    """The project's classes with those that it lacks. Without a `source`, another name for a number is a renaming."""
    classes = project.classes(modality)
    for finding in theirs.findings:
        if finding.number not in classes.numbers:
            classes = replace(classes, findings=(*classes.findings, finding))
        elif source and finding.number not in STANDARD_CLASSES[modality].numbers:
            known = classes.finding(finding.number).name
            if known.casefold() != finding.name.casefold():
                raise UserError(
                    f"Class {finding.number} is '{finding.name}' in {source}, but '{known}' in {project.folder}."
                )
    return classes


def export_model(model: Model, path: Path) -> None:
    require_new(path)
    with atomic_path(path) as draft:
        shutil.copyfile(model.path, draft)


def add_class(project: Project, modality: Modality, name: str, colour: str | None = None) -> ClassSet:
    """Slices that are approved already count as unlabelled for it."""
    classes = project.classes(modality)
    if len(classes.findings) >= MOST_FINDINGS:
        raise UserError(f"A model has at most {MOST_FINDINGS} findings.")
    unused = [each for each in reversed(PALETTE) if each not in {finding.colour for finding in classes.outputs}]
    new = LabelClass(max(classes.numbers) + 1, name.strip(), colour or next(iter(unused), "#FFFFFF"))
    return _set_classes(project, modality, replace(classes, findings=(*classes.findings, new)))


def change_class(project: Project, modality: Modality, number: int, name: str, colour: str) -> ClassSet:
    classes = project.classes(modality)
    findings = (
        LabelClass(number, name.strip(), colour) if each.number == number else each for each in classes.findings
    )
    return _set_classes(project, modality, replace(classes, findings=tuple(findings)))


def _set_classes(project: Project, modality: Modality, classes: ClassSet) -> ClassSet:
    if len({each.name.casefold() for each in classes.outputs}) < len(classes.outputs):
        raise UserError("Two classes cannot have the same name.")
    for each in classes.findings:
        if not (0 < len(each.name) <= 64 and each.name.isprintable() and "\\" not in each.name):  # DICOM's limits
            raise UserError("A class's name has 1 to 64 characters, and no backslash.")
        if not re.fullmatch(r"#[0-9A-Fa-f]{6}", each.colour):
            raise UserError(f"'{each.colour}' is no colour; write it as #RRGGBB.")
    project.set_setting(f"classes/{modality}", classes.to_dict())
    return classes
