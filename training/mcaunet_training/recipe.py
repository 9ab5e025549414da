"""Recipes: every setting of a training run, read from TOML."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.tables import read_text

BUILT_IN = Path(__file__).parent / "recipes"
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]


class _Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Augment(_Settings):
    """Each amount is the most that is drawn. Lengths are pixels of the network's input."""

    degrees: Amount = 0
    zoom: tuple[Annotated[float, Field(ge=0.25)], Positive] = (1, 1)
    stretch: Share = 0
    shift: Share = 0
    elastic: Amount = 0
    mirror: bool = False
    gamma: Amount = 0
    gain: Amount = 0
    channel_gain: Amount = 0
    channel_mix: Amount = 0
    offset: Amount = 0
    sharpen: Amount = 0
    noise: Amount = 0
    paste: Share = 0
    """Share of crops that are also given the first class's lesions from another crop."""


class Data(_Settings):
    path: str
    where: tuple[str, ...] = ()
    weight: Positive = 1
    """Of each slice with a finding."""
    clear_weight: Positive | None = None
    """Of each slice without one, where that differs."""
    healthy: bool = False
    """A folder of scans with no labels, known to be free of findings."""


class Recipe(_Settings):
    name: str = ""
    architecture: str = "mca-unet"
    size: Annotated[int, Field(ge=32, le=4096)] | None = None
    clahe: bool | None = None
    steps: Annotated[int, Field(ge=1)] | None = None
    minutes: Positive | None = None
    """The run ends at `steps` or at `minutes`, whichever comes first."""
    batch: Annotated[int, Field(ge=1, le=4096)] = 24
    crop: Annotated[int, Field(ge=32, le=4096)] = 256
    near_lesion: Share = 0
    mine: bool = False
    """Whether crops near a lesion are also drawn where the starting model is wrong."""
    rate: Positive = 2e-3
    head_rate: Positive | None = None
    betas: tuple[Annotated[float, Field(ge=0, lt=1)], Annotated[float, Field(ge=0, lt=1)]] = (0.9, 0.99)
    weight_decay: Amount = 0
    warm_up: Annotated[int, Field(ge=0)] = 0
    decay_from: Share = 1
    clip: Positive | None = 1
    freeze_norm: bool = False
    frozen: tuple[str, ...] = ()
    """Prefixes of parameters that are not trained."""
    bce: Amount = 1
    dice: Amount = 1
    either: Annotated[float, Field(ge=0, lt=1)] = 0
    """Share of the loss that asks only whether there is a finding, not which."""
    sides: Literal["bmtd", "equal", "first"] = "bmtd"
    validation: Annotated[float, Field(ge=0, le=0.5)] = 0
    patience: Annotated[int, Field(ge=0)] = 0
    rehearsal: Share = 0
    rehearsal_weight: Amount = 1
    blend: Share | Literal["auto"] = 1.0
    checkpoint_seconds: Amount = 20
    bfloat16: bool = True
    compile: bool = False
    seed: Annotated[int, Field(ge=0)] = 0
    augment: Augment = Augment()
    data: tuple[Data, ...] = ()

    def changed(self, **settings: Any) -> "Recipe":
        return _validated(_merged(self.model_dump(), settings), f"recipe '{self.name}'")


def built_in_names() -> list[str]:
    return sorted(path.stem for path in BUILT_IN.glob("*.toml"))


def load_recipe(name: str | Path) -> Recipe:
    """A built-in recipe by its name, or a TOML file. Data paths in a file are relative to it."""
    built_in = str(name) in built_in_names()
    path = BUILT_IN / f"{name}.toml" if built_in else Path(name)
    if not path.is_file():
        raise UserError(f"{name} is neither a file nor a recipe ({', '.join(built_in_names())}).")
    try:
        settings = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path} is not valid TOML: {error}.") from error
    base = settings.pop("based_on", None)
    if base is not None and base not in built_in_names():
        raise UserError(f"{path}: based_on must be one of {', '.join(built_in_names())}.")
    inherited = load_recipe(base).model_dump() if base else {}
    if settings.keys() & {"steps", "minutes"}:
        inherited |= {"steps": None, "minutes": None}
    recipe = _validated(_merged(inherited | {"name": path.stem}, settings), str(path))
    if recipe.steps is None and recipe.minutes is None:
        raise UserError(f"{path} must give steps or minutes, or be based_on a built-in recipe.")
    if built_in or "data" not in settings:
        return recipe
    return recipe.changed(data=[each.model_dump() | {"path": str(path.parent / each.path)} for each in recipe.data])


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    merged = base | changes
    if isinstance(changes.get("augment"), dict):
        merged["augment"] = base.get("augment", {}) | changes["augment"]
    return merged


def _validated(settings: dict[str, Any], where: str) -> Recipe:
    try:
        return Recipe.model_validate(settings)
    except ValidationError as error:
        first = error.errors()[0]
        problem = "no such setting" if first["type"] == "extra_forbidden" else first["msg"].lower()
        raise UserError(f"{where}: {'.'.join(map(str, first['loc']))}: {problem}.") from error
