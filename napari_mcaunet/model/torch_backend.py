"""Run the network with torch: folded float16 on a GPU, and plain float32 as the reference on a CPU."""

import copy
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from napari_mcaunet.model.network import ConvNorm


class Backend(Protocol):
    name: str
    device: torch.device

    def __call__(self, x: Tensor) -> Tensor:
        """Logits of (batch, side output, class, rows, columns), on the device."""


def fold(network: nn.Module) -> nn.Module:
    """A copy with each BatchNorm merged into its convolution."""
    folded = copy.deepcopy(network).eval()
    for module in folded.modules():
        if isinstance(module, ConvNorm) and isinstance(module.norm, nn.BatchNorm2d):
            module.conv = fuse_conv_bn_eval(module.conv, module.norm, isinstance(module.conv, nn.ConvTranspose2d))
            module.norm = nn.Identity()
    return folded


class TorchBackend:
    def __init__(self, network: nn.Module, device: torch.device) -> None:
        self.device = device
        self._dtype = torch.float32 if device.type == "cpu" else torch.float16
        self._network = fold(network).to(device, self._dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._graph: tuple[torch.cuda.CUDAGraph, Tensor, Tensor] | None = None
        self._last_shape = torch.Size()
        kind = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type.upper()
        self.name = f"{kind}, {str(self._dtype).removeprefix('torch.')}"

    @torch.inference_mode()
    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self.device, self._dtype, memory_format=torch.channels_last)
        repeated, self._last_shape = x.shape == self._last_shape, x.shape
        if self.device.type == "cuda" and len(x) == 1:  # launching kernels takes longer than one slice's work
            if repeated and (self._graph is None or self._graph[1].shape != x.shape):
                self._graph = self._capture(x)
            if self._graph is not None and self._graph[1].shape == x.shape:
                graph, given, result = self._graph
                given.copy_(x)
                graph.replay()
                return result.clone()
        return torch.stack(self._network(x), 1)

    def _capture(self, x: Tensor) -> tuple[torch.cuda.CUDAGraph, Tensor, Tensor]:
        graph, given = torch.cuda.CUDAGraph(), x.clone()
        with torch.cuda.device(self.device):
            self._network(given)  # cuDNN sets itself up for each thread, which cannot be captured
            with torch.cuda.graph(graph, capture_error_mode="thread_local"):
                result = torch.stack(self._network(given), 1)
        return graph, given, result
