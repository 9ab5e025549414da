"""Modalities, and the classes that are labelled in each."""

from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, Self


class Modality(StrEnum):
    CT = "ct"
    FUNDUS = "fundus"

    @property
    def noun(self) -> str:
        return {Modality.CT: "chest CT", Modality.FUNDUS: "fundus photograph"}[self]


@dataclass(frozen=True)
class LabelClass:
    number: int
    """Its value in a label map. It never changes."""
    name: str
    colour: str
    """As #RRGGBB."""

    @property
    def rgb(self) -> tuple[int, int, int]:
        red, green, blue = bytes.fromhex(self.colour[1:])
        return red, green, blue


@dataclass(frozen=True)
class ClassSet:
    """A network's outputs are the findings in this order, then the anatomy."""

    findings: tuple[LabelClass, ...]
    anatomy: LabelClass

    @property
    def outputs(self) -> tuple[LabelClass, ...]:
        return (*self.findings, self.anatomy)

    @property
    def numbers(self) -> tuple[int, ...]:
        return tuple(finding.number for finding in self.findings)

    def finding(self, number: int) -> LabelClass:
        return self.findings[self.numbers.index(number)]

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        return cls(tuple(LabelClass(**finding) for finding in data["findings"]), LabelClass(**data["anatomy"]))


# Okabe and Ito's palette, which stays distinct with every common kind of colour blindness.
SKY, ORANGE, GREEN, YELLOW, BLUE, PINK, VERMILION = PALETTE = (
    "#56B4E9", "#E69F00", "#009E73", "#F0E442", "#0072B2", "#CC79A7", "#D55E00",
)  # fmt: skip

STANDARD_CLASSES = {
    Modality.CT: ClassSet(
        (LabelClass(1, "ground-glass opacity", SKY), LabelClass(2, "consolidation", ORANGE)),
        LabelClass(1, "lung", GREEN),
    ),
    Modality.FUNDUS: ClassSet(
        (
            LabelClass(1, "microaneurysm", SKY),
            LabelClass(2, "hard exudate", BLUE),
            LabelClass(3, "haemorrhage", YELLOW),
            LabelClass(4, "soft exudate", PINK),
        ),
        LabelClass(1, "optic disc", GREEN),
    ),
}
