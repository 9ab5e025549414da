"""PNG, JPEG, TIFF and BMP files as arrays."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from napari_mcaunet.imaging.classes import LabelClass
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.limits import MAX_PICTURE_PIXELS, check_size
from napari_mcaunet.imaging.scan import LabelMap

TIFF_SUFFIXES = (".tif", ".tiff")
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", *TIFF_SUFFIXES)


def read_picture(path: Path, *, indices: bool = False) -> NDArray[Any]:
    """Upright pixels of (page, row, column, channel), with 1, 3 or 4 channels (RGBA).

    A palette picture gives its colours, or with `indices` its numbers.
    """
    pages, orientation = (_read_tiff if path.suffix.lower() in TIFF_SUFFIXES else _read_other)(path, indices)
    if pages.shape[-1] == 2:  # grey and alpha
        pages = pages[..., [0, 0, 0, 1]]
    if orientation in (5, 6, 7, 8):
        pages = pages.swapaxes(1, 2)
    return np.flip(pages, {2: (2,), 3: (1, 2), 4: (1,), 6: (2,), 7: (1, 2), 8: (1,)}.get(orientation, ()))


def _read_other(path: Path, indices: bool) -> tuple[NDArray[Any], int]:
    import imagecodecs

    try:
        with warnings.catch_warnings(action="ignore", category=Image.DecompressionBombWarning):
            image = Image.open(path)
    except Image.DecompressionBombError as error:
        raise UserError(f"its size is past the limit of {MAX_PICTURE_PIXELS:,} pixels a picture.") from error
    with image:
        check_size(image.size)
        pixels: NDArray[Any]
        if image.format == "JPEG" and image.mode == "RGB" and (data := path.read_bytes()).endswith(b"\xff\xd9"):
            pixels = imagecodecs.jpeg8_decode(data, outcolorspace="RGB")  # twice Pillow's speed, but blind to a cut
        elif image.mode in ("CMYK", "YCbCr") or (image.mode in ("P", "PA") and not indices):
            pixels = np.asarray(image.convert("RGB"))
        else:
            pixels = np.asarray(image.convert("L") if image.mode == "1" else image)
        return np.atleast_3d(pixels)[None], image.getexif().get(ExifTags.Base.Orientation, 1)


def _read_tiff(path: Path, indices: bool) -> tuple[NDArray[Any], int]:
    import tifffile

    with tifffile.TiffFile(path) as file:
        series = file.series[0]
        page, colour = series.keyframe, "S" if "S" in series.axes else "C"
        check_size([side for side, axis in zip(series.shape, series.axes, strict=True) if axis != colour])
        pixels = series.asarray()
        pixels = np.moveaxis(pixels, series.axes.index(colour), -1) if colour in series.axes else pixels[..., None]
        pixels = pixels.reshape(-1, *pixels.shape[-3:])
        if page.photometric == tifffile.PHOTOMETRIC.PALETTE and page.colormap is not None and not indices:
            pixels = (page.colormap.T >> (8 if page.colormap.max() > 255 else 0)).astype(np.uint8)[pixels[..., 0]]
        elif page.photometric == tifffile.PHOTOMETRIC.MINISWHITE and not indices:
            pixels = ~pixels
        elif page.photometric == tifffile.PHOTOMETRIC.SEPARATED:
            white = np.iinfo(pixels.dtype).max
            pixels = np.rint((white - pixels[..., :3]) * (1 - pixels[..., 3:4] / white)).astype(pixels.dtype)
        return pixels, int(page.tags.valueof("Orientation", 1))


def write_png(path: Path, labels: LabelMap, classes: tuple[LabelClass, ...]) -> None:
    image = Image.fromarray(labels)
    image.putpalette(_palette(classes).tobytes())
    image.save(path, "PNG", compress_level=1)


def write_tiff(path: Path, pages: NDArray[Any]) -> None:
    import tifffile

    tifffile.imwrite(path, pages[0] if len(pages) == 1 else pages, photometric="minisblack", compression="zlib")


def _palette(classes: tuple[LabelClass, ...]) -> NDArray[np.uint8]:
    palette = np.zeros((256, 3), np.uint8)
    for each in classes:
        palette[each.number] = each.rgb
    return palette
