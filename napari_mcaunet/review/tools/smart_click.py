"""The smart click: one click says what a pixel is, and the change spreads to the pixels that share its error.

A perceptron of about 2,000 constants turns each pixel's features into the odds that it has the clicked class.
`python -m benchmarks fit_click` fits them.
"""

import functools
from collections.abc import Sequence

import numpy as np
from safetensors.numpy import load_file
from skimage.draw import line
from skimage.measure import label

from mcaunet_resources import MODELS
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.prediction import bounds, shifted
from napari_mcaunet.imaging.scan import Floats
from napari_mcaunet.review.case import Case
from napari_mcaunet.review.edits import Change, Edit, Layer, Origin
from napari_mcaunet.review.lesions import Point
from napari_mcaunet.review.tools.click_features import click_features

ACTION = "smart click"
SIZES = range(-4, 5)
_ODDS_PER_SIZE = 0.6
_SCRIBBLE_CLICKS = 6


@functools.cache
def constants(modality: Modality) -> dict[str, Floats]:
    return load_file(MODELS / f"click-{modality}.safetensors")


def odds(features: Floats, layers: dict[str, Floats]) -> Floats:
    x = features.reshape(len(features), -1)
    for depth in range(count := len(layers) // 2):
        x = layers[f"{depth}.weight"] @ x
        x += layers[f"{depth}.bias"][:, None]
        if depth < count - 1:
            np.maximum(x, 0, out=x)
    return x.reshape(features.shape[1:])


def smart_click(case: Case, path: Sequence[Point], value: int, size: int = 0) -> Edit:
    """A click, or a scribble through several points of one slice. Value 0 removes; `size` is from `SIZES`.

    The path itself is set. No other pixel that the reader has set ever changes.
    """
    index, columns = path[0][0], case.scan.shape[2]
    steps = [line(*a[1:], *b[1:]) for a, b in zip(path, [*path[1:], path[-1]], strict=True)]
    drawn = np.array(list(dict.fromkeys(np.concatenate([row * columns + column for row, column in steps]).tolist())))
    wrong = drawn[case.findings[index].ravel()[drawn] != value]
    picks = np.unique(np.linspace(0, len(wrong) - 1, min(len(wrong), _SCRIBBLE_CLICKS)).astype(int))
    spreads = [_spread(case, (index, *divmod(int(wrong[at]), columns)), value, size) for at in picks]
    return Edit(ACTION, [*filter(None, spreads), Change.at(index, drawn, value, Origin.SET)])


def _spread(case: Case, point: Point, value: int, size: int) -> Change | None:
    (index, row, column), placement = point, case.predicted(point[0]).placement
    grid, features = click_features(case, point, value)
    field = np.full(placement.size, -20, np.float32)
    field[grid] = odds(features, constants(case.scan.modality)) + _ODDS_PER_SIZE * size
    if not (field[grid] > 0).any():
        return None
    box = placement.scan_box(shifted(bounds(field[grid] > 0, 1), grid))
    region = placement.resize(field, box) > 0
    region &= case.origins[Layer.FINDINGS][index][box] != Origin.SET
    if not region.any():
        return None
    pieces = label(region)
    rows, columns = np.nonzero(region)
    nearest = np.argmin((rows + box[0].start - row) ** 2 + (columns + box[1].start - column) ** 2)
    region = (pieces == pieces[rows[nearest], columns[nearest]]) & (case.findings[index][box] != value)
    return Change.boxed(index, case.scan.shape[2], box, region, value, Origin.ASSISTED)
