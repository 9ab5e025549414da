"""Tell from its pixels what a picture shows and in which units, or refuse it. Nothing here guesses."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError

LUNG_WINDOW = (-1350.0, 150.0)
HOUNSFIELD_OFFSETS = (0, 1024, 32768)
_THUMBNAIL = 192


def interpret(pixels: NDArray[Any], *, labelled: bool = False) -> tuple[NDArray[Any], Modality]:
    """`Scan.pixels` and the modality, from (slice, row, column, channel) with 1, 3 or 4 channels.

    A `labelled` picture comes from a data set, whose labels vouch for what it shows, however unusual it looks.
    """
    if min(pixels.shape[1:3]) < 32:
        raise UserError("it is too small to be a scan.")
    if pixels.shape[-1] == 1:
        return as_ct(pixels[..., 0], labelled=labelled), Modality.CT
    if pixels.shape[-1] == 4 and not (pixels[..., 3] > 0).all():
        pixels = pixels * (pixels[..., 3:] > 0)
    pixels = pixels[..., :3]
    sample = _sample(pixels).astype(np.float32)
    if np.percentile(np.ptp(sample, axis=-1), 90) <= 0.03 * sample.max():  # grey, but for noise and coloured text
        return as_ct(pixels[..., 1], labelled=labelled), Modality.CT
    photograph = _as_bytes(pixels)
    if len(photograph) > 1 or not (labelled or _looks_like_fundus(photograph[0])):
        raise UserError("it is a colour picture, but not a fundus photograph.")
    return np.ascontiguousarray(photograph), Modality.FUNDUS


def as_ct(values: NDArray[Any], *, rescaled: bool = False, labelled: bool = False) -> NDArray[Any]:
    """Hounsfield units as int16, or a lung-window picture as uint8. `rescaled` means that a header vouches for it."""
    if values.dtype.kind == "f":
        values = np.where(np.isfinite(values), values, _sample(values, finite=True).min(initial=0))
    sample = _sample(values).astype(np.float32)
    low, high = float(sample.min()), float(sample.max())
    if low == high:
        raise UserError("it is blank.")
    if rescaled and low < -500:
        return as_hounsfield(values)
    for offset in HOUNSFIELD_OFFSETS:
        if _looks_like_hounsfield(sample - offset):
            return as_hounsfield(values, offset)
    if low >= 0 and (high <= 255 or high > 50_000):
        windowed = np.ascontiguousarray(_as_bytes(values))
        if not labelled:
            _check_lung_window(_sample(windowed))
        return windowed
    raise UserError(
        f"its values ({low:g} to {high:g}) are neither a CT's Hounsfield units nor a picture in a lung window; "
        "it is another modality, or was rescaled or normalised."
    )


def as_hounsfield(values: NDArray[Any], offset: int = 0) -> NDArray[np.int16]:
    if values.dtype == np.int16 and not offset:
        return np.ascontiguousarray(values)
    result = np.empty(values.shape, np.int16)
    for index, plane in enumerate(values):
        result[index] = np.clip(np.rint(plane.astype(np.float32) - offset), -32768, 32767)
    return result


def _sample(pixels: NDArray[Any], *, finite: bool = False) -> NDArray[Any]:
    step = max(1, max(pixels.shape[1:3]) // _THUMBNAIL)
    sample = pixels[:: max(1, len(pixels) // 12), ::step, ::step]
    return sample[np.isfinite(sample)] if finite else sample


def _as_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    if pixels.dtype == np.uint8:
        return pixels
    high = float(pixels.max())
    white = next((white for white in (1, 255, 4095, 16383) if high <= white * 1.001), 65535)
    scaled: NDArray[np.uint8] = np.clip(np.rint(pixels * np.float32(255 / white)), 0, 255).astype(np.uint8)
    return scaled


def _looks_like_hounsfield(sample: NDArray[np.float32]) -> bool:
    """There is air, and most of what is denser lies between fat and muscle."""
    dense = sample[sample > -400]
    air = np.mean((sample > -1100) & (sample < -700))
    return bool(air > 0.005 and dense.size > 0.02 * sample.size and np.mean(np.abs(dense + 20) < 130) > 0.55)


def _check_lung_window(sample: NDArray[np.uint8]) -> None:
    """In a lung window soft tissue is one bright plateau, little else is bright, and the lungs are not black."""
    from scipy import ndimage

    body = sample > 140
    smooth = ndimage.median_filter(sample, size=(1, 3, 3))[body].astype(np.float32)
    tissue = np.median(smooth) if smooth.size else 0.0
    dark = sample < 110
    if body.mean() < 0.05 or tissue < 168 or np.mean(np.abs(smooth - tissue) < 26) < 0.6 or dark.mean() < 0.02:
        raise UserError(
            "it is a grey picture, but not a CT in a lung window; it is another modality, or was saved in another "
            "window, so use the original scan."
        )
    inside = np.array([ndimage.binary_fill_holes(plane) for plane in body]) & dark
    if inside.mean() > 0.03 and np.mean(sample[inside] <= 2) > 0.75:
        raise UserError("its lungs are pure black, so it was not saved in a lung window; use the original scan.")


def _looks_like_fundus(photograph: NDArray[np.uint8]) -> bool:
    """A retina is reddish and smooth throughout, yet crossed by vessels. Without its round mask it must be smoother."""
    from PIL import Image

    step = max(1, max(photograph.shape) // (3 * _THUMBNAIL))
    sample = np.asarray(Image.fromarray(np.ascontiguousarray(photograph[::step, ::step])).reduce(3), np.float32)
    lit = (sample.max(axis=-1) > 20) & (sample.min(axis=-1) < 245)
    inner = lit[2:, 1:-1] & lit[:-2, 1:-1] & lit[1:-1, 2:] & lit[1:-1, :-2]
    if inner.mean() < 0.15:
        return False
    red, green, blue = sample[lit].T
    reddish = np.mean((red > 0.9 * green) & (red > 1.1 * blue))
    down, across = sample[2:, 1:-1] - sample[:-2, 1:-1], sample[1:-1, 2:] - sample[1:-1, :-2]
    roughness = np.percentile(np.hypot(down, across)[inner], 90, axis=0) / red.mean()
    masked = lit[[0, 0, -1, -1], [0, -1, 0, -1]].sum() <= 1
    return bool(reddish > 0.85 and roughness[0] < (0.3 if masked else 0.17) and roughness[1] > 0.012)
