"""On a CUDA device: a volume, a slice and a photograph from memory to labels, and a training step."""

from dataclasses import replace

import numpy as np
import torch

from benchmarks.common import median_ms
from mcaunet_training.examples import Example
from mcaunet_training.loop import Trainer
from mcaunet_training.recipe import load_recipe
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.model.predictor import Predictor
from napari_mcaunet.model.prepare import prepare
from napari_mcaunet.model.samples import sample_paths
from napari_mcaunet.model.weights import new_network


def step_ms(scan, card, *, compiled):
    """With the from-scratch recipe's batch and augmentation."""
    image = prepare(scan.pixels, card, "cuda")[0][0].half()
    outputs = len(card.classes.outputs)
    target = (255 * (torch.rand(outputs, *image.shape[1:], device="cuda") < 0.01)).byte()
    example = Example(image, target, torch.full((outputs, 1, 1), 255, dtype=torch.uint8, device="cuda"))
    network = new_network(card).to("cuda", memory_format=torch.channels_last)
    trainer = Trainer(network, [example], load_recipe(card.modality.value).changed(compile=compiled))
    return median_ms(lambda: float([trainer.step(0) for _ in range(10)][-1]), 3) / 10


def run(args):
    if not torch.cuda.is_available():
        raise SystemExit("This benchmark needs a CUDA device.")
    one, photograph = (open_scan(sample_paths(modality)[0]) for modality in Modality)
    volume = replace(one, pixels=np.repeat(one.pixels, 300, axis=0))
    ct, fundus = (Predictor(modality.value, "cuda") for modality in Modality)
    figures = {
        "volume_s": median_ms(lambda: ct.label(volume), 5) / 1000,
        "slice_ms": median_ms(lambda: ct.label(one), 50, 3),
        "photograph_ms": median_ms(lambda: fundus.label(photograph), 10, 3),
    }
    for name, scan, card in (("ct", one, ct.card), ("fundus", photograph, fundus.card)):
        figures[f"{name}_step_eager_ms"] = step_ms(scan, card, compiled=False)
        figures[f"{name}_step_ms"] = step_ms(scan, card, compiled=True)
    return figures | {"hardware": {"gpu": torch.cuda.get_device_name()}}
