"""Sizes past which a header is refused, before any memory is taken."""

import math
from collections.abc import Sequence

from napari_mcaunet.imaging.errors import UserError

MAX_SIDE = 16_384
MAX_PICTURE_PIXELS = 150_000_000
MAX_VOXELS = 1_200_000_000


def check_size(shape: Sequence[int]) -> None:
    """`shape` holds the spatial axes only."""
    sides = sorted(int(side) for side in shape)
    if sides[0] < 1:
        raise UserError("it holds no pixels.")
    if sides[-1] > MAX_SIDE or math.prod(sides[-2:]) > MAX_PICTURE_PIXELS or math.prod(sides) > MAX_VOXELS:
        raise UserError(
            f"its size of {'×'.join(map(str, shape))} is past the limit ({MAX_SIDE:,} a side, "
            f"{MAX_PICTURE_PIXELS:,} pixels a picture, {MAX_VOXELS:,} voxels a volume)."
        )
