"""Measurements in one form, for the panel, the reports and DICOM alike."""

from dataclasses import dataclass, field, replace

import numpy as np

from napari_mcaunet.imaging.classes import LabelClass
from napari_mcaunet.review.lesions import Lesion


@dataclass(frozen=True)
class Quantity:
    subject: str
    """A class's name, or a part of the anatomy."""
    name: str
    value: float | None
    unit: str = ""

    @property
    def title(self) -> str:
        return f"{self.name} ({self.unit})" if self.unit else self.name


@dataclass
class Measurements:
    unit: str
    """Of sizes."""
    scale: float
    """From `Lesion.size` to that unit."""
    lesions: list[Lesion]
    """Largest first."""
    quantities: list[Quantity] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    profile: dict[str, list[float]] = field(default_factory=dict)
    """For each finding, its percentage of the lung on each slice from apex to base."""

    def __post_init__(self) -> None:
        self.lesions = sorted(self.lesions, key=lambda lesion: -lesion.size)

    def add(self, subject: str, name: str, value: float | None, unit: str = "") -> None:
        self.quantities.append(Quantity(subject, name, None if value is None else float(value), unit))

    def add_lesions(self, finding: LabelClass, extent: str) -> None:
        sizes = [lesion.size * self.scale for lesion in self.lesions if lesion.number == finding.number]
        self.add(finding.name, extent, sum(sizes), self.unit)
        self.add(finding.name, "lesions", len(sizes))
        self.add(finding.name, "largest", max(sizes, default=None), self.unit)
        self.add(finding.name, "median", float(np.median(sizes)) if sizes else None, self.unit)

    def mark_unassessed(self, finding: LabelClass) -> None:
        """A finding that nobody looked for is unknown, not absent."""
        if self.value(finding.name, "lesions"):
            self.notes.append(f"Not every slice was checked for {finding.name}; there may be more.")
            return
        self.quantities = [replace(q, value=None) if q.subject == finding.name else q for q in self.quantities]
        self.profile.pop(finding.name, None)
        self.notes.append(f"This case has not been assessed for {finding.name}.")

    def value(self, subject: str, name: str) -> float | None:
        return next((each.value for each in self.quantities if (each.subject, each.name) == (subject, name)), None)

    def flat(self) -> dict[str, float | None]:
        return {f"{each.subject}: {each.title}": each.value for each in self.quantities}

    def tables(self) -> list[list[list[str]]]:
        """One for the findings and one for the anatomy: a header of subjects, then a row for each quantity."""
        findings = {each.subject for each in self.quantities if each.name == "lesions"}
        return [
            _table([each for each in self.quantities if (each.subject in findings) == kind]) for kind in (True, False)
        ]


def _table(quantities: list[Quantity]) -> list[list[str]]:
    cells = {(each.title, each.subject): number_text(each.value) for each in quantities}
    titles, subjects = (list(dict.fromkeys(key[at] for key in cells)) for at in (0, 1))
    return [["", *subjects], *([title, *(cells.get((title, each), "") for each in subjects)] for title in titles)]


def number_text(value: float | None) -> str:
    if value is None:
        return "–"
    return (
        f"{value:,.0f}"
        if abs(value) >= 100 or value == int(value)
        else np.format_float_positional(value, 3, fractional=False, trim="-")
    )


def percent(part: float, whole: float) -> float | None:
    return 100 * part / whole if whole else None
