"""Labelled slices on the network's grid, ready to be cropped."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from mcaunet_training.datasets.entry import Entry, Notify, Truth
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.prediction import Placement
from napari_mcaunet.imaging.scan import Mask
from napari_mcaunet.model.card import Card
from napari_mcaunet.model.prepare import as_tensor, prepare, resize

Points = NDArray[np.int64]
_MOST_POINTS = 2000


@dataclass(frozen=True, eq=False)
class Example:
    image: Tensor
    """float16 of (channel, rows, columns)."""
    target: Tensor
    """uint8 of (output, rows, columns); 255 is 1. Masks are resized like the image, so their edges are soft."""
    known: Tensor
    """Like `target`, or (output, 1, 1)."""
    patient: str = ""
    key: str = ""
    weight: float = 1.0
    spots: tuple[Points, ...] = ()
    """Places worth a crop: one list of (row, column) for each finding, for the edits and for mistakes."""
    rehearsed: bool = False
    """Whether the target is the parent model's answer."""

    @property
    def partial(self) -> bool:
        return self.known.shape[1:] != (1, 1)

    def to(self, device: torch.device) -> "Example":
        return replace(self, image=self.image.to(device), target=self.target.to(device), known=self.known.to(device))


def spots_of(masks: Iterable[Tensor]) -> tuple[Points, ...]:
    found = (mask.nonzero().cpu().numpy() for mask in masks)
    return tuple(points[:: len(points) // _MOST_POINTS + 1] for points in found if len(points))


def as_bytes(values: Tensor) -> Tensor:
    return (values * 255).round().clamp(0, 255).to(torch.uint8)


def prepare_entry(entry: Entry, card: Card, notify: Notify, device: torch.device) -> list[Example]:
    scan = entry.scan()
    if scan.modality is not card.modality:
        raise UserError(f"{entry.case} is a {scan.modality.noun}, but the model reads a {card.modality.noun}.")
    examples = []
    for truth in entry.truths(scan, card.classes, notify):
        image, placement = prepare(scan.pixels[truth.index : truth.index + 1], card, device, scan.geometry.aspect)
        target, known, marks = _targets(truth, placement, device)
        weight = entry.weight if truth.present[:-1].any() else entry.clear_weight
        examples.append(Example(image[0].half(), target, known, entry.patient, scan.key, weight, spots_of(marks)))
    return examples


def _targets(truth: Truth, placement: Placement, device: torch.device) -> tuple[Tensor, Tensor, list[Tensor]]:
    def shrink(masks: Mask) -> Tensor:
        small = torch.zeros(len(masks), *placement.size, device=device)
        for plane, mask in zip(small, masks, strict=True):
            if mask.any():
                plane[:] = resize(as_tensor(mask[placement.box], device)[None, None].float(), placement.size)[0, 0]
        return small

    if truth.known.shape[1:] != (1, 1):
        known = shrink(truth.known)
        target = shrink(truth.present & truth.known) / known.clamp(min=1e-3)
        return as_bytes(target), as_bytes(known), [known.amax(0) > 0]
    target = shrink(truth.present)
    marks = [*(target[:-1] > 0.3), *(() if truth.edited is None else shrink(truth.edited[None]) > 0.3)]
    return as_bytes(target), as_bytes(as_tensor(truth.known, device).float()), marks
