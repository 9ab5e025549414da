"""Turn the residual blocks of an OpenVINO graph to int8. Attention and heads stay in floating point.

Every block's input comes out of a ReLU, so it maps onto 0…255. Each channel gets its own range, which is folded
into the kernels that read it; that keeps about twice the accuracy of one range for a whole tensor.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.model.openvino_runtime import openvino, opset13

HEADROOM = 2.0
"""Ranges are this many times the largest calibration value, so that other scanners do not clip."""


def quantise(graph: Any, inputs: Sequence[NDArray[np.float32]], largest_weight: int, options: dict[str, Any]) -> None:
    convolutions = [node for node in graph.get_ordered_ops() if _wanted(node)]
    sources = list(dict.fromkeys(node.input_value(0) for node in convolutions))
    probe = openvino.Model([opset13.reduce_max(source, [0, 2, 3], True) for source in sources], graph.get_parameters())
    run = openvino.Core().compile_model(probe, "CPU", options)
    seen = zip(*(run(x).values() for x in inputs), strict=True)
    rounded = {}
    for source, values in zip(sources, seen, strict=True):
        peak = np.max(values, axis=0)
        high = np.maximum(peak, max(float(np.median(peak)), 1e-3)) * np.float32(HEADROOM)
        node = opset13.fake_quantize(source, np.zeros_like(high), high, np.float32(0), np.float32(255), 256)
        rounded[source] = node.output(0), high / 255
    for node in convolutions:
        source, step = rounded[node.input_value(0)]
        kernel = node.input_value(1).get_node().get_data() * step
        scale = np.maximum(np.abs(kernel).max(axis=(1, 2, 3), keepdims=True), 1e-12) / largest_weight
        whole = opset13.convert(opset13.constant(np.rint(kernel / scale).astype(np.int8)), "f32")
        node.input(0).replace_source_output(source)
        node.input(1).replace_source_output(opset13.multiply(whole, scale.astype(np.float32)).output(0))


def _wanted(node: Any) -> bool:
    if node.get_type_name() != "Convolution":
        return False
    _, channels, side, _ = node.input_value(1).shape
    return bool(channels > 3 and (side == 3 or "shortcut" in node.friendly_name))  # the picture itself is signed
