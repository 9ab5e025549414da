"""Cut warped crops from examples and change their look, on the examples' own device."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from mcaunet_training.examples import Example
from mcaunet_training.recipe import Augment


@dataclass(frozen=True, eq=False)
class Crop:
    example: Example
    centre: tuple[float, float]
    seed: int = 0
    """Decides all of this crop's augmentation, whichever process or batch it falls into."""


@dataclass(frozen=True, eq=False)
class Batch:
    image: Tensor
    target: Tensor
    known: Tensor
    rehearsed: Tensor
    """As (crop, 1, 1, 1)."""

    def __add__(self, other: "Batch") -> "Batch":
        return Batch(*(torch.cat(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))


def make_batch(crops: Sequence[Crop], side: int, settings: Augment) -> Batch:
    device, channels = crops[0].example.image.device, len(crops[0].example.image)
    draws = np.stack([np.random.default_rng(crop.seed).uniform(-1, 1, 80) for crop in crops])
    windows, centres = _windows(crops, side, settings)
    grid = _grid(draws[:, :58], centres, side, windows.shape[2:], settings, device)
    warped = F.grid_sample(windows, grid, align_corners=False)
    image, (target, known) = warped[:, :channels] + _outside(channels), (warped[:, channels:] / 255).chunk(2, 1)
    looks = torch.tensor(draws[:, 58:], dtype=torch.float32).to(device, non_blocking=True)[..., None, None]
    if settings.paste:
        image, target = _paste(image, target, known, looks[:, 21:22] < 2 * settings.paste - 1)
    rehearsed = torch.tensor([float(crop.example.rehearsed) for crop in crops]).to(device, non_blocking=True)
    image = _restyle(image, looks, [crop.seed for crop in crops], settings)
    return Batch(image.contiguous(memory_format=torch.channels_last), target, known, rehearsed[:, None, None, None])


def _outside(channels: int) -> float:
    """What lies beyond the picture: air on a CT, and no detail on a photograph."""
    return -1.0 if channels == 1 else 0.0


def _windows(crops: Sequence[Crop], side: int, settings: Augment) -> tuple[Tensor, NDArray[np.float64]]:
    """All that each crop can reach, stacked; and each centre's place within its window."""
    turn = math.sqrt(2) if settings.degrees else 1
    reach = math.ceil(
        side * (turn * (1 + settings.stretch) / min(settings.zoom) + 2 * settings.shift) + 2 * settings.elastic
    )
    size = np.minimum(reach, np.max([crop.example.image.shape[1:] for crop in crops], axis=0))
    first = crops[0].example
    channels, outputs = len(first.image), len(first.target)
    windows = torch.zeros(len(crops), channels + 2 * outputs, *size.tolist(), device=first.image.device)
    centres = []
    for window, crop in zip(windows, crops, strict=True):
        example, shape = crop.example, np.array(crop.example.image.shape[1:])
        start = np.clip(np.rint(crop.centre - size / 2), 0, np.maximum(shape - size, 0)).astype(int)
        box = (slice(None), *map(slice, start, start + size))
        image = example.image[box]
        part = window[:, : image.shape[1], : image.shape[2]]
        part[:channels] = image - _outside(channels)
        part[channels:-outputs] = example.target[box]
        part[-outputs:] = example.known[box] if example.partial else example.known
        centres.append(crop.centre - start)
    return windows, np.array(centres)


def _grid(
    draws: NDArray[np.float64],
    centres: NDArray[np.float64],
    side: int,
    window: Sequence[int],
    settings: Augment,
    device: torch.device,
) -> Tensor:
    angle, (low, high) = np.radians(settings.degrees) * draws[:, 0], np.log(settings.zoom)
    zoom = np.exp(low + (high - low) * (draws[:, 1:2] + 1) / 2)
    scale = (1 + settings.stretch * draws[:, 2:4]) / zoom
    scale[:, 0] *= np.where(settings.mirror & (draws[:, 4] < 0), -1, 1)
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]).transpose(2, 0, 1)
    place = centres[:, ::-1] + settings.shift * side * draws[:, 5:7]
    extent = np.array(window[::-1])[:, None]
    theta = np.concatenate([turn * scale[:, None] * side, 2 * place[..., None] - extent], axis=2) / extent
    bends = draws[:, 8:58].reshape(-1, 2, 5, 5) * 2 * settings.elastic / extent[..., None]
    theta_on, bends_on = (
        torch.tensor(each, dtype=torch.float32).to(device, non_blocking=True) for each in (theta, bends)
    )
    grid = F.affine_grid(theta_on, [len(draws), 1, side, side], align_corners=False)
    if settings.elastic:
        grid = grid + F.interpolate(bends_on, (side, side), mode="bicubic", align_corners=True).permute(0, 2, 3, 1)
    return grid


def _paste(image: Tensor, target: Tensor, known: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor]:
    """Add the next crop's lesions of the first class. A photograph's background is subtracted, so they blend in."""
    free = chosen & (target.amax(1, keepdim=True) == 0) & (image.abs().amax(1, keepdim=True) > 0) & (known[:, :1] > 0)
    lesions = target[:, :1].roll(1, 0) * free
    halo = F.avg_pool2d(F.max_pool2d(lesions, 5, 1, 2), 3, 1, 1)
    pasted = torch.cat([torch.maximum(target[:, :1], lesions), target[:, 1:]], 1)
    return torch.lerp(image, image.roll(1, 0), halo), pasted


def _restyle(image: Tensor, draws: Tensor, seeds: list[int], settings: Augment) -> Tensor:
    channels = image.shape[1]
    gamma, gain, offset, sharpen, noise = draws[:, :5].split(1, 1)
    if settings.gamma:
        image = 2 * ((image + 1) / 2).clamp(min=0).pow(torch.exp(settings.gamma * gamma)) - 1
    image = image * torch.exp(settings.gain * gain + settings.channel_gain * draws[:, 5 : 5 + channels])
    if settings.channel_mix:
        mix = settings.channel_mix * draws[:, 8 : 8 + channels**2].reshape(-1, channels, channels)
        image = image + torch.einsum("boc,bchw->bohw", mix, image)
    if settings.sharpen:
        image = image + settings.sharpen * sharpen * (image - F.avg_pool2d(image, 3, 1, 1, count_include_pad=False))
    if settings.noise:
        generator, grain = torch.Generator(image.device), torch.empty(image.shape, device=image.device)
        for plane, seed in zip(grain, seeds, strict=True):
            plane.normal_(generator=generator.manual_seed(seed))
        image = image + settings.noise * (noise + 1) / 2 * grain
    return image.add(offset, alpha=settings.offset)
