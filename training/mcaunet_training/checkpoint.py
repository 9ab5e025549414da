"""A run's whole state in one .safetensors file, so that it resumes exactly."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from napari_mcaunet.imaging.atomic import atomic_path


@dataclass
class Position:
    step: int = 0
    seconds: float = 0.0
    best_loss: float = float("inf")
    best_step: int = 0


@dataclass
class State:
    modules: nn.ModuleDict
    optimiser: torch.optim.Optimizer
    position: Position = field(default_factory=Position)
    best: dict[str, Tensor] = field(default_factory=dict)
    """The network's weights at the lowest validation loss."""

    def save(self, path: Path) -> None:
        groups = {"modules": self.modules.state_dict(), "best": self.best}
        groups |= {str(number): state for number, state in self.optimiser.state_dict()["state"].items()}
        tensors = {
            f"{g}/{name}": value.cpu().contiguous() for g, group in groups.items() for name, value in group.items()
        }
        with atomic_path(path) as draft:
            draft.write_bytes(save(tensors, {"position": json.dumps(asdict(self.position))}))

    def load(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            self.position = Position(**json.loads(file.metadata()["position"]))
        groups: dict[str, dict[str, Tensor]] = {}
        for key, value in load_file(path).items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = value
        self.modules.load_state_dict(groups.pop("modules"))
        self.best = groups.pop("best", {})
        parameters = [each for group in self.optimiser.param_groups for each in group["params"]]
        state = {
            int(number): {  # the fused optimiser needs each moment laid out in memory like its parameter
                name: torch.empty_like(parameters[int(number)]).copy_(value) if value.ndim else value
                for name, value in values.items()
            }
            for number, values in groups.items()
        }
        self.optimiser.load_state_dict(self.optimiser.state_dict() | {"state": state})
