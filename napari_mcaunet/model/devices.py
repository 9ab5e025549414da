"""Which device runs the network."""

import shutil
import sys
from pathlib import Path

import torch

from napari_mcaunet.imaging.errors import UserError

CUDA_ADVICE = (
    "This computer has an NVIDIA card that torch cannot use. Update its driver, and install a CUDA build of torch "
    "with the command from pytorch.org/get-started."
)


def choose_device(name: str = "auto") -> torch.device:
    """CUDA, then Apple's MPS, then the CPU; or the device that is named, if it is there."""
    counts = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    if name == "auto":
        name = next(kind for kind, count in counts.items() if count)
    kind, _, index = name.lower().partition(":")
    if kind not in counts or not (index or "0").isdecimal():
        raise UserError(f"'{name}' is no device; use auto, cpu, cuda, cuda:N or mps.")
    if int(index or 0) >= counts[kind]:
        raise UserError(f"The device '{name}' is not available. {cuda_advice()}".strip())
    return torch.device(name.lower())


def cuda_advice() -> str:
    """How to put an idle NVIDIA card to work, or nothing."""
    card = shutil.which("nvidia-smi") or (sys.platform == "linux" and Path("/proc/driver/nvidia/version").exists())
    return CUDA_ADVICE if card and not torch.cuda.is_available() else ""


def out_of_memory(error: BaseException) -> bool:
    """MPS, cuDNN and the CPU allocator raise a plain RuntimeError."""
    phrases = ("out of memory", "alloc_failed", "can't allocate memory")
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or any(p in str(error).lower() for p in phrases)
