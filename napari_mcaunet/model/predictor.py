"""A model that is ready to run: from a scan to logits and labels."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.prediction import Placement, Planes, Prediction
from napari_mcaunet.imaging.scan import LabelMap, Scan
from napari_mcaunet.model.card import model_hash, model_path, read_card
from napari_mcaunet.model.devices import choose_device, out_of_memory
from napari_mcaunet.model.prepare import CHANNELS, framed, prepare
from napari_mcaunet.model.torch_backend import Backend, TorchBackend
from napari_mcaunet.model.weights import load_model

GPU_BATCH = 32


@dataclass(frozen=True, eq=False)
class Batch:
    """The network's answer for some slices, still on its device."""

    indices: Sequence[int]
    logits: Tensor
    inputs: Tensor
    placement: Placement

    def store(self, prediction: Prediction) -> None:
        logits, inputs = (each.half().contiguous().cpu().numpy() for each in (self.logits, self.inputs))
        for at, index in enumerate(self.indices):
            prediction.logits[index], prediction.inputs[index] = logits[at], inputs[at]
            prediction.done[index] = True


class Predictor:
    """Several threads may share one. `notify` is told when it has to fall back to something slower."""

    def __init__(self, model: str | Path, device: str = "auto", backend: Backend | None = None) -> None:
        self.path = model_path(model)
        self.card = read_card(self.path)
        self.hash = model_hash(self.path)
        self.notify: Callable[[str], None] = lambda message: None
        self.backend = backend or self._backend(choose_device(device))
        self._batch = 1 if self.backend.device.type == "cpu" else GPU_BATCH
        self._lock = threading.Lock()

    def _backend(self, device: torch.device) -> Backend:
        if device.type != "cpu":
            try:
                return TorchBackend(load_model(self.path)[0], device)
            except RuntimeError as error:
                if not out_of_memory(error):
                    raise
        from napari_mcaunet.model.openvino_backend import OpenVINOBackend

        return OpenVINOBackend(self.path)

    def warm_up(self) -> None:
        """Compile now for the one input size that is known beforehand."""
        if self.card.modality is Modality.CT and self.backend.device.type == "cpu":
            size = self.card.preparation.size
            with self._lock:
                self.backend(torch.zeros(1, CHANNELS[Modality.CT], size, size))

    def blank(self, scan: Scan, first: Batch, planes: Callable[..., tuple[Planes, Planes]] | None = None) -> Prediction:
        """A prediction with no slice filled in, kept in memory or in `planes(logits' shape, input's shape)`."""
        shapes = (tuple(first.logits.shape[1:]), tuple(first.inputs.shape[1:]))
        logits, inputs = (
            planes(*shapes) if planes else (np.zeros((scan.shape[0], *each), np.float16) for each in shapes)
        )
        return Prediction(logits, inputs, first.placement, self.card.classes, self.hash, np.zeros(scan.shape[0], bool))

    def predict(self, scan: Scan, progress: Callable[[int], object] = lambda count: None) -> Prediction:
        """All four side outputs of the whole scan, in memory."""
        prediction = None
        for batch in self.in_order(scan, range(scan.shape[0])):
            prediction = prediction or self.blank(scan, batch)
            batch.store(prediction)
            progress(len(batch.indices))
        assert prediction is not None
        return prediction

    def run(self, scan: Scan, wanted: Callable[[int], Sequence[int]]) -> Iterator[Batch]:
        """Run the slices that `wanted(count)` names, asking again after each batch until it names none."""
        if scan.modality is not self.card.modality:
            raise UserError(f"{scan.name} is a {scan.modality.noun}, but the model reads a {self.card.modality.noun}.")
        while indices := wanted(self._batch):
            with self._lock:
                try:
                    whole = list(indices) == list(range(indices[0], indices[-1] + 1))
                    pixels = scan.pixels[indices[0] : indices[-1] + 1] if whole else scan.pixels[list(indices)]
                    inputs, placement = prepare(pixels, self.card, self.backend.device, scan.geometry.aspect)
                    batch = Batch(indices, framed(self.backend, inputs, self.card), inputs, placement)
                except RuntimeError as error:
                    if not out_of_memory(error) or self.backend.device.type == "cpu":
                        raise
                    self._shrink(len(indices))
                    continue
            yield batch

    def _shrink(self, failed: int) -> None:
        self._batch = max(failed // 2, 1)
        if failed == 1:
            self.backend = self._backend(torch.device("cpu"))
        torch.cuda.empty_cache()
        outcome = "the CPU takes over" if failed == 1 else f"it now takes {self._batch} slices at a time"
        self.notify(f"The GPU ran out of memory, so {outcome}.")

    def in_order(self, scan: Scan, indices: Sequence[int]) -> Iterator[Batch]:
        left = list(indices)
        for batch in self.run(scan, lambda count: left[:count]):
            del left[: len(batch.indices)]
            yield batch

    def label(self, scan: Scan, progress: Callable[[int], object] = lambda count: None) -> tuple[LabelMap, LabelMap]:
        """Findings and anatomy of the whole scan, keeping no logits."""
        findings, anatomy = np.zeros(scan.shape, np.uint8), np.zeros(scan.shape, np.uint8)
        for batch in self.in_order(scan, range(scan.shape[0])):
            span = slice(batch.indices[0], batch.indices[-1] + 1)
            _restore(batch.logits[:, 0, :-1], batch.placement, self.card.classes.numbers, findings[span])
            _restore(batch.logits[:, 0, -1:], batch.placement, (1,), anatomy[span])
            progress(len(batch.indices))
        return findings, anatomy


def _restore(logits: Tensor, placement: Placement, numbers: Sequence[int], labels: LabelMap) -> None:
    if not logits.is_cuda:
        for plane, one in zip(labels, logits.float().cpu().numpy(), strict=True):
            plane[:] = placement.label(one, numbers)
        return
    # A GPU resizes everything sooner than a CPU can find the parts that matter.
    best, which = F.interpolate(logits.float().contiguous(), placement.crop[2:], mode="bilinear").max(1)
    table = torch.tensor(numbers, dtype=torch.uint8, device=logits.device)
    torch.from_numpy(labels)[:, *placement.box].copy_(table[which] * (best > 0))
