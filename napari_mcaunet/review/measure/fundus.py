"""Counts, areas and positions on a fundus photograph, in optic-disc diameters (DD)."""

from collections.abc import Sequence

import numpy as np

from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.scan import LabelMap, Scan
from napari_mcaunet.review.lesions import LesionMap
from napari_mcaunet.review.measure.results import Measurements

_HARD_EXUDATE = 2
QUADRANTS = ("superior temporal", "superior nasal", "inferior temporal", "inferior nasal")


def measure_fundus(
    scan: Scan, findings: LabelMap, anatomy: LabelMap, classes: ClassSet, eye: str, fovea: Sequence[float] | None
) -> Measurements:
    lesions = LesionMap(findings, scan.geometry)
    disc = max((each.size for each in LesionMap(anatomy, scan.geometry).lesions), default=0)
    diameter = 2 * np.sqrt(disc / np.pi)
    length, unit = (diameter, "DD") if diameter > 0.04 * min(scan.shape[1:]) else (1.0, "pixels")
    result = Measurements("DD²" if unit == "DD" else unit, length**-2, lesions.lesions)
    if unit != "DD":
        result.notes.append("No optic disc is outlined, so sizes are in pixels.")
    for finding in classes.findings:
        result.add_lesions(finding, "area")
        largest = result.value(finding.name, "largest")
        result.add(finding.name, "diameter of the largest", largest and 2 * np.sqrt(largest / np.pi), unit)
    result.add(classes.anatomy.name, "diameter", diameter if unit == "DD" else None, "pixels")
    if not eye or fovea is None:
        result.notes.append("Confirm the eye and place the fovea to measure by quadrant.")
        return result

    def quadrant(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """The nose lies to the picture's right for a right eye."""
        return np.asarray(2 * (rows > fovea[0]) + ((columns > fovea[1]) == (eye == "right")))

    for finding in classes.findings:
        rows, columns = np.divmod(np.flatnonzero(findings[0] == finding.number), scan.shape[2])
        middles = np.array([each.point[1:] for each in lesions.lesions if each.number == finding.number]).reshape(-1, 2)
        counts, areas = (np.bincount(quadrant(*at), minlength=4) for at in (middles.T, (rows, columns)))
        for name, count, area in zip(QUADRANTS, counts, areas, strict=True):
            result.add(finding.name, f"{name} lesions", count)
            result.add(finding.name, f"{name} area", area * result.scale, result.unit)
        if finding.number == _HARD_EXUDATE:
            nearest = np.hypot(rows - fovea[0], columns - fovea[1]).min() / length if rows.size else None
            result.add(finding.name, "nearest to the fovea", nearest, unit)
    return result
