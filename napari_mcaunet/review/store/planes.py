"""Label planes as compressed bytes."""

from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.scan import LabelMap


def pack(planes: NDArray[Any]) -> bytes:
    return bytes(imagecodecs.zstd_encode(np.ascontiguousarray(planes).data, level=1))  # type: ignore[arg-type]


def unpack(data: bytes) -> LabelMap:
    """The bytes, flat."""
    return np.frombuffer(imagecodecs.zstd_decode(data), np.uint8)
