import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file
from sklearn import metrics

from mcaunet_training.adapt import redefined, with_classes, with_mistakes
from mcaunet_training.augment import Batch, Crop, make_batch
from mcaunet_training.datasets.opening import gather
from mcaunet_training.examples import Example
from mcaunet_training.jobs.folder import Job, State
from mcaunet_training.loop import Trainer, judged_batches
from mcaunet_training.loss import SideWeights, loss_sums, side_losses
from mcaunet_training.metrics import Tally
from mcaunet_training.paper.variants import VARIANTS, build_network
from mcaunet_training.planning import new_card
from mcaunet_training.recipe import Augment, Data, Recipe, load_recipe
from mcaunet_training.run import Run, prepare_examples, train_to_file
from napari_mcaunet.cli.main import main
from napari_mcaunet.imaging.classes import LabelClass, Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.model.card import model_path, read_card
from napari_mcaunet.model.weights import load_model

SMALL = load_recipe("adapt-ct").changed(
    minutes=None, steps=3, crop=48, near_lesion=1, blend=1, validation=0, bfloat16=False
)


@given(st.integers(0, 1000), st.floats(0.01, 0.5))
def test_measures_agree_with_scikit_learn(seed, prevalence):
    random, tally = np.random.default_rng(seed), Tally()
    true = random.random((3, 40, 40)) < prevalence
    logits = (8 * random.normal(true * 1.5 - 1)).astype(np.float32)
    for one, truth in zip(logits, true, strict=True):
        tally.add(one, one > 0, truth)

    def reference(truth, scores):
        truth, scores = truth.ravel(), scores.ravel()
        by_label = (metrics.f1_score, metrics.precision_score, metrics.recall_score)
        return [
            *(f(truth, scores > 0) for f in by_label),
            metrics.average_precision_score(truth, scores),
            metrics.roc_auc_score(truth, scores),
        ]

    scores = tally.scores()
    assert list(scores.values())[:5] == pytest.approx(reference(true, logits), abs=1e-3)
    assert list(scores["mean_over_images"].values()) == pytest.approx(
        np.mean([*map(reference, true, logits)], axis=0), abs=2e-3
    )


def test_lesions_and_false_alarms_are_counted():
    true, said, tally = np.zeros((9, 9), bool), np.eye(9, dtype=bool), Tally()
    true[:2, :2] = true[0, 8] = True
    tally.add(said.astype(np.float32), said, true)
    assert (tally.scores()["lesion_sensitivity"], tally.scores()["false_alarms_per_image"]) == (0.5, 7)


def test_the_loss_is_bce_plus_dice_on_what_is_labelled_and_bmtd_favours_the_laggard():
    logits, target, known = torch.randn(2, 3, 8, 8), (torch.rand(2, 3, 8, 8) > 0.5).float(), torch.ones(2, 3, 8, 8)
    known[:, 2] = 0
    (loss,) = side_losses(loss_sums([logits], Batch(logits, target, known, torch.zeros(2, 1, 1, 1))), Recipe())
    p, t = logits[:, :2].sigmoid(), target[:, :2]
    dice = (2 * (p * t).sum((0, 2, 3)) + 1) / ((p + t).sum((0, 2, 3)) + 1)
    torch.testing.assert_close(loss, torch.nn.functional.binary_cross_entropy(p, t) + 1 - dice.mean())
    weigh = SideWeights("bmtd")
    weigh(torch.ones(4))
    weigh(losses := torch.tensor([1, 0.25, 0.25, 0.25], requires_grad=True)).backward()
    torch.testing.assert_close(losses.grad, torch.tensor([0.4, 0.2, 0.2, 0.2]))


def square_example(side=64):
    target = torch.zeros(3, side, side, dtype=torch.uint8)
    target[0, 10:30, 20:50] = 255
    return Example((target[:1] / 127.5 - 1).half(), target, torch.full((3, 1, 1), 255, dtype=torch.uint8))


@given(st.integers(0, 1000))
def test_warping_keeps_image_and_mask_together(seed):
    example = square_example(200)
    plain = make_batch([Crop(example, (24, 40))], 48, Augment())
    torch.testing.assert_close(plain.target[0], example.target[:, :48, 16:64] / 255, atol=1e-4, rtol=0)
    warped = make_batch(
        [Crop(example, (24, 40), seed)], 48, Augment(degrees=180, zoom=(0.7, 1.3), elastic=4, mirror=True)
    )
    assert warped.target.sum() > 100
    torch.testing.assert_close(warped.image[:, 0], 2 * warped.target[:, 0] - 1, atol=1e-4, rtol=0)


@pytest.mark.parametrize("architecture", VARIANTS)
def test_every_variant_trains(architecture):
    torch.manual_seed(0)
    recipe = Recipe(steps=4, batch=2, crop=32, bfloat16=False)
    trainer = Trainer(build_network(architecture, read_card("ct")), [square_example(32)], recipe)
    losses = [float(trainer.step(0)) for _ in range(4)]
    assert losses[-1] < losses[0]


def test_early_stopping_keeps_the_best_weights():
    example, recipe = (
        square_example(32),
        Recipe(steps=40, batch=1, crop=32, patience=2, bfloat16=False, freeze_norm=True),
    )
    opposite = replace(example, target=255 - example.target)
    trainer = Trainer(load_model("ct")[0], [example], recipe, [opposite])
    trainer.run(lambda progress: None)
    assert trainer.state.position.step == trainer.state.position.best_step + 2 < 40
    torch.testing.assert_close(trainer.network.state_dict(), trainer.state.best)


def test_a_new_class_changes_no_old_output():
    parent, card = load_model("ct")
    wider = replace(
        card, classes=replace(card.classes, findings=(*card.classes.findings, LabelClass(3, "effusion", "#FFFFFF")))
    )
    x = torch.randn(1, 1, 32, 32)
    for old, new in zip(parent(x), with_classes(parent, card.classes, wider).eval()(x), strict=True):
        torch.testing.assert_close(new[:, [0, 1, 3]], old)
        assert new[:, 2].max() < 0


@pytest.fixture
def entries(data):
    return gather([Data(path=str(data / "ct-slices"))], ["fold=1"], training=True)[:4]


def test_a_redefined_class_is_recognised(entries):
    network, card = load_model("ct")
    examples = prepare_examples(entries, Run(card, SMALL), torch.device("cpu"))
    merged = [replace(e, target=torch.stack([0 * e.target[0], e.target[:2].amax(0), e.target[2]])) for e in examples]
    assert redefined(network, judged_batches(examples, 4))[1].tolist() == [False] * 3
    assert redefined(network, judged_batches(merged, 4))[1].tolist() == [True, True, False]


def job(folder, entries, recipe):
    return Job.create(
        folder, entries, new_card("test", Modality.CT, recipe, model_path("ct")), recipe, model_path("ct")
    )


def wait_for(condition):
    deadline = time.monotonic() + 240
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def update(path):
    parent = load_file(model_path("ct"))
    return torch.cat(
        [(value.float() - parent[name].float()).ravel() for name, value in sorted(load_file(path).items())]
    )


def test_two_processes_make_the_update_of_one_with_twice_the_batch(entries, tmp_path):
    one, two = (job(tmp_path / str(batch), entries, SMALL.changed(batch=batch)) for batch in (4, 2))
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    torchrun += ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1", "-m", "napari_mcaunet.cli"]
    loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    subprocess.run(
        [*torchrun, "train", two.folder, "-o", tmp_path / "two.safetensors", "--device=cpu"], check=True, env=loopback
    )
    assert main(["train", str(one.folder), "-o", str(tmp_path / "one.safetensors"), "--device=cpu"]) == 0
    single, double = (update(tmp_path / f"{name}.safetensors") for name in ("one", "two"))
    assert (single - double).norm() < 0.01 * single.norm()
    np.testing.assert_allclose(one.curve(), two.curve(), atol=1e-3)


def test_a_killed_job_resumes_to_where_an_unbroken_one_ends(entries, tmp_path):
    recipe = SMALL.changed(steps=40, checkpoint_seconds=0.5)
    broken, whole = (job(tmp_path / name / "job", entries, recipe) for name in ("broken", "whole"))
    process = broken.start()
    wait_for(broken.checkpoint.exists)
    process.send_signal(signal.SIGKILL)
    wait_for(lambda: broken.status()[0] is State.INTERRUPTED)
    before = len(broken.curve())
    for each in (broken, whole):
        each.start()
    wait_for(lambda: broken.status()[0] is whole.status()[0] is State.DONE)
    assert 0 < before < 40
    assert [line.split()[0] for line in broken.progress_file.read_text().splitlines()].count("1") == 1
    torch.testing.assert_close(update(broken.model), update(whole.model), atol=0, rtol=0)


def test_jobs_queue_are_cancelled_and_name_their_failure(entries, tmp_path):
    first, second = (
        job(tmp_path / "1", entries, SMALL.changed(steps=10_000)),
        job(tmp_path / "2", entries, SMALL.changed(rate=1e30)),
    )
    first.start()
    second.start()
    wait_for(first.curve)
    assert second.status()[0] is State.QUEUED
    first.cancel()
    wait_for(lambda: not second.status()[0].active)
    assert first.status()[0] is State.CANCELLED
    assert second.status()[0] is State.FAILED
    assert "NaN" in second.status()[1]
    assert not first.model.exists()
    assert not second.model.exists()
    assert (
        "slice_"
        not in json.dumps([path.name for path in first.folder.rglob("*")]) + (first.folder / "job.json").read_text()
    )


def test_watching_a_job_imports_no_torch_and_the_loop_no_viewer():
    script = """
import sys, napari_mcaunet.workflow.finetune, napari_mcaunet.workflow.session
assert "torch" not in sys.modules
import mcaunet_training.run
assert not {"napari", "openvino", "qtpy"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_mistakes_become_places_to_crop_and_need_a_model_to_make_them(entries, tmp_path):
    network, card = load_model("ct")
    (example,) = prepare_examples(entries[:1], Run(card, SMALL), torch.device("cpu"))
    healthy = with_mistakes(network, replace(example, target=0 * example.target, spots=()))
    rows, columns = np.concatenate(healthy.spots).T
    assert (example.target[:-1].amax(0)[rows, columns] > 0).float().mean() > 0.5
    with pytest.raises(UserError, match="name the model to start from"):
        train_to_file(entries, Run(card, SMALL.changed(mine=True)), tmp_path / "model.safetensors")
