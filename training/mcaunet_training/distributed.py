"""Several processes under torchrun. With one process, each of these does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor


def rank() -> int:
    return dist.get_rank() if dist.is_initialized() else 0


def world() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


@contextmanager
def joined(device: torch.device) -> Iterator[torch.device]:
    """Join the process group if torchrun started this process, and yield this process's own device."""
    if int(os.environ.get("WORLD_SIZE", "1")) == 1 or dist.is_initialized():
        yield device
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo")
    try:
        yield device
    finally:
        dist.destroy_process_group()


class _Total(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        dist.all_reduce(total := values.clone())
        return total

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return gradient * world()  # every process has the same loss, and DistributedDataParallel divides again


def total(values: Tensor) -> Tensor:
    """The sum over processes, with gradients that make the update that of one process with the whole batch."""
    summed: Tensor = _Total.apply(values) if world() > 1 else values  # type: ignore[no-untyped-call]
    return summed


def first_says(value: float) -> float:
    """The first process's value, so that all take the same turn."""
    if world() == 1:
        return value
    dist.broadcast(shared := torch.tensor([value], dtype=torch.float64), 0)
    return float(shared)
