"""Ways to look at a scan. None of them changes what the model sees."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from skimage.exposure import equalize_adapthist
from skimage.segmentation import find_boundaries

from napari_mcaunet.imaging.classes import LabelClass, Modality
from napari_mcaunet.imaging.content import LUNG_WINDOW
from napari_mcaunet.imaging.reading import as_display
from napari_mcaunet.imaging.scan import LabelMap, Scan

WINDOWS = {"lung": LUNG_WINDOW, "mediastinum": (-160.0, 240.0), "bone": (-500.0, 1300.0)}
VIEWS = {Modality.CT: tuple(WINDOWS), Modality.FUNDUS: ("colour", "red-free", "CLAHE")}


def photograph_view(photograph: NDArray[np.uint8], view: str) -> NDArray[np.uint8]:
    if view == "colour":
        return photograph
    green = np.ascontiguousarray(photograph[..., 1])
    if view == "CLAHE":
        green = (255 * equalize_adapthist(green, clip_limit=0.015)).astype(np.uint8)
    else:
        gain = 255 / max(float(np.percentile(green[::8, ::8], 99.8)), 1)
        green = np.clip(np.arange(256) * gain, 0, 255).astype(np.uint8)[green]
    return np.repeat(green[..., None], 3, axis=2)


def fields(scan: Scan, size: tuple[int, int]) -> list[tuple[float, float]]:
    """Centres of overlapping fields of `size` that cover the retina, row by row and back."""
    lit = scan.pixels[0, ::16, ::16].max(axis=-1) > 20
    rows, columns = (
        np.linspace(
            min(field, side) / 2, side - min(field, side) / 2, math.ceil(max(side - field, 0) / (0.9 * field)) + 1
        )
        for side, field in zip(scan.shape[1:], size, strict=True)
    )
    path = [(row, column) for at, row in enumerate(rows) for column in (columns[::-1] if at % 2 else columns)]

    def has_retina(centre: tuple[float, float]) -> bool:
        spans = (
            slice(int(at - field / 2) // 16, int(at + field / 2) // 16 + 1)
            for at, field in zip(centre, np.minimum(size, scan.shape[1:]), strict=True)
        )
        return bool(lit[tuple(spans)].any())

    return list(filter(has_retina, path))


def enhanced(crop: NDArray[Any]) -> NDArray[Any]:
    """A small part of a photograph, with three times its contrast. A CT stays as it is."""
    if crop.ndim == 2:
        return crop
    ground = np.median(crop, axis=(0, 1))
    return np.asarray(np.clip(ground + 3 * (crop - ground), 0, 255), np.uint8)


def outlined(plane: NDArray[Any], labels: LabelMap, classes: tuple[LabelClass, ...], height: int) -> NDArray[np.uint8]:
    """An RGB picture `height` pixels high, with a line just outside each lesion."""
    size = (max(round(height * plane.shape[1] / plane.shape[0]), 1), height)
    picture = np.array(
        Image.fromarray(as_display(plane)).convert("RGB").resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
    )
    for each in classes:
        if (mask := labels == each.number).any():
            cover = np.asarray(Image.fromarray(mask.view(np.uint8) * 255).resize(size, Image.Resampling.BOX)) > 0
            picture[find_boundaries(cover, mode="outer")] = each.rgb
    return picture
