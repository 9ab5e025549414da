"""What the fast path is measured against. Each runs in a fresh process, with the default allocator."""

import subprocess
import sys

from benchmarks.common import ROOT, median_ms

SHAPES = {"ct": (1, 1, 256, 256), "fundus": (1, 3, 384, 384)}


def baseline_ms(kind, modality):
    """`kind` is 'eager', our network in eager float32; or 'peer', nnU-Net's 2-D network without mirroring."""
    command = [sys.executable, "-m", "benchmarks.baselines", kind, modality]
    return float(subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout)


def _time(kind, modality):
    import torch

    from napari_mcaunet.model.weights import load_model

    (network, card), x = load_model(modality), torch.randn(SHAPES[modality])
    if kind == "peer":
        from monai.networks.nets import DynUNet

        widths = (32, 64, 128, 256, 512, 512, 512)
        network = DynUNet(2, x.shape[1], len(card.classes.outputs), [3] * 7, [1] + [2] * 6, [2] * 6, widths).eval()
    with torch.inference_mode():
        return median_ms(lambda: network(x), 12, 2)


if __name__ == "__main__":
    print(_time(*sys.argv[1:]))
