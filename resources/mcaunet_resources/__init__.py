"""The bundled models, their cards and the sample scans."""

from pathlib import Path

MODELS = Path(__file__).parent / "models"
SAMPLES = Path(__file__).parent / "samples"
CT_SAMPLE = SAMPLES / "opacities-1.dcm"
FUNDUS_SAMPLE = SAMPLES / "IDRiD_60.jpg"
