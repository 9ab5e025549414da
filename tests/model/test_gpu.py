import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from mcaunet_resources import SAMPLES
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.model.card import read_card
from napari_mcaunet.model.predictor import Predictor
from napari_mcaunet.model.torch_backend import TorchBackend
from napari_mcaunet.model.weights import load_model, new_network
from napari_mcaunet.workflow.training import evaluate, train

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("modality", ["ct", "fundus"])
def test_cuda_gives_the_golden_tensors(reference_models, modality):
    golden = load_file(reference_models / "golden.safetensors")
    network = new_network(read_card(modality))
    network.load_state_dict(load_file(reference_models / f"{modality}.safetensors"))
    backend = TorchBackend(network, torch.device("cuda"))
    for _ in range(3):  # eagerly, while a graph is captured, and as a graph
        logits = backend(golden[f"{modality}.input"]).float().cpu()
        for side in range(4):
            expected = golden[f"{modality}.so{side + 1}"]
            torch.testing.assert_close(logits[:, side, :, ::3, ::3], expected, atol=0.15, rtol=0.02)


@pytest.mark.parametrize(("modality", "sample"), [("ct", "opacities-1.dcm"), ("fundus", "IDRiD_56.jpg")])
def test_cuda_labels_match_float32(modality, sample):
    scan = open_scan(SAMPLES / sample)
    reference = Predictor(modality, backend=TorchBackend(load_model(modality)[0], torch.device("cpu")))
    for ours, theirs in zip(Predictor(modality, "cuda").label(scan), reference.label(scan), strict=True):
        assert np.count_nonzero(ours != theirs) < 0.01 * np.count_nonzero(theirs)


def test_a_short_job_on_cuda_keeps_the_model_sound(data, tmp_path):
    model = train([data / "ct-slices"], tmp_path / "m.safetensors", parent="ct", where=["fold=1"], minutes=0.1)
    assert read_card(model).training["steps"] > 3
    assert evaluate(data / "ct-slices", model, ["fold=2"])["classes"]["lung"]["dice"] > 0.95
