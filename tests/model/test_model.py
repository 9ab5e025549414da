import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from mcaunet_resources import CT_SAMPLE, FUNDUS_SAMPLE
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.model import devices
from napari_mcaunet.model.card import METADATA_KEY, Preparation, read_card
from napari_mcaunet.model.predictor import Predictor
from napari_mcaunet.model.prepare import prepare
from napari_mcaunet.model.torch_backend import TorchBackend, fold
from napari_mcaunet.model.weights import load_model, new_network, save_model

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def golden(reference_models):
    return load_file(reference_models / "golden.safetensors")


@pytest.mark.parametrize(("modality", "parameters"), [("ct", 7_708_388), ("fundus", 7_727_612)])
def test_the_network_gives_the_golden_tensors_folded_or_not(reference_models, golden, modality, parameters):
    network = new_network(read_card(modality)).eval()
    network.load_state_dict(load_file(reference_models / f"{modality}.safetensors"))
    assert sum(each.numel() for each in network.parameters()) == parameters
    with torch.no_grad():
        for variant in (network, fold(network)):
            for side, logits in enumerate(variant(golden[f"{modality}.input"]), 1):
                torch.testing.assert_close(logits[..., ::3, ::3], golden[f"{modality}.so{side}"], atol=1e-3, rtol=0)


def test_preparation_gives_the_golden_inputs(golden, data):
    ct, _ = prepare(open_scan(CT_SAMPLE).pixels, read_card("ct"))
    torch.testing.assert_close(ct, golden["ct.input"], atol=1e-3, rtol=0)
    photograph = open_scan(data / "idrid/1. Original Images/b. Testing Set/IDRiD_55.jpg")
    fundus, _ = prepare(photograph.pixels, replace(read_card("fundus"), preparation=Preparation(1280)))
    torch.testing.assert_close(fundus[0, :, ::8, ::8], golden["fundus.prepared"], atol=1e-3, rtol=0)


def test_the_fast_path_agrees_with_float32():
    scan = open_scan(CT_SAMPLE)
    reference = Predictor("ct", backend=TorchBackend(load_model("ct")[0], CPU))
    for fast, exact in zip(Predictor("ct", "cpu").label(scan), reference.label(scan), strict=True):
        assert np.count_nonzero(fast != exact) < 0.02 * np.count_nonzero(exact)


@pytest.mark.parametrize("modality", ["ct", "fundus"])
def test_bundled_cards_say_what_a_user_must_know(modality):
    card = read_card(modality)
    assert all([card.licences, card.limits, card.scores, card.training["recipe"]["name"], card.training["data"]])


def test_a_model_survives_saving(tmp_path):
    network, card = load_model("ct")
    save_model(tmp_path / "m.safetensors", network, card)
    again, same_card = load_model(tmp_path / "m.safetensors")
    assert same_card == card
    torch.testing.assert_close(again.state_dict(), network.state_dict(), atol=0, rtol=0)


def test_other_files_are_no_models(tmp_path):
    torch.save({}, pickled := tmp_path / "model.pt")
    save_file({}, newer := tmp_path / "newer.safetensors", {METADATA_KEY: '{"format": 2}'})
    for path, cause in ((pickled, "not a napari-mcaunet model"), (newer, "format 2"), ("mri", "does not exist")):
        with pytest.raises(UserError, match=cause):
            read_card(path)


def test_a_model_refuses_the_other_modality():
    with pytest.raises(UserError, match="is a fundus photograph"):
        Predictor("ct", "cpu").label(open_scan(FUNDUS_SAMPLE))


def test_a_gpu_out_of_memory_gets_smaller_batches_and_then_the_cpu():
    class Full:
        name, device, asked = "a full GPU", torch.device("meta"), []

        def __call__(self, x):
            self.asked.append(len(x))
            raise torch.OutOfMemoryError("CUDA out of memory")

    scan, told = open_scan(CT_SAMPLE), []
    scan = replace(scan, pixels=scan.pixels.repeat(4, axis=0))
    predictor = Predictor("ct", backend=Full())
    predictor.notify = told.append
    np.testing.assert_array_equal(predictor.label(scan)[0], Predictor("ct", "cpu").label(scan)[0])
    assert Full.asked == [4, 2, 1]
    assert "CPU takes over" in told[-1]


def test_an_idle_nvidia_card_gets_advice(monkeypatch):
    monkeypatch.setattr(devices.shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(UserError, match="CUDA build of torch"):
        devices.choose_device("cuda")


def test_segmenting_opens_no_connection_and_sends_no_telemetry(tmp_path):
    """Without CI set, since OpenVINO keeps quiet there anyway. The hook stops any attempt before it is made."""
    script = f"""
import os, sys
def watch(event, args):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request", "os.fork"):
        print(event, args, flush=True)
        os._exit(3)
sys.addaudithook(watch)
import napari_mcaunet
assert napari_mcaunet.segment({str(CT_SAMPLE)!r}, device="cpu").findings.any()
assert not {{"qtpy", "napari"}} & set(sys.modules)
"""
    environment = {name: value for name, value in os.environ.items() if name not in ("CI", "OPENVINO_TELEMETRY_OPTOUT")}
    environment |= {"HOME": str(tmp_path), "MCAUNET_CACHE": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    assert not (tmp_path / "intel").exists()
