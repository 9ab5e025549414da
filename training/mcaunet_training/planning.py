"""Settle a run's recipe and card before it starts. No torch."""

from pathlib import Path

from mcaunet_training.recipe import Recipe, load_recipe
from napari_mcaunet.imaging.classes import STANDARD_CLASSES, ClassSet, Modality
from napari_mcaunet.model.card import Card, Preparation, read_card


def default_recipe(modality: Modality, *, from_model: bool) -> Recipe:
    return load_recipe(f"adapt-{modality}" if from_model else str(modality))


def with_minutes(recipe: Recipe, minutes: float | None) -> Recipe:
    """A time budget takes the place of the recipe's own length."""
    return recipe if minutes is None else recipe.changed(minutes=minutes, steps=None)


def new_card(
    name: str, modality: Modality, recipe: Recipe, parent: Path | None, classes: ClassSet | None = None
) -> Card:
    """What the recipe leaves open comes from the parent, whose licences and held-out cases are inherited too."""
    size = default_recipe(modality, from_model=False).size or 0
    base = read_card(parent) if parent else Card("", modality, STANDARD_CLASSES[modality], Preparation(size))
    clahe = base.preparation.clahe if recipe.clahe is None else recipe.clahe
    return Card(
        name,
        modality,
        classes or base.classes,
        Preparation(recipe.size or base.preparation.size, clahe),
        training={key: base.training[key] for key in ("cases", "held_out") if key in base.training},
        licences=base.licences,
        limits=base.limits,
    )
