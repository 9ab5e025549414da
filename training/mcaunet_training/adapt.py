"""What makes fine-tuning on a few corrections safe: rehearsal, and blending the result with its parent."""

import copy
import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mcaunet_training.augment import Batch, Crop, make_batch
from mcaunet_training.examples import Example, as_bytes, spots_of
from mcaunet_training.loop import judge, judged_batches, predict
from mcaunet_training.planning import default_recipe
from mcaunet_training.recipe import Recipe
from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.model.card import Card, read_card
from napari_mcaunet.model.network import MCAUNet
from napari_mcaunet.model.samples import sample_inputs
from napari_mcaunet.model.weights import new_network

Weights = dict[str, Tensor]
_ENOUGH_PIXELS = 150
_JUDGED_CROPS = 8
_BLENDS = (0.0, 0.5, 1.0)
_CLEAR_GAIN = 0.08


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


def redefined(parent: nn.Module, batches: Sequence[Batch]) -> tuple[Tensor, Tensor]:
    """For each output, whether the reader plainly means something else by it than the parent does.

    That is a class that the parent often finds and the reader all but never keeps, and the class that it becomes.
    The second answer leaves out a class of which that makes only a small part.
    """
    count = batches[0].target.shape[1] - 1
    confusion, used = batches[0].target.new_zeros(count, count + 1), batches[0].target.new_zeros(count)
    for batch in batches:
        logits = predict(parent, batch.image)[:, :-1]
        said = (logits > 0) & (logits == logits.amax(1, keepdim=True))
        true, known = batch.target[:, :-1] * batch.known[:, :-1], batch.known[:, :-1]
        confusion += torch.einsum("bphw,bthw->pt", said * known, torch.cat([true, known[:, :1]], 1))
        used += true.sum((0, 2, 3))
    found = confusion[:, -1]
    dropped = (found > _ENOUGH_PIXELS) & (used < 0.1 * found)
    gained = (dropped[:, None] & (confusion[:, :-1] > 0.3 * found[:, None])).any(0)
    largely = gained & ((dropped[:, None] * confusion[:, :-1]).sum(0) > 0.25 * used)
    return F.pad(dropped | gained, (0, 1)), F.pad(dropped | largely, (0, 1))


def refit_head(network: nn.Module, batches: Sequence[Batch], outputs: Tensor) -> None:
    """Fit side output 1 to new or redefined classes on the features as they are, which saves hundreds of steps."""
    head, features = network.get_submodule("decoder.0.head"), list[Tensor]()
    with head.register_forward_pre_hook(lambda _, given: features.append(given[0])):
        for batch in batches:
            predict(network, batch.image)
    x, target, known = (
        torch.cat(
            [
                each[..., : b.image.shape[2] : 3, : b.image.shape[3] : 3].movedim(1, -1).flatten(0, 2)
                for each, b in zip(maps, batches, strict=True)
            ]
        ).float()
        for maps in (features, [b.target for b in batches], [b.known for b in batches])
    )
    for output in outputs.nonzero().flatten().tolist():
        if (known[:, output] * (1 - target[:, output])).sum() < 0.2 * len(x):  # a few strokes say too little
            continue
        weight, bias = (each[output].detach().clone().requires_grad_() for each in head.parameters())
        fit = torch.optim.LBFGS([weight, bias], max_iter=60, line_search_fn="strong_wolfe")

        def loss(weight: Tensor = weight, bias: Tensor = bias, output: int = output) -> Tensor:
            weight.grad = bias.grad = None
            entropy = F.binary_cross_entropy_with_logits(
                x @ weight.flatten() + bias, target[:, output], known[:, output]
            )
            (total := 100 * entropy + 0.01 * weight.square().sum() + 1e-4 * bias.square()).backward()
            return total

        fit.step(loss)
        for parameter, fitted in zip(head.parameters(), (weight, bias), strict=True):
            parameter.data[output] = fitted.detach()


class Rehearsal:
    """Stands in for the parent's training data: the bundled samples, warped and re-windowed, with its answers."""

    def __init__(self, parent: nn.Module, card: Card, outputs: Tensor, recipe: Recipe) -> None:
        self._parent, self._side = copy.deepcopy(parent), recipe.crop
        self._augment = default_recipe(card.modality, from_model=False).augment
        known = as_bytes(outputs.float())[:, None, None]
        self.examples = [
            Example(x[0].to(known.device).half(), known.new_zeros(len(known), *x.shape[2:]), known, rehearsed=True)
            for x in sample_inputs(card)
        ]

    def batch(self, crops: Sequence[Crop]) -> Batch:
        batch = make_batch(crops, self._side, self._augment)
        return replace(batch, target=torch.sigmoid(predict(self._parent, batch.image)))


def with_mistakes(network: nn.Module, example: Example) -> Example:
    """Also draw crops where the network finds what is not there."""
    wrong = (predict(network, example.image[None])[0, :-1] > -1) & (example.target[:-1] == 0) & (example.known[:-1] > 0)
    return replace(example, spots=example.spots + spots_of(wrong))


def blend(network: nn.Module, parent: Weights, tuned: Weights, share: float) -> None:
    network.load_state_dict(
        {name: parent[name].lerp(value, share) if value.is_floating_point() else value for name, value in tuned.items()}
    )


class Tuning:
    """Looks at the parent before `network` is trained, and blends the two afterwards."""

    def __init__(
        self,
        network: nn.Module,
        parent: Path,
        card: Card,
        recipe: Recipe,
        training: Sequence[Example],
        validation: Sequence[Example],
    ) -> None:
        self._network, self._validation = network, validation
        self._parent = copy.deepcopy(network.state_dict())
        old, start = read_card(parent).classes.numbers, time.monotonic()
        self._unlike = torch.tensor([*(number not in old for number in card.classes.numbers), False])
        self._unlike = self._unlike.to(training[0].image.device)
        """The outputs on which the parent has nothing to teach."""
        batches, remade = judged_batches(training, _JUDGED_CROPS), self._unlike
        if recipe.rehearsal or recipe.blend == "auto":
            changed, largely = redefined(network, batches)
            self._unlike, remade = self._unlike | changed, remade | largely
        self._wholly = bool((remade & torch.cat([batch.target for batch in batches]).amax((0, 2, 3)).bool()).any())
        self.recipe = recipe.changed(either=0) if self._unlike.any() else recipe
        self.seconds_to_finish = len(_BLENDS) * (time.monotonic() - start) if validation else 0
        self.rehearsal = Rehearsal(network, card, ~self._unlike, recipe) if recipe.rehearsal else None
        if remade.any():
            refit_head(network, batches, remade)

    def finish(self) -> float:
        """Returns how far from the parent (0) towards the tuned weights (1) the network ends up."""
        tuned = copy.deepcopy(self._network.state_dict())
        share = self._choose(tuned) if self.recipe.blend == "auto" else self.recipe.blend
        blend(self._network, self._parent, tuned, share)
        return share

    def _choose(self, tuned: Weights) -> float:
        """Judged on patients that were not trained on. They are few, so only a clear gain takes it further."""
        if not self._validation:
            return 1.0 if self._wholly else 0.5
        batches, losses = judged_batches(self._validation, _JUDGED_CROPS), []
        for share in _BLENDS:
            blend(self._network, self._parent, tuned, share)
            losses.append(judge(self._network, batches, self.recipe))
        parent, halfway, whole = losses
        if self._wholly:
            return _BLENDS[losses.index(min(losses))]
        if halfway < (1 - _CLEAR_GAIN) * parent:
            return 1.0 if whole < (1 - 2 * _CLEAR_GAIN) * halfway else 0.75 if whole < halfway else 0.5
        if self._unlike.any():
            return 0.5
        return 0.15 if halfway < 1.5 * parent else 0.0
