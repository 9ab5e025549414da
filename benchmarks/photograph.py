"""A 4288×2848 photograph from its file to its label map, over the network's own time."""

from benchmarks.common import DATA, median_ms
from napari_mcaunet import open_scan, segment
from napari_mcaunet.model.prepare import prepare
from napari_mcaunet.workflow.predictors import get_predictor


def run(args):
    predictor, times = get_predictor("fundus", "cpu"), []
    for number in (57, 66, 78):
        path = DATA / f"idrid/1. Original Images/b. Testing Set/IDRiD_{number}.jpg"
        x, _ = prepare(open_scan(path).pixels, predictor.card)
        times.append(
            (
                median_ms(lambda path=path: segment(path, device="cpu"), 7),
                median_ms(lambda x=x: predictor.backend(x), 7),
            )
        )
    whole, network = max(times, key=lambda pair: pair[0] / pair[1])
    return {"overhead": whole / network, "whole_ms": whole, "network_ms": network}
