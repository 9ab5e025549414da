"""Fit the smart click's constants by letting the simulated reader use it, and write them into the resources.

It learns from volume_1, the seven tuning photographs, and training images. The bundled models know the training
images by heart, so those are first changed in ways that training never showed them, until the model errs on them.
"""

from dataclasses import replace

import numpy as np
import torch
from safetensors.numpy import save_file
from torch import nn

from benchmarks.reader import TUNING_PHOTOGRAPHS, Exercise, exercises, labelled, next_click
from mcaunet_resources import MODELS
from napari_mcaunet.review.edits import Change, Edit, Origin
from napari_mcaunet.review.tools import smart_click
from napari_mcaunet.review.tools.click_features import click_features
from napari_mcaunet.workflow.predictors import get_predictor

PIXELS_A_CLICK = 500
CLICKS = {"ct": 7, "fundus": 16}


def add_arguments(parser):
    parser.add_argument("modality", choices=CLICKS)


def material(args):
    if args.modality == "fundus":
        yield from exercises("idrid", f"case={TUNING_PHOTOGRAPHS}")
        for entry, scan, truth, _ in labelled("idrid", "split=train"):
            if int(entry.case[-2:]) % 3 == 0:  # dimmed and coarsened, so that the model errs as on a new photograph
                worse = replace(scan, pixels=scan.pixels // 12 * 8)
                yield Exercise(scan, truth, get_predictor("fundus").predict(worse))
        return
    yield from exercises("ct-volumes", "split=test")
    for _, scan, truth, _ in labelled("ct-slices", "fold!=0"):
        for turns, gamma in ((1, 0.75), (2, 1), (3, 1.35)):
            pixels = (255 * (np.rot90(scan.pixels, turns, (1, 2)) / 255) ** gamma).astype(np.uint8)
            turned = replace(scan, pixels=pixels)
            yield Exercise(turned, np.rot90(truth, turns, (1, 2)).copy(), get_predictor("ct").predict(turned))


def play(exercise, clicks, fitted, random):
    """Correct each slice, and yield pixels around each click with whether they truly have its class."""
    case, placement = exercise.case(), exercise.prediction.placement
    for index, truth in enumerate(exercise.truth):
        for _ in range(clicks):
            if (click := next_click(case.findings[index], truth)) is None or click[2] < 1.5:
                break
            point, value = (index, *click[0]), click[1]
            box, features = click_features(case, point, value)
            true, now = placement.to_grid(truth, box), placement.to_grid(case.findings[index], box)
            rows, columns = (
                np.arange(s.start, s.stop) - placement.to_network(point[a + 1], a) for a, s in enumerate(box)
            )
            chance = (1 / (np.hypot(rows[:, None], columns) + 6) ** 1.5 * np.where(now == value, 0.15, 1)).ravel()
            at = random.choice(chance.size, PIXELS_A_CLICK, p=chance / chance.sum())
            matters = np.where((true == value) | (true == now), 1, 0.3).ravel()[at] * click[2] ** 0.5
            yield features.reshape(len(features), -1)[:, at].T, (true == value).ravel()[at], matters
            if fitted:
                case.apply(smart_click.smart_click(case, [point], value))
            else:
                near = np.zeros(truth.shape, bool)
                near[placement.scan_box(box)] = True
                case.apply(Edit("", [Change.masked(index, near & (truth == value), value, Origin.ASSISTED)]))


def fit(samples):
    x, y, weight = (torch.tensor(np.concatenate(each), dtype=torch.float32) for each in zip(*samples, strict=True))
    torch.manual_seed(0)
    network = nn.Sequential(nn.Linear(x.shape[1], 32), nn.ReLU(), nn.Linear(32, 24), nn.ReLU(), nn.Linear(24, 1))
    optimiser, steps = torch.optim.AdamW(network.parameters(), weight_decay=0.3), 5000
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for _ in range(steps):
        at = torch.randint(len(x), (1024,))
        logits = network(x[at] + 0.08 * torch.randn(len(at), x.shape[1]))[:, 0]
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(logits, y[at], weight[at] / weight.mean()).backward()
        optimiser.step()
        schedule.step()
    return {f"{int(name[0]) // 2}{name[1:]}": value.numpy() for name, value in network.state_dict().items()}


def run(args):
    torch.set_num_threads(1)
    random, kept, samples = np.random.default_rng(0), list(material(args)), []
    for fitted in (False, True, True):
        clicks = CLICKS[args.modality] if fitted else 3
        samples += [sample for exercise in kept for sample in play(exercise, clicks, fitted, random)]
        save_file(fit(samples), MODELS / f"click-{args.modality}.safetensors")
        smart_click.constants.cache_clear()
    return {"clicks": len(samples)}
