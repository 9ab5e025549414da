"""Arguments of the Python API."""

from collections.abc import Iterable
from os import PathLike
from typing import Any


def listed(given: str | PathLike[str] | Iterable[Any]) -> list[Any]:
    """One path or text stands for a list of it. Taken letter by letter, "scans/" would name the whole disk."""
    return [given] if isinstance(given, str | PathLike) else list(given)
