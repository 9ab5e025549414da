"""Measurements as a DICOM structured report (TID 1500) that refers to a SEG's segments."""

from collections.abc import Mapping

import highdicom as hd
from pydicom import Dataset
from pydicom.sr.codedict import codes as dictionary

from napari_mcaunet.imaging import codes
from napari_mcaunet.imaging.classes import ClassSet, Modality
from napari_mcaunet.imaging.dicom.seg import (
    PRODUCT,
    concept,
    derived_uid,
    finding_code,
    source_datasets,
    source_stack,
    tolerant,
)
from napari_mcaunet.imaging.scan import Scan

Values = Mapping[str, tuple[float, str]]
"""Value and unit, by the measurement's name."""

_NAMES = {
    "volume": dictionary.SCT.Volume,
    "area": dictionary.SCT.Area,
    "lesions": dictionary.SCT.NumberOfLesions,
    "mean density": dictionary.DCM.AttenuationCoefficient,
}
_UNITS = {
    "mL": ("mL", "milliliter"),
    "mm²": ("mm2", "square millimeter"),
    "HU": ("[hnsf'U]", "Hounsfield unit"),
    "pixels": ("{pixels}", "pixels"),
    "DD²": ("{disc_diameters2}", "square disc diameters"),
    "": ("1", "no units"),
}
_PROCEDURES = {
    Modality.CT: dictionary.LN.CTUnspecifiedBodyRegion,
    Modality.FUNDUS: dictionary.DCM.OphthalmicPhotography,
}


@tolerant()
def build_sr(scan: Scan, seg: Dataset, classes: ClassSet, values: Mapping[int, Values], reader: str) -> Dataset:
    """One group for each finding, with those of its measurements that have a standard code."""
    sources = source_datasets(source_stack(scan))
    groups = [
        hd.sr.VolumetricROIMeasurementsAndQualitativeEvaluations(
            hd.sr.TrackingIdentifier(derived_uid(scan.key, each.number), each.name),
            referenced_segment=hd.sr.ReferencedSegment(
                seg.SOPClassUID,
                seg.SOPInstanceUID,
                each.number,
                source_series=hd.sr.SourceSeriesForSegmentation(sources[0].SeriesInstanceUID),
            ),
            finding_type=concept(finding_code(each, classes, scan.modality)),
            finding_sites=[hd.sr.FindingSite(concept(codes.REGIONS[scan.modality]))],
            measurements=[
                hd.sr.Measurement(_NAMES[name], value, hd.sr.CodedConcept(_UNITS[unit][0], "UCUM", _UNITS[unit][1]))
                for name, (value, unit) in values[each.number].items()
                if name in _NAMES
            ],
        )
        for each in classes.findings
    ]
    person = hd.sr.PersonObserverIdentifyingAttributes(reader.replace("\\", " "))
    context = hd.sr.ObservationContext(hd.sr.ObserverContext(dictionary.DCM.Person, person))
    identity = (seg.SOPInstanceUID, reader, values)
    return hd.sr.Comprehensive3DSR(
        [*sources, seg],
        hd.sr.MeasurementReport(context, _PROCEDURES[scan.modality], groups),
        series_instance_uid=derived_uid("report series", *identity),
        series_number=902,
        sop_instance_uid=derived_uid("report", *identity),
        instance_number=1,
        manufacturer=PRODUCT,
        is_complete=True,
        series_description="MCA-UNet measurements",
        specific_character_set="ISO_IR 192",
    )
