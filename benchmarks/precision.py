"""The fast path against float32 on the test sets, for the bundled models and a fine-tuned one, in Dice points."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import DATA
from benchmarks.reader import counts, dice, labelled
from napari_mcaunet import train
from napari_mcaunet.model.card import model_path
from napari_mcaunet.model.openvino_backend import OpenVINOBackend
from napari_mcaunet.model.predictor import Predictor

SETS = {
    "fold 0": ("ct-slices", "fold=0"),
    "volume_1": ("ct-volumes", "split=test"),
    "IDRiD test": ("idrid", "split=test"),
}


def add_arguments(parser):
    parser.add_argument("--ct-only", action="store_true")


def difference(model, dataset):
    predictors = Predictor(model, "cpu"), Predictor(model, backend=OpenVINOBackend(model_path(model), exact=True))
    pooled = sum(
        np.array([counts(each.label(scan)[0], truth, each.card.classes.numbers) for each in predictors])
        for _, scan, truth, _ in labelled(*SETS[dataset])
    )
    return np.subtract(*dice(pooled)).round(2).tolist()


def run(args):
    with tempfile.TemporaryDirectory() as folder:
        tuned = train(
            [DATA / "ct-slices"], Path(folder, "tuned.safetensors"), parent="ct", where=["fold=1"], minutes=0.5
        )
        runs = {"fold 0": ("ct", "fold 0"), "volume_1": ("ct", "volume_1"), "fine-tuned, fold 0": (tuned, "fold 0")}
        runs |= {} if args.ct_only else {"IDRiD test": ("fundus", "IDRiD test")}
        gaps = {name: difference(*each) for name, each in runs.items()}
    return {"largest_gap": max(abs(gap) for each in gaps.values() for gap in each), "gaps": gaps}
