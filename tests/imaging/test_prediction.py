import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from napari_mcaunet.imaging.prediction import Placement

sides = st.tuples(st.integers(8, 200), st.integers(8, 200))


@given(size=sides, crop=sides, seed=st.integers(0, 99), bias=st.floats(0, 4))
def test_labelling_only_near_lesions_equals_resizing_everything(size, crop, seed, bias):
    placement = Placement((crop[0] + 9, crop[1] + 5), (4, 3, *crop), size)
    logits = np.random.default_rng(seed).normal(-bias, 1, (2, *size)).astype(np.float32)
    best, which = torch.nn.functional.interpolate(torch.tensor(logits)[None].double(), crop, mode="bilinear")[0].max(0)
    expected = np.zeros(placement.plane, np.uint8)
    expected[placement.box] = np.array([1, 5])[which] * (best > 0).numpy()
    assert np.count_nonzero(placement.label(logits, (1, 5)) != expected) <= 1
