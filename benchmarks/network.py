"""The network alone on a CT slice and a fundus tile: the fast path, eager float32, and the peer."""

import torch

from benchmarks.baselines import SHAPES, baseline_ms
from benchmarks.common import median_ms
from napari_mcaunet.workflow.predictors import get_predictor


def fast_ms(modality):
    backend, x = get_predictor(modality, "cpu").backend, torch.randn(SHAPES[modality])
    return median_ms(lambda: backend(x), 40, 5)


def run(args):
    times = {
        modality: {
            "eager": baseline_ms("eager", modality),
            "peer": baseline_ms("peer", modality),
            "fast": fast_ms(modality),
        }
        for modality in SHAPES
    }
    ratios = {f"vs_{kind}": min(each[kind] / each["fast"] for each in times.values()) for kind in ("eager", "peer")}
    return ratios | {"ms": times, "path": get_predictor("ct", "cpu").backend.name}
