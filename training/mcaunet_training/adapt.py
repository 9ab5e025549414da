"""What makes fine-tuning on a few corrections safe: rehearsal, and blending the result with its parent."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from mcaunet_training.augment import Batch
from mcaunet_training.examples import Example, as_bytes, spots_of
from mcaunet_training.loop import judge, predict
from mcaunet_training.recipe import Recipe
from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.model.card import Card
from napari_mcaunet.model.network import MCAUNet
from napari_mcaunet.model.samples import sample_inputs
from napari_mcaunet.model.weights import new_network

Weights = dict[str, Tensor]
_ENOUGH_PIXELS = 150


def with_classes(parent: MCAUNet, old: ClassSet, card: Card) -> MCAUNet:
    """The parent with the outputs of `card`. A new class starts out finding nothing."""
    network = new_network(card)
    pairs = [(new, old.numbers.index(n)) for new, n in enumerate(card.classes.numbers) if n in old.numbers] + [(-1, -1)]
    weights, fresh = parent.state_dict(), network.state_dict()
    for name in [name for name in weights if ".head." in name]:
        axis = int(name.endswith("weight") and not name.startswith("decoder.0."))  # transposed kernels
        rows = fresh[name] * name.endswith("bias")
        for new, kept in pairs:
            rows.select(axis, new).copy_(weights[name].select(axis, kept))
        weights[name] = rows
    network.load_state_dict(weights)
    return network


def redefined(parent: nn.Module, batches: Sequence[Batch]) -> Tensor:
    """For each output, whether the reader plainly means something else by it than the parent does.

    That is a class that the parent often finds and the reader all but never keeps, and the class that it becomes.
    """
    confusion, used = 0, 0
    for batch in batches:
        logits = predict(parent, batch.image)[:, :-1]
        said = (logits > 0) & (logits == logits.amax(1, keepdim=True))
        true, known = batch.target[:, :-1] * batch.known[:, :-1], batch.known[:, :-1]
        confusion += torch.einsum("bphw,bthw->pt", said * known, torch.cat([true, known[:, :1]], 1))
        used += true.sum((0, 2, 3))
    assert isinstance(confusion, Tensor)
    found = confusion[:, -1]
    dropped = (found > _ENOUGH_PIXELS) & (used < 0.1 * found)
    gained = (dropped[:, None] & (confusion[:, :-1] > 0.3 * found[:, None])).any(0)
    return torch.cat([dropped | gained, dropped.new_zeros(1)])


def rehearsal(parent: nn.Module, card: Card, outputs: Tensor) -> list[Example]:
    """The bundled samples with the parent's answers for `outputs`. They stand in for its training data."""
    examples = []
    for image in sample_inputs(card):
        target = torch.sigmoid(predict(parent, image.to(outputs.device)))[0]
        known = as_bytes(outputs.float())[:, None, None]
        spots = spots_of(target[:-1] > 0.5)
        examples.append(Example(image[0].to(target).half(), as_bytes(target), known, spots=spots, rehearsed=True))
    return examples


def with_mistakes(network: nn.Module, example: Example) -> Example:
    """Also draw crops where the network finds what is not there."""
    wrong = (predict(network, example.image[None])[0, :-1] > -1) & (example.target[:-1] == 0) & (example.known[:-1] > 0)
    return replace(example, spots=example.spots + spots_of(wrong))


def blend(network: nn.Module, parent: Weights, tuned: Weights, share: float) -> None:
    network.load_state_dict(
        {name: parent[name].lerp(value, share) if value.is_floating_point() else value for name, value in tuned.items()}
    )


def choose_blend(network: nn.Module, parent: Weights, tuned: Weights, batches: Sequence[Batch], recipe: Recipe) -> float:
    """How far to go from the parent, judged on patients that were not trained on."""
    losses = {}
    for share in (0.0, 0.5, 1.0):
        blend(network, parent, tuned, share)
        losses[share] = judge(network, batches, recipe)
    return min(losses, key=losses.__getitem__)
