"""BCE + Dice on each side output, weighed by BMTD."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mcaunet_training.augment import Batch
from mcaunet_training.recipe import Recipe


def loss_sums(sides: Sequence[Tensor], batch: Batch) -> Tensor:
    """What the loss needs from a batch, as (side, kind, output). Sums add up across crops and across processes."""
    own, rehearsed = batch.known * (1 - batch.rehearsed), batch.known * batch.rehearsed
    sums = []
    for side in sides:
        logits = side.float()
        entropy = F.binary_cross_entropy_with_logits(logits, batch.target, reduction="none")
        probability = torch.sigmoid(logits) * own
        parts = (
            entropy * own,
            own,
            probability * batch.target,
            probability,
            batch.target * own,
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
    labelled = (known > 0).float()
    dice = ((1 - (2 * overlap + 1) / (predicted + true + 1)) * labelled).sum(1) / labelled.sum(1).clamp(min=1)
    own = recipe.bce * entropy.sum(1) / known.sum(1).clamp(min=1) + recipe.dice * dice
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
