"""Measure a scan of either modality."""

from collections.abc import Sequence

from napari_mcaunet.imaging.classes import ClassSet, Modality
from napari_mcaunet.imaging.scan import LabelMap, Scan
from napari_mcaunet.review.measure.ct import measure_ct
from napari_mcaunet.review.measure.fundus import measure_fundus
from napari_mcaunet.review.measure.results import Measurements

NOT_SOUGHT = {Modality.CT: "nodules, masses, effusion, pneumothorax", Modality.FUNDUS: "new vessels, oedema, drusen"}
NO_FINDINGS = "None of these is marked. That does not make the scan normal."


def measure(
    scan: Scan,
    findings: LabelMap,
    anatomy: LabelMap,
    classes: ClassSet,
    eye: str = "",
    fovea: Sequence[float] | None = None,
) -> Measurements:
    if scan.modality is Modality.CT:
        return measure_ct(scan, findings, anatomy, classes)
    return measure_fundus(scan, findings, anatomy, classes, eye, fovea)


def scope(modality: Modality, classes: ClassSet) -> str:
    """What a model with these classes looks for, and that it looks for nothing else."""
    names = [finding.name for finding in classes.findings]
    others = [
        other for other in NOT_SOUGHT[modality].split(", ") if not any(other.rstrip("s") in name for name in names)
    ]
    return f"The model looks for {', '.join(names)}, and for nothing else (not {', '.join(others)})."


def burden(scan: Scan, findings: LabelMap, anatomy: LabelMap) -> float | None:
    """A quick estimate for the worklist: the findings as a percentage of the lungs, or of the retina."""
    sample = (slice(None, None, len(findings) // 50 + 1), slice(None, None, 4), slice(None, None, 4))
    if scan.modality is Modality.CT and not anatomy[sample].any():
        return None
    marked = findings[sample] > 0
    whole = marked | (anatomy[sample] > 0 if scan.modality is Modality.CT else scan.pixels[sample][..., 0] > 20)
    return 100 * int(marked.sum()) / max(int(whole.sum()), 1)
