"""Volumes, shares of the lungs and densities on a chest CT."""

import numpy as np

from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.scan import LabelMap, Scan
from napari_mcaunet.review.lesions import LesionMap, pixel_sizes
from napari_mcaunet.review.measure.lungs import LEFT, RIGHT, Lungs
from napari_mcaunet.review.measure.presence import NO_LUNG
from napari_mcaunet.review.measure.results import Measurements, percent


def measure_ct(scan: Scan, findings: LabelMap, anatomy: LabelMap, classes: ClassSet) -> Measurements:
    geometry, lesions, lungs = scan.geometry, LesionMap(findings, scan.geometry), Lungs(scan, findings, anatomy)
    extent = "volume" if scan.shape[0] > 1 else "area"
    unit, scale = ("pixels", 1.0) if not geometry.measured else ("mL", 1e-3) if scan.shape[0] > 1 else ("mm²", 1.0)
    result = Measurements(unit, scale, lesions.lesions)
    lung = np.zeros((scan.shape[0], 3))
    sizes, density = np.zeros((scan.shape[0], 256, 3)), np.zeros(256)
    depth, rows, columns = geometry.widths if geometry.measured else [np.ones(side) for side in scan.shape]
    for index in range(scan.shape[0]):
        sides = lungs.sides(index)
        for side in (RIGHT, LEFT):
            lung[index, side] = depth[index] * np.einsum("r,rc,c->", rows, sides == side, columns, optimize=True)
        if index in lesions.pixels:
            where = lesions.pixels[index][0]
            numbers, weights = findings[index].ravel()[where].astype(int), pixel_sizes(geometry, index, where)
            sizes[index] = np.bincount(3 * numbers + sides.ravel()[where], weights, 3 * 256).reshape(256, 3)
            density += np.bincount(numbers, weights * scan.pixels[index].ravel()[where], 256)
    parts = {"right lung": [RIGHT], "left lung": [LEFT], "both lungs": [RIGHT, LEFT]}
    with_lung = lung.any(axis=1)
    for finding in classes.findings:
        own = sizes[:, finding.number]
        result.add_lesions(finding, extent)
        for name, chosen in parts.items():
            result.add(finding.name, f"share of {name}", percent(own[:, chosen].sum(), lung[:, chosen].sum()), "%")
        if scan.hounsfield:
            result.add(finding.name, "mean density", density[finding.number] / own.sum() if own.any() else None, "HU")
        if with_lung.sum() > 1:
            result.profile[finding.name] = (100 * own[with_lung, 1:].sum(axis=1) / lung[with_lung].sum(axis=1)).tolist()
    for name, chosen in parts.items():
        result.add(name, extent, lung[:, chosen].sum() * scale, unit)
    notes = {
        NO_LUNG: not lungs.found,
        "The file gives no spacing, so sizes are in pixels.": not geometry.measured,
        "The pixels are not Hounsfield units, so no density is given.": not scan.hounsfield,
        "The file gives no orientation; the picture's left is taken as the patient's right.": not geometry.oriented,
        "Slices are unevenly spaced; each reaches halfway to its neighbours.": not geometry.regular,
        "The lungs go on beyond the scan; figures cover only the part in it.": scan.shape[0] > 1
        and lung[[0, -1]].sum(axis=1).max() > 0.2 * lung.sum(axis=1).max(),
    }
    result.notes = [text for text, holds in notes.items() if holds]
    return result
