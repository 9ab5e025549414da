"""BCE + Dice on each side output, weighed by BMTD."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mcaunet_training.augment import Batch
from mcaunet_training.recipe import Recipe


def loss_sums(sides: Sequence[Tensor], batch: Batch, either: bool = False) -> Tensor:
    """What the loss needs from a batch, as (side, kind, output). Sums add up across crops and across processes.

    With `either` there is one more output, which stands for any finding at all.
    """
    target, known, rehearsed = batch.target, batch.known * (1 - batch.rehearsed), batch.known * batch.rehearsed
    if either:
        target = torch.cat([target, target[:, :-1].sum(1, keepdim=True).clamp(max=1)], 1)
        known = torch.cat([known, known[:, :-1].amin(1, keepdim=True)], 1)
        rehearsed = F.pad(rehearsed, (0, 0, 0, 0, 0, 1))
    sums = []
    for side in sides:
        logits = (torch.cat([side, side[:, :-1].amax(1, keepdim=True)], 1) if either else side).float()
        entropy = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
        probability = torch.sigmoid(logits) * known
        parts = (
            entropy * known,
            known,
            probability * target,
            probability,
            target * known,
            entropy * rehearsed,
            rehearsed,
        )
        sums.append(torch.stack([part.sum((0, 2, 3)) for part in parts]))
    return torch.stack(sums)


def side_losses(sums: Tensor, recipe: Recipe) -> Tensor:
    """One loss for each side output. Dice is taken for each labelled class over the whole batch.

    Rehearsed crops get cross-entropy alone, which is least where the model still gives its parent's answer.
    """
    entropy, known, overlap, predicted, true, kept, rehearsed = sums.unbind(1)
    weights = (known > 0).float()
    if recipe.either:
        weights[:, :-1] *= (1 - recipe.either) / (weights.shape[1] - 1)
        weights[:, -1] *= recipe.either
    each = recipe.bce * entropy / known.clamp(min=1) + recipe.dice * (1 - (2 * overlap + 1) / (predicted + true + 1))
    own = (each * weights).sum(1) / weights.sum(1).clamp(min=1e-6)
    return own + recipe.rehearsal_weight * kept.sum(1) / rehearsed.sum(1).clamp(min=1)


class SideWeights(nn.Module):
    """BMTD: a side output weighs more the less its loss has fallen since the first step."""

    first: Tensor

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.register_buffer("first", torch.zeros(4))

    def forward(self, losses: Tensor) -> Tensor:
        if self.kind == "first":
            return losses[0] + 0 * losses.sum()  # unused heads still need a gradient under DistributedDataParallel
        if self.kind == "equal":
            return losses.mean()
        now, first = losses.detach().clamp(min=1e-8), self.first[: len(losses)]
        first.copy_(torch.where(first > 0, first, now))
        weights = (now / first).sqrt()
        return (weights * losses).sum() / weights.sum()
