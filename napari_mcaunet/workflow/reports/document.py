"""What a report says, apart from how it is laid out."""

from dataclasses import dataclass, field

from matplotlib.figure import Figure

DISCLAIMER = "Research software, not a medical device. This report gives no diagnosis and no grade."


@dataclass
class Section:
    title: str
    text: list[str] = field(default_factory=list)
    table: list[list[str]] = field(default_factory=list)
    """Its first row is the header."""
    figure: Figure | None = None


@dataclass
class Document:
    title: str
    status: str
    sound: bool
    """Whether the status is reassuring, or a caution."""
    facts: dict[str, str]
    sections: list[Section]
    rows: list[dict[str, object]]
    """The CSV form: one row a case."""
