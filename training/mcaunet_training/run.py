"""From labelled cases and a recipe to a trained network and its card."""

import hashlib
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import nn

from mcaunet_training import adapt, distributed
from mcaunet_training.datasets.entry import Entry, Notify
from mcaunet_training.examples import Example, prepare_entry
from mcaunet_training.loop import Report, Trainer
from mcaunet_training.paper.variants import build_network
from mcaunet_training.recipe import Recipe
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.model.card import Card, model_hash
from napari_mcaunet.model.devices import choose_device, out_of_memory
from napari_mcaunet.model.weights import load_model, save_model


@dataclass(frozen=True)
class Run:
    card: Card
    """Of the model to be: its name, modality, classes and preparation."""
    recipe: Recipe
    parent: Path | None = None
    checkpoint: Path | None = None
    notify: Notify = lambda message: None
    report: Report = lambda progress: None
    began: float = field(default_factory=time.monotonic)
    """The recipe's minutes count from here."""


def train_to_file(entries: Sequence[Entry], run: Run, output: Path, device: str = "auto") -> None:
    """Under torchrun every process calls this, and the first one writes."""
    if run.recipe.mine and run.parent is None:
        raise UserError(f"The recipe '{run.recipe.name}' learns from a model's mistakes; name the model to start from.")
    with distributed.joined(choose_device(device)) as own:
        try:
            network, card = train(prepare_examples(entries, run, own), run)
        except (RuntimeError, MemoryError) as error:
            if out_of_memory(error):
                raise UserError(f"Training ran out of memory on {own}; use a smaller batch or crop.") from error
            raise
        if distributed.rank() == 0:
            save_model(output, network, card)


def prepare_examples(entries: Sequence[Entry], run: Run, device: torch.device) -> list[Example]:
    """Patients that an ancestor held out stay out."""
    with ThreadPoolExecutor(min(torch.get_num_threads(), 8)) as pool:
        cases = pool.map(lambda entry: prepare_entry(entry, run.card, run.notify, device), entries)
        examples = [example for case in cases for example in case]
    held_out = set(run.card.training.get("held_out", ()))
    if barred := {each.patient for each in examples if each.key in held_out}:
        run.notify(f"{len(barred)} patients are held out to judge this line of models, and are not trained on.")
    if not (examples := [each for each in examples if each.patient not in barred]):
        raise UserError("No labelled slice is left to train on.")
    return examples


def split_patients(examples: Sequence[Example], share: float) -> tuple[list[Example], list[Example]]:
    """Training and validation examples. Only whole slices can judge, and fewer than four patients are all needed."""
    patients = {each.patient for each in examples if not each.partial}
    count = max(round(share * len(patients)), 1) if share and len(patients) >= 4 else 0
    chosen = set(sorted(patients, key=lambda name: hashlib.sha256(name.encode()).digest())[:count])
    return [e for e in examples if e.patient not in chosen], [e for e in examples if e.patient in chosen]


def train(examples: Sequence[Example], run: Run) -> tuple[nn.Module, Card]:
    recipe, device = run.recipe, examples[0].image.device
    torch.manual_seed(recipe.seed)
    network = _starting_network(run).to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    training, validation = split_patients(
        examples, recipe.validation if recipe.patience or recipe.blend == "auto" else 0
    )
    tuning = adapt.Tuning(network, run.parent, run.card, recipe, training, validation) if run.parent else None
    if recipe.mine:
        run.notify(f"Looking for the model's mistakes in {len(training)} images, before training starts.")
        training = [adapt.with_mistakes(network, each) for each in training]
    trainer = Trainer(
        network, training, tuning.recipe if tuning else recipe, validation, tuning.rehearsal if tuning else None
    )
    reserve = tuning.seconds_to_finish if tuning else 0
    seconds = recipe.minutes and max(
        60 * recipe.minutes - (time.monotonic() - run.began) - reserve, 30 * recipe.minutes
    )
    trainer.run(run.report, run.checkpoint, seconds)
    record = {
        "recipe": recipe.model_dump(exclude={"data"}),
        "steps": trainer.state.position.step,
        "slices": len(examples),
        "patients": len({each.patient for each in examples}),
        "cases": sorted({*run.card.training.get("cases", ()), *(each.key for each in examples)}),
        **({"blend": tuning.finish()} if tuning else {}),
    }
    parent = model_hash(run.parent) if run.parent else ""
    return network, replace(
        run.card, architecture=recipe.architecture, parent=parent, training=run.card.training | record
    )


def _starting_network(run: Run) -> nn.Module:
    if run.parent is None:
        return build_network(run.recipe.architecture, run.card)
    parent, card = load_model(run.parent)
    return adapt.with_classes(parent, card.classes, run.card)
