"""Train and score what one of the paper's tables needs. Finished runs are kept, and a broken one resumes."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import nn

from mcaunet_training.datasets.entry import Entry, Notify
from mcaunet_training.datasets.opening import gather
from mcaunet_training.evaluation import evaluate
from mcaunet_training.loop import Progress, predict_sides
from mcaunet_training.metrics import Scores
from mcaunet_training.paper.tables import Row, Table
from mcaunet_training.paper.variants import build_network
from mcaunet_training.planning import new_card
from mcaunet_training.recipe import Data, Recipe
from mcaunet_training.run import Run, train_to_file
from napari_mcaunet.imaging.atomic import atomic_path
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.prediction import Placement
from napari_mcaunet.imaging.scan import Floats, Scan
from napari_mcaunet.model.devices import choose_device
from napari_mcaunet.model.prepare import prepare


@dataclass(frozen=True)
class Experiment:
    table: Table
    dataset: Path
    recipe: Recipe
    """Its data sets that have no folds join every fold's training."""
    folder: Path
    folds: Sequence[int] = range(5)
    device: str = "auto"
    notify: Notify = lambda message: None
    report: Callable[[str, Progress], None] = lambda name, progress: None

    def score(self, row: Row) -> Scores:
        """Pooled over the test cases of all folds, each scored by the model that did not see it."""
        recipe = self.recipe.changed(architecture=row.architecture, sides=row.sides)
        settings = hashlib.sha256(
            f"{self.dataset.name} {recipe.model_dump_json(exclude={'name'})}".encode()
        ).hexdigest()
        folder = self.folder / f"{self.table.modality}.{row.run}.{settings[:8]}"
        self._claim(folder)
        splits = [f"fold={fold}" for fold in self.folds] if self.table.modality is Modality.CT else ["split=test"]
        path = folder / f"scores.{'.'.join(splits)}.sides={''.join(str(side + 1) for side in row.outputs)}.json"
        if not path.exists():
            scores = self._evaluate(row, recipe, {split: self._trained(folder, split, recipe, row) for split in splits})
            with atomic_path(path) as draft:
                draft.write_text(json.dumps(scores))
        stored: Scores = json.loads(path.read_text())
        with torch.device("meta"):
            network = build_network(row.architecture, new_card(row.title, self.table.modality, recipe, None))
        return stored | {"parameters": sum(each.numel() for each in network.parameters())}

    @property
    def _extra(self) -> list[Data]:
        return [data for data in self.recipe.data if not any(text.startswith("fold") for text in data.where)]

    @cached_property
    def _fingerprint(self) -> str:
        """Of the data's names and contents, so that it holds when the data move to another machine."""
        digest, sets = hashlib.sha256(), [Data(path=str(self.dataset)), *self._extra]
        gather(sets, training=False)  # a folder that is no data set is refused before it is all read
        for root in (Path(data.path).resolve() for data in sets):
            for path in sorted(root.rglob("[!.]*")):
                if path.is_file() and not path.is_relative_to(self.folder.resolve()):
                    with path.open("rb") as file:
                        digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()

    def _claim(self, folder: Path) -> None:
        """Runs on other labels or folds would give wrong scores, and may have learned this run's test cases."""
        fingerprint, stamp = self._fingerprint, folder / "data.sha256"
        if not stamp.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with atomic_path(stamp) as draft:
                draft.write_text(fingerprint)
        if stamp.read_text() != fingerprint:
            raise UserError(f"{self.folder} holds runs on other data than {self.dataset}; choose another output.")

    def _trained(self, folder: Path, split: str, recipe: Recipe, row: Row) -> Path:
        model, checkpoint = folder / f"{split}.safetensors", folder / f"{split}.checkpoint"
        if not model.exists():
            entries = gather([Data(path=str(self.dataset)), *self._extra], [split.replace("=", "!=")], training=True)
            card = new_card(row.title, self.table.modality, recipe, None)
            run = Run(
                card, recipe, None, checkpoint, self.notify, lambda each: self.report(f"{row.title}, {split}", each)
            )
            train_to_file(entries, run, model, self.device)
            checkpoint.unlink(missing_ok=True)
        return model

    def _evaluate(self, row: Row, recipe: Recipe, models: dict[str, Path]) -> Scores:
        card, device = new_card(row.title, self.table.modality, recipe, None), choose_device(self.device)
        network: nn.Module = build_network(row.architecture, card).to(device)

        def with_model(entry: Entry, model: Path) -> Entry:
            def scan() -> Scan:
                network.load_state_dict(load_file(model))
                return entry.scan()

            return replace(entry, scan=scan)

        def logits(scan: Scan, index: int) -> tuple[Floats, Placement]:
            image, placement = prepare(scan.pixels[index : index + 1], card, device, scan.geometry.aspect)
            sides = predict_sides(network, image)
            return np.asarray(torch.cat([sides[side] for side in row.outputs]).mean(0).cpu()), placement

        data = [Data(path=str(self.dataset))]
        entries = [
            with_model(e, model) for split, model in models.items() for e in gather(data, [split], training=False)
        ]
        return evaluate(entries, card.classes, logits, self.notify)
