"""The bundled scans as network inputs: what int8 is calibrated on, and what fine-tuning rehearses."""

from pathlib import Path

from torch import Tensor

from mcaunet_resources import SAMPLES
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.model.card import Card
from napari_mcaunet.model.prepare import prepare


def sample_paths(modality: Modality) -> list[Path]:
    return sorted(SAMPLES.glob({Modality.CT: "*.dcm", Modality.FUNDUS: "*.jpg"}[modality]))


def sample_inputs(card: Card) -> list[Tensor]:
    """One (1, channel, rows, columns) input for each sample. Of a photograph, the band through disc and macula."""
    inputs = [prepare(open_scan(path).pixels, card)[0] for path in sample_paths(card.modality)]
    if card.modality is Modality.FUNDUS:
        return [x[..., x.shape[-2] // 3 : -x.shape[-2] // 3, :] for x in inputs]
    return inputs
