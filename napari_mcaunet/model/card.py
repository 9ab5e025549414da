"""A model file's card: what it is, what it learned from and how it scores. Reading it needs no torch."""

import functools
import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from safetensors import SafetensorError, safe_open

from mcaunet_resources import MODELS
from napari_mcaunet.imaging.classes import ClassSet, Modality
from napari_mcaunet.imaging.errors import UserError

FORMAT = 1
METADATA_KEY = "mcaunet"


@dataclass(frozen=True)
class Preparation:
    size: int
    """The longer side of the network's input."""
    clahe: bool = False
    """Whether a photograph is equalised as in the paper, instead of having its background subtracted."""


@dataclass(frozen=True)
class Card:
    name: str
    modality: Modality
    classes: ClassSet
    preparation: Preparation
    architecture: str = "mca-unet"
    parent: str = ""
    """The hash of the model that this one started from."""
    training: dict[str, Any] = field(default_factory=dict)
    """Recipe and data. It holds no patient's name."""
    scores: dict[str, Any] = field(default_factory=dict)
    licences: str = ""
    limits: str = ""

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)})

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> Self:
        typed: dict[str, Any] = {
            "modality": Modality(data["modality"]),
            "classes": ClassSet.from_dict(data["classes"]),
            "preparation": Preparation(**data["preparation"]),
        }
        return cls(**{key: value for key, value in data.items() if key != "format"} | typed)


def model_path(model: str | Path) -> Path:
    """The file of a bundled model ('ct' or 'fundus'), or the file that is named."""
    return MODELS / f"{model}.safetensors" if isinstance(model, str) and model in tuple(Modality) else Path(model)


def read_card(model: str | Path) -> Card:
    path = model_path(model)
    if not path.is_file():
        raise UserError(f"{path} does not exist; a model is 'ct', 'fundus' or a .safetensors file.")
    try:
        with safe_open(path, "np") as file:
            data = json.loads((file.metadata() or {})[METADATA_KEY])
        if data["format"] > FORMAT:
            raise UserError(f"{path} has model format {data['format']}, which needs a newer napari-mcaunet.")
        return Card.from_dict(data)
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path} is not a napari-mcaunet model file.") from error


def model_hash(model: str | Path) -> str:
    """Identifies a model by its file's content."""
    path = model_path(model)
    status = path.stat()
    return _hash(path.resolve(), status.st_ino, status.st_mtime_ns)


@functools.cache
def _hash(path: Path, _inode: int, _modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
