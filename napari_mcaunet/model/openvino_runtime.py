"""The one place that imports OpenVINO, with its telemetry switched off first."""

import os

os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino
from openvino import opset13

__all__ = ["openvino", "opset13"]
