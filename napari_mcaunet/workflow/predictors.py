"""Load each model once, and only when it is needed: this is where torch is first imported."""

import functools
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.model.card import model_hash, model_path, read_card

if TYPE_CHECKING:
    from napari_mcaunet.model.predictor import Predictor

_LOADING = threading.Lock()


def ignore(*_: object) -> None:
    """The default listener."""


def get_predictor(model: str | Path, device: str = "auto") -> "Predictor":
    read_card(model)  # a wrong file is refused before the slow import
    with _LOADING:
        return _load(model_path(model), model_hash(model), device)


@functools.lru_cache(maxsize=3)
def _load(path: Path, _content: str, device: str) -> "Predictor":
    from napari_mcaunet.model.predictor import Predictor

    return Predictor(path, device)


def model_for(scan: Scan, model: str | Path | None = None) -> Path:
    """The named model if it reads this kind of scan, or without a name the bundled one that does."""
    path = model_path(model or scan.modality.value)
    if (reads := read_card(path).modality) is not scan.modality:
        place = scan.source.paths[0] if scan.source else scan.name
        raise UserError(f"{place} is a {scan.modality.noun}, but the model '{model}' reads a {reads.noun}.")
    return path
