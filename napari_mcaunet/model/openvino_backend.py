"""Run the network on a CPU with OpenVINO. It needs no compiler, and what it builds is cached by the model's content."""

import contextlib
import functools
import io
import os
import platform
import warnings
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor, nn

from napari_mcaunet.imaging.atomic import atomic_path
from napari_mcaunet.imaging.folders import cache_folder, trim_cache
from napari_mcaunet.model.card import model_hash, read_card
from napari_mcaunet.model.network import MCAUNet, pad_input
from napari_mcaunet.model.openvino_runtime import openvino
from napari_mcaunet.model.prepare import CHANNELS
from napari_mcaunet.model.quantise import quantise
from napari_mcaunet.model.samples import sample_inputs
from napari_mcaunet.model.weights import load_model

GRAPH_VERSION = 1
"""Raise it when the exported graph changes, so that cached ones are not used."""
CACHE_BYTES = 1 << 30


class _Stacked(nn.Module):
    def __init__(self, network: MCAUNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, padded: Tensor) -> Tensor:
        return torch.stack(self.network.sides(padded), 1)


class OpenVINOBackend:
    def __init__(self, model: Path, *, exact: bool = False) -> None:
        """`exact` asks for plain float32, to measure the fast path against."""
        self.device, self._core, self._model = torch.device("cpu"), openvino.Core(), model
        capped = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper() == "AVX2"  # how an older processor is imitated
        bfloat16 = not (exact or capped) and "BF16" in self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        int8 = not exact and platform.machine().lower() in ("x86_64", "amd64")
        self.name = f"CPU, {'int8 and ' if int8 else ''}{'bfloat16' if bfloat16 else 'float32'}"
        # Without VNNI, which every processor with bfloat16 has, products of full 8-bit weights overflow.
        self._largest_weight = (127 if bfloat16 else 63) if int8 else 0
        made_for = (self.name, GRAPH_VERSION, openvino.__version__, self._core.get_property("CPU", "FULL_DEVICE_NAME"))
        self._folder = cache_folder() / f"{model_hash(model)}-{zlib.crc32(repr(made_for).encode()):08x}"
        self._options = {
            "INFERENCE_PRECISION_HINT": "bf16" if bfloat16 else "f32",
            "ENABLE_CPU_PINNING": False,  # the window and a training job share these cores
        }
        self._request = functools.lru_cache(maxsize=2)(self._compile)
        self._graph_file()

    def __call__(self, x: Tensor) -> Tensor:
        padded = pad_input(x.cpu()).contiguous().numpy()
        request = self._request((1, *padded.shape[1:]))
        results = []
        for one in padded:
            logits = request.infer(one[None], share_inputs=True, share_outputs=True)[0]
            results.append(torch.from_numpy(logits)[..., : x.shape[-2], : x.shape[-1]].half())
        return results[0] if len(results) == 1 else torch.cat(results)

    def _compile(self, shape: tuple[int, ...]) -> Any:
        path = self._folder / f"{'x'.join(map(str, shape))}.blob"
        if path.exists():
            return self._core.import_model(path.read_bytes(), "CPU", self._options).create_infer_request()
        graph = self._core.read_model(self._graph_file())
        graph.reshape(list(shape))
        compiled = self._core.compile_model(graph, "CPU", self._options)
        with contextlib.suppress(OSError), atomic_path(path) as draft:
            draft.write_bytes(compiled.export_model().getvalue())
        return compiled.create_infer_request()

    def _graph_file(self) -> Path:
        path, ready = self._folder / "graph.xml", self._folder / "ready"
        with FileLock(cache_folder() / "build.lock"):
            if not ready.exists():
                trim_cache(cache_folder(), CACHE_BYTES)
                self._folder.mkdir(exist_ok=True)
                openvino.save_model(self._build(self._model, self._largest_weight), path, compress_to_fp16=False)
                ready.touch()
            self._folder.touch()
        return path

    def _build(self, model: Path, largest_weight: int) -> Any:
        card, exported = read_card(model), io.BytesIO()
        with warnings.catch_warnings(action="ignore"):  # the tracing exporter is deprecated, but five times as fast
            torch.onnx.export(
                _Stacked(load_model(model)[0]).eval(),
                (torch.zeros(1, CHANNELS[card.modality], 32, 32),),
                exported,  # type: ignore[arg-type]
                dynamo=False,
                opset_version=17,
                input_names=["x"],
                dynamic_axes={"x": {2: "rows", 3: "columns"}},
            )
        graph = self._core.read_model(exported.getvalue())
        if largest_weight:
            noise = np.random.default_rng(0)
            clean = [pad_input(x).numpy() for x in sample_inputs(card)]
            noisy = 1.2 * clean[0] + noise.normal(0, 0.15, clean[0].shape).astype(np.float32)
            quantise(graph, [*clean, noisy], largest_weight, self._options)
        return graph
