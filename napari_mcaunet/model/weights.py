"""Save and load a network with its card, as one .safetensors file. Nothing is ever unpickled."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save

from napari_mcaunet.imaging.atomic import atomic_path
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.model.card import METADATA_KEY, Card, model_path, read_card
from napari_mcaunet.model.network import MCAUNet
from napari_mcaunet.model.prepare import CHANNELS


def new_network(card: Card) -> MCAUNet:
    return MCAUNet(CHANNELS[card.modality], len(card.classes.outputs))


def load_model(model: str | Path) -> tuple[MCAUNet, Card]:
    """The network in float32 on the CPU, in evaluation mode."""
    card, path = read_card(model), model_path(model)
    network = new_network(card)
    try:
        network.load_state_dict(load_file(path))
    except RuntimeError as error:
        raise UserError(f"{path} does not hold the weights of an MCA-UNet with its card's classes.") from error
    return network.eval(), card


def save_model(path: Path, network: torch.nn.Module, card: Card) -> None:
    """Kernels are stored in float16 and the rest as it is."""
    state = {
        name: (value.half() if value.ndim > 1 else value).detach().cpu().contiguous()
        for name, value in network.state_dict().items()
    }
    with atomic_path(path) as draft:
        draft.write_bytes(save(state, {METADATA_KEY: card.to_json()}))
