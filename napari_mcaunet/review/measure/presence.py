"""Whether a CT shows any lung. Every segmented CT is checked, so this imports nothing slow."""

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.scan import LabelMap, Scan

NO_LUNG = "No lung was found in this CT, so it has not been assessed."
_LEAST_AREA = 0.012
"""Share of a slice that the lungs must cover somewhere."""


def lacks_lung(scan: Scan, anatomy: LabelMap) -> bool:
    return scan.modality is Modality.CT and bool(anatomy[:, ::4, ::4].mean(axis=(1, 2)).max() < _LEAST_AREA)
