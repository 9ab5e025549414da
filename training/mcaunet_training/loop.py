"""The training loop: one for fine-tuning, the bundled models and the paper, on any device and any number of them."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from mcaunet_training import distributed
from mcaunet_training.augment import Batch, Crop, make_batch
from mcaunet_training.checkpoint import State
from mcaunet_training.examples import Example
from mcaunet_training.loss import SideWeights, loss_sums, side_losses
from mcaunet_training.recipe import Augment, Recipe
from mcaunet_training.sampling import Sampler, fixed_crops
from napari_mcaunet.imaging.errors import UserError

if TYPE_CHECKING:
    from mcaunet_training.adapt import Rehearsal

JUDGED_SIDE = 256


@dataclass(frozen=True)
class Progress:
    step: int
    fraction: float
    loss: float


Report = Callable[[Progress], None]


def mixed_precision(device: torch.device, *, wanted: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it; emulating it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cuda" if device.type == "cuda" else "cpu", torch.bfloat16, enabled=native and wanted)


@torch.no_grad()
def predict_sides(network: nn.Module, image: Tensor) -> list[Tensor]:
    with mixed_precision(image.device):
        sides = network.eval()(image.float().contiguous(memory_format=torch.channels_last))
    return [side.float() for side in sides]


def predict(network: nn.Module, image: Tensor) -> Tensor:
    """Logits of side output 1."""
    return predict_sides(network, image)[0]


def judged_batches(examples: Sequence[Example], most: int) -> list[Batch]:
    side = min(JUDGED_SIDE, max(max(each.image.shape[1:]) for each in examples))
    crops, size = fixed_crops(examples, side, most), 1 if examples[0].image.is_cpu else 16
    return [make_batch(crops[start : start + size], side, Augment()) for start in range(0, len(crops), size)]


def judge(network: nn.Module, batches: Sequence[Batch], recipe: Recipe) -> float:
    """Side output 1's loss, pooled over the batches."""
    sums = torch.stack(
        [loss_sums([predict(network, batch.image)], batch, bool(recipe.either)) for batch in batches]
    ).sum(0)
    return distributed.first_says(float(side_losses(sums, recipe)[0]))


class Trainer:
    """Trains `network` in place. It and the examples lie on the same device."""

    def __init__(
        self,
        network: nn.Module,
        examples: Sequence[Example],
        recipe: Recipe,
        validation: Sequence[Example] = (),
        rehearsal: "Rehearsal | None" = None,
    ) -> None:
        self.network, self.recipe, self.device = network, recipe, examples[0].image.device
        self.rehearsal = rehearsal
        self.sampler = Sampler(examples, rehearsal.examples if rehearsal else (), recipe)
        self.validation = judged_batches(validation, 48) if validation and recipe.patience else []
        self.epoch = math.ceil(len(examples) / (recipe.batch * distributed.world()))
        self.weigh = SideWeights(recipe.sides).to(self.device)
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(not name.startswith(recipe.frozen))
        self.state = State(nn.ModuleDict({"network": network, "sides": self.weigh}), self._optimiser())
        self._forward: Callable[[Tensor], list[Tensor]] = network
        self._sums = loss_sums
        if distributed.world() > 1:
            self._forward = DistributedDataParallel(network, broadcast_buffers=not recipe.freeze_norm)
        if recipe.compile and self.device.type == "cuda":
            # Otherwise a second run in this process, with another crop, gets slower kernels that take any shape.
            self._forward = torch.compile(self._forward, dynamic=False)
            self._sums = torch.compile(loss_sums, dynamic=False)

    def _optimiser(self) -> torch.optim.Optimizer:
        groups: dict[tuple[float, float], list[Tensor]] = {}
        for name, parameter in self.network.named_parameters():
            if parameter.requires_grad:
                rate = self.recipe.head_rate if ".head." in name and self.recipe.head_rate else self.recipe.rate
                groups.setdefault((rate, self.recipe.weight_decay * (parameter.ndim > 1)), []).append(parameter)
        settings = [{"params": each, "peak": rate, "weight_decay": decay} for (rate, decay), each in groups.items()]
        return torch.optim.AdamW(settings, betas=self.recipe.betas, fused=True)

    def run(self, report: Report, checkpoint: Path | None = None, seconds: float | None = None) -> None:
        """Train until the recipe's steps or `seconds` are used, or the validation loss stops falling."""
        if checkpoint and checkpoint.exists():
            self.state.load(checkpoint)
        position = self.state.position
        saved = time.monotonic()
        began = saved - position.seconds
        self._set_mode()
        while (fraction := self._fraction(seconds)) < 1 or not position.step:
            loss = self.step(min(fraction, 0.99))
            position.seconds = time.monotonic() - began
            if self.device.type != "cuda" or position.step % 10 == 1:  # reading the loss makes the CPU wait for the GPU
                self._check(loss)
                report(Progress(position.step, min(self._fraction(seconds), 1), float(loss)))
            if self.validation and position.step % self.epoch == 0 and self._out_of_patience():
                break
            if checkpoint and distributed.rank() == 0 and time.monotonic() - saved > self.recipe.checkpoint_seconds:
                self._check(loss)
                self.state.save(checkpoint)
                saved = time.monotonic()
        self._check(torch.stack([each.detach().sum() for each in self.network.parameters()]))
        if self.state.best:
            self.network.load_state_dict(self.state.best)
        self.network.eval()

    def step(self, fraction: float) -> Tensor:
        recipe, position, optimiser = self.recipe, self.state.position, self.state.optimiser
        crops = self.sampler.crops(position.step, recipe.batch * distributed.world())
        batch = self._batch(crops[distributed.rank() :: distributed.world()])
        with mixed_precision(self.device, wanted=recipe.bfloat16):
            sides = self._forward(batch.image)
        loss: Tensor = self.weigh(side_losses(distributed.total(self._sums(sides, batch, bool(recipe.either))), recipe))
        optimiser.zero_grad()
        loss.backward()
        if recipe.clip:
            nn.utils.clip_grad_norm_(self.network.parameters(), recipe.clip, foreach=self.device.type != "mps")
        decay = (1 - fraction) / (1 - recipe.decay_from) if fraction > recipe.decay_from else 1
        for group in optimiser.param_groups:
            group["lr"] = group["peak"] * min((position.step + 1) / (recipe.warm_up + 1), 1) * decay
        optimiser.step()
        position.step += 1
        return loss.detach()

    def _batch(self, crops: Sequence[Crop]) -> Batch:
        own, rehearsed = ([crop for crop in crops if crop.example.rehearsed == kind] for kind in (False, True))
        batches = [make_batch(own, self.recipe.crop, self.recipe.augment)] if own else []
        if rehearsed and self.rehearsal:
            batches.append(self.rehearsal.batch(rehearsed))
        return sum(batches[1:], batches[0])

    def _set_mode(self) -> None:
        self.network.train(not self.recipe.freeze_norm)

    def _fraction(self, seconds: float | None) -> float:
        position = self.state.position
        by_time = distributed.first_says(position.seconds / seconds) if seconds else 0
        return max(by_time, position.step / self.recipe.steps if self.recipe.steps else 0)

    def _check(self, values: Tensor) -> None:
        if not values.isfinite().all():
            raise UserError(f"The loss became NaN by step {self.state.position.step}; try a lower learning rate.")

    def _out_of_patience(self) -> bool:
        position, loss = self.state.position, judge(self.network, self.validation, self.recipe)
        self._set_mode()
        if loss < position.best_loss:
            position.best_loss, position.best_step = loss, position.step
            self.state.best = {name: value.clone() for name, value in self.network.state_dict().items()}
        return position.step - position.best_step >= self.recipe.patience * self.epoch
