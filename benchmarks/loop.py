"""Whole rounds of reading and fine-tuning with a simulated reader, through the real store and real jobs.

Each round the reader corrects and approves some cases, a job runs on one core, and its model is promoted. Shifted
sites read the training patients' images, which the bundled models saw unshifted; all scores are on test patients.
The round with no shift reads half of fold 0's patients, and is scored on the other half and on volume_1.
"""

import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import RESULTS
from benchmarks.reader import correct_and_approve, counts, dice, labelled
from mcaunet_resources import SAMPLES
from mcaunet_training.jobs.folder import State
from napari_mcaunet import segment
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.geometry import Geometry
from napari_mcaunet.imaging.scan import content_key
from napari_mcaunet.model.card import read_card
from napari_mcaunet.model.prepare import prepare
from napari_mcaunet.workflow import finetune, models
from napari_mcaunet.workflow.session import Session

CASES_A_ROUND = {Modality.CT: 12, Modality.FUNDUS: 2}


def add_arguments(parser):
    parser.add_argument("--ct-minutes", type=float, default=1.25)
    parser.add_argument("--fundus-minutes", type=float, default=0.6)
    parser.add_argument("--rounds", type=int, default=3)


def with_pixels(scan, pixels):
    geometry = Geometry.of_picture(*pixels.shape[1:3])
    return replace(scan, pixels=pixels, geometry=geometry, key=content_key(pixels, geometry), source=None)


def cases(dataset, *where):
    """Scans with their patients, and true findings; of a photograph, the band through disc and macula, to save time."""
    for entry, scan, truth, _ in labelled(dataset, *where):
        scan = replace(scan, details=replace(scan.details, patient_id=entry.patient))
        if scan.modality is Modality.FUNDUS:
            scan, truth = with_pixels(scan, scan.pixels[:, 900:1900:2, ::2].copy()), truth[:, 900:1900:2, ::2].copy()
        yield scan, truth


def appearance(scan, truth):
    """CT: the prepared input is cubed and made noisy. Fundus: a camera with another colour balance and more noise."""
    noise = np.random.default_rng(int(scan.key[:8], 16))
    if scan.modality is Modality.CT:
        x, placement = prepare(scan.pixels, read_card("ct"))
        values = 255 * (((x[0].numpy() + 1) / 2) ** 3 + noise.normal(0, 0.125, x[0].shape))
        truth = placement.to_grid(truth[0])[None]
    else:
        lit = scan.pixels.max(axis=-1, keepdims=True) > 20
        values = lit * (scan.pixels * np.float32([0.9, 0.45, 1]) + 30 + noise.normal(0, 6, scan.pixels.shape))
    return with_pixels(scan, values.clip(0, 255).round().astype(np.uint8)), truth


def convention(scan, truth):
    """CT: every opacity is consolidation. Fundus: every red lesion is a haemorrhage."""
    return scan, np.where(truth == 1, np.uint8(2 if scan.modality is Modality.CT else 3), truth)


def score(model, test):
    """Dice of each class that the labels hold, and the wrong pixels."""
    results = [(segment(scan, model.path).findings, truth) for scan, truth in test]
    present = [number for number in model.card.classes.numbers if any((truth == number).any() for _, truth in test)]
    return dice(sum(counts(*pair, present) for pair in results)), sum(int(np.count_nonzero(a != b)) for a, b in results)


def play(pool, tests, order, rounds, minutes, each_round=None):
    """For each test set, its score before and after each round."""
    modality, truths = pool[0][0].modality, {scan.key: (scan, truth) for scan, truth in pool}
    with tempfile.TemporaryDirectory() as folder:
        session = Session(Path(folder, "project"), "simulated")
        for scan, _ in pool:
            session.open(scan).close()
        history = [[score(models.active_model(session.project, modality), test) for test in tests]]
        for number in range(rounds):
            if order == "ours":
                unread = session.by_usefulness()
            else:
                random.Random(number).shuffle(unread := [row for row in session.cases() if row.status == "new"])
            for row in unread[: each_round or CASES_A_ROUND[modality]]:
                correct_and_approve(session, *truths[row.key])
            (job := finetune.create_job(session.project, modality, minutes)).start()
            while job.status()[0].active:
                time.sleep(0.5)
            assert job.status()[0] is State.DONE, job.status()
            models.promote(session.project, model := finetune.collect(session.project, job))
            history.append([score(model, test) for test in tests[: None if number == rounds - 1 else 1]])
    return history


def plot(curves):
    figure = Figure((11, 4.6), layout="constrained")
    sites = list(dict.fromkeys(site for site, _ in curves))
    for (top, bottom), site in zip(figure.subplots(2, len(sites), sharex=True).T, sites, strict=True):
        for order, colour in (("ours", "#0072B2"), ("random", "#E69F00")):
            scores = [each[0] for each in curves[site, order]]
            top.plot([own.mean() for own, _ in scores], "o-", color=colour, label=f"{order} order")
            bottom.plot([wrong / 1000 for _, wrong in scores], "o-", color=colour)
        top.set(title=site, ylabel="mean Dice (%)")
        bottom.set(xlabel="rounds", ylabel="wrong pixels (thousands)", xticks=range(len(scores)), ylim=0)
    figure.axes[0].legend(frameon=False)
    RESULTS.mkdir(exist_ok=True)
    figure.savefig(RESULTS / "loop.png", dpi=100)


def run(args):
    rehearsed = ",".join(path.stem for path in SAMPLES.glob("*.jpg"))
    sets = {
        "CT": (list(cases("ct-slices", "fold!=0")), list(cases("ct-slices", "fold=0")), args.ct_minutes),
        "fundus": (
            list(cases("idrid", "case=" + ",".join(f"IDRiD_{n:02}" for n in range(3, 54, 6)))),
            list(cases("idrid", "case=" + ",".join(f"IDRiD_{n}" for n in range(55, 82, 4)), f"case!={rehearsed}")),
            args.fundus_minutes,
        ),
    }
    fold = sets["CT"][1]
    read = set(sorted({scan.details.patient_id for scan, _ in fold})[::2])
    halves = [[each for each in fold if (each[0].details.patient_id in read) == side] for side in (True, False)]
    with ThreadPoolExecutor(2 if (os.cpu_count() or 1) <= 2 else 1) as threads:  # a job takes all cores but one
        plain = threads.submit(
            play, halves[0], [halves[1], list(cases("ct-volumes", "split=test"))], "ours", 1, 2, len(fold)
        )
        running = {
            (f"{name}, {shift.__name__}", order): threads.submit(
                play,
                [shift(*each) for each in pool],
                [[shift(*each) for each in test], test],
                order,
                args.rounds,
                minutes,
            )
            for name, (pool, test, minutes) in sets.items()
            for shift in (appearance, convention)
            for order in ("ours", "random")
        }
    curves = {key: each.result() for key, each in running.items()}
    plot(curves)
    left = {f"{site}, {order}": each[-1][0][1] / each[0][0][1] for (site, order), each in curves.items()}
    lost = {
        name: (curves[f"{name}, appearance", "ours"][0][1][0] - curves[f"{name}, appearance", "ours"][-1][1][0])
        for name in sets
    }
    before, after = plain.result()
    return {
        "errors_left": max(left[f"CT, {site}, ours"] for site in ("appearance", "convention")),
        "forgetting": float(lost["CT"].max()),
        "harm": max(float((old[0] - new[0]).max()) for old, new in zip(before, after, strict=True)),
        "errors_left_by_site": left,
        "forgetting_by_class": {name: each.round(1).tolist() for name, each in lost.items()},
        "dice_by_round": {
            f"{site}, {order}": [round(float(r[0][0].mean()), 1) for r in each]
            for (site, order), each in curves.items()
        },
    }
