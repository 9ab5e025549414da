"""From a scan's pixels to the network's input, on any device. Inference and training share it."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.content import LUNG_WINDOW
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.prediction import Placement
from napari_mcaunet.model.card import Card, Preparation

CHANNELS = {Modality.CT: 1, Modality.FUNDUS: 3}
_LIT = 20
_FUNDUS_SIZE, _BLUR_SIGMA, _RIM = 1280, 40.0, 4
"""The blur and the rim are in pixels at this size, and scale with it."""


def as_tensor(array: NDArray[Any], device: torch.device | str = "cpu") -> Tensor:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")  # it is only read
        return torch.from_numpy(np.ascontiguousarray(array)).to(device)


def resize(x: Tensor, size: tuple[int, int]) -> Tensor:
    """Resize floats of (batch, channel, rows, columns). Training resizes its masks with this too."""
    return F.interpolate(x, size, mode="bilinear", antialias=True, align_corners=False)


def prepare(
    pixels: NDArray[Any], card: Card, device: torch.device | str = "cpu", aspect: float = 1
) -> tuple[Tensor, Placement]:
    """The float32 input of (slice, channel, rows, columns) for some slices of `Scan.pixels`, and where it lies."""
    if torch.device(device).type == "mps":  # older macOS lacks the FFT and the antialiased resize
        x, placement = prepare(pixels, card, "cpu", aspect)
        return x.to(device), placement
    if card.modality is Modality.CT:
        return _prepare_ct(as_tensor(pixels, device), card.preparation.size, aspect)
    return _prepare_fundus(as_tensor(pixels, device), card.preparation)


def framed(run: Callable[[Tensor], Tensor], x: Tensor, card: Card) -> Tensor:
    """Run the network on an input. A CT slice that is not square gets air around it, as in training."""
    (rows, columns), side = x.shape[-2:], max(x.shape[-2:])
    if card.modality is not Modality.CT or rows == columns:
        return run(x)
    top, left = (side - rows) // 2, (side - columns) // 2
    logits = run(F.pad(x, (left, side - columns - left, top, side - rows - top), value=-1))
    return logits[..., top : top + rows, left : left + columns]


def _prepare_ct(slices: Tensor, side: int, aspect: float) -> tuple[Tensor, Placement]:
    """A slice that is not square keeps its true proportions."""
    (rows, columns), (low, high) = slices.shape[1:], (0.0, 255.0) if slices.dtype == torch.uint8 else LUNG_WINDOW
    height, width = (max(round(side * each / max(rows * aspect, columns)), 1) for each in (rows * aspect, columns))
    small = resize(slices[:, None].to(torch.float32, copy=True).clamp_(low, high), (height, width))
    return (small - low) * (2 / (high - low)) - 1, Placement((rows, columns), (0, 0, rows, columns), (height, width))


def _prepare_fundus(photographs: Tensor, settings: Preparation) -> tuple[Tensor, Placement]:
    size = settings.size
    (photograph,) = photographs
    red, green, blue = photograph.unbind(-1)
    lit = (torch.maximum(torch.maximum(red, green), blue) > _LIT).view(torch.uint8)
    (top, height), (left, width) = (_lit_span(lit, axis) for axis in (1, 0))
    rows, columns = (max(round(side * size / max(height, width)), 1) for side in (height, width))
    placement = Placement((lit.shape[0], lit.shape[1]), (top, left, height, width), (rows, columns))
    x = _shrink(photograph[placement.box], (rows, columns))
    if settings.clahe:
        return _equalise(x)[None], placement
    retina = _erode(x.amax(0) > _LIT, round(_RIM * size / _FUNDUS_SIZE)).float()
    blurred = _blur(torch.cat([x * retina, retina[None]]), _BLUR_SIGMA * size / _FUNDUS_SIZE)
    detail = (x - blurred[:3] / blurred[3].clamp(min=1e-3)) * retina
    contrast = detail[1].abs().sum() / retina.sum().clamp(min=1)
    return (detail / (2 * contrast + 1))[None], placement


def _shrink(crop: Tensor, size: tuple[int, int]) -> Tensor:
    """`resize`, across and then down. On a CPU the first pass goes in bands, whose floats stay in the cache."""
    bands = crop.split(64 if crop.is_cpu else len(crop))
    narrow = [resize(band.permute(2, 0, 1)[None].float(), (len(band), size[1])) for band in bands]
    return resize(torch.cat(narrow, 2), size)[0].contiguous()


def _equalise(x: Tensor) -> Tensor:
    from skimage.exposure import equalize_adapthist

    equalised = equalize_adapthist((x / 255).clamp(0, 1).permute(1, 2, 0).cpu().numpy(), clip_limit=0.01)
    return as_tensor(equalised, x.device).float().permute(2, 0, 1) * 2 - 1


def _lit_span(lit: Tensor, axis: int) -> tuple[int, int]:
    """Start and length of the lines that are more than 2% lit."""
    lines = torch.nonzero(lit.sum(axis, dtype=torch.int16) > 0.02 * lit.shape[axis]).flatten().tolist()
    if not lines:
        raise UserError("The photograph is black.")
    return lines[0], lines[-1] - lines[0] + 1


def _erode(mask: Tensor, radius: int) -> Tensor:
    """By a square, which the picture's edge does not enter."""
    for axis in (0, 1):
        source, mask = mask, mask.clone()
        for shift in range(1, min(radius + 1, mask.shape[axis])):
            length = mask.shape[axis] - shift
            mask.narrow(axis, 0, length).logical_and_(source.narrow(axis, shift, length))
            mask.narrow(axis, shift, length).logical_and_(source.narrow(axis, 0, length))
    return mask


def _blur(x: Tensor, sigma: float) -> Tensor:
    """A zero-padded Gaussian with a peak of 1, cut at 3 sigma. At this width the FFT beats a convolution."""
    radius = round(3 * sigma)
    shape = [math.ceil((max(side, radius + 1) + radius) / 256) * 256 for side in x.shape[1:]]  # quick to transform
    kernels = []
    for length in shape:
        at = torch.arange(length, device=x.device)
        distance = torch.minimum(at, length - at)
        kernels.append(torch.exp(-0.5 * (distance / sigma) ** 2) * (distance <= radius))
    response = torch.fft.fft(kernels[0]).real[:, None] * torch.fft.rfft(kernels[1]).real
    blurred: Tensor = torch.fft.irfft2(torch.fft.rfft2(x, shape).mul_(response), shape)
    return blurred[:, : x.shape[1], : x.shape[2]]
