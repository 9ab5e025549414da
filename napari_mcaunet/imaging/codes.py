"""The other names of the standard classes: abbreviations, and DICOM's coded concepts."""

import re

from napari_mcaunet.imaging.classes import STANDARD_CLASSES, ClassSet, LabelClass, Modality

Code = tuple[str, str, str]
"""Value, scheme and meaning."""

LESION: Code = ("52988006", "SCT", "Lesion")
ABNORMAL_STRUCTURE: Code = ("49755003", "SCT", "Morphologically abnormal structure")
ANATOMICAL_STRUCTURE: Code = ("91723000", "SCT", "Anatomical Structure")
LUNG: Code = ("39607008", "SCT", "Lung")
REGIONS: dict[Modality, Code] = {Modality.CT: LUNG, Modality.FUNDUS: ("5665001", "SCT", "Retina")}

# Classes with no confirmed code are a LESION, told apart by the segment's label.
CODES: dict[str, Code] = {
    "ground-glass opacity": ("112120", "DCM", "Ground glass opacity"),
    "consolidation": ("95436008", "SCT", "Lung consolidation"),
    "haemorrhage": ("28998008", "SCT", "Retinal hemorrhage"),
    "lung": LUNG,
    "optic disc": ("81016008", "SCT", "Optic nerve head"),
}
_ALIASES = {
    "ground-glass opacity": ("ggo", "ground glass", "ground glass opacities"),
    "consolidation": ("cons", "lung consolidation"),
    "lung": ("left lung", "right lung", "lung left", "lung right"),
    "microaneurysm": ("ma",),
    "hard exudate": ("ex",),
    "haemorrhage": ("he", "hemorrhage", "retinal hemorrhage", "retinal haemorrhage"),
    "soft exudate": ("se", "cotton wool spot"),
    "optic disc": ("od", "optic disk"),
}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold()).removesuffix("s")


def standard_name(each: LabelClass, classes: ClassSet, modality: Modality) -> str:
    """The name that a class had before anyone renamed it."""
    standard = STANDARD_CLASSES[modality]
    if each == classes.anatomy:
        return standard.anatomy.name
    return standard.finding(each.number).name if each.number in standard.numbers else each.name


def match_class(name: str, code: str, classes: ClassSet, modality: Modality) -> LabelClass | None:
    """The class that a name, or failing that a code value, stands for."""
    standard = {each: standard_name(each, classes, modality) for each in classes.outputs}
    by_code = {CODES[first][0]: each for each, first in standard.items() if first in CODES}
    by_name = {_plain(other): each for each, first in standard.items() for other in (first, *_ALIASES.get(first, ()))}
    by_name |= {_plain(each.name): each for each in classes.outputs}
    return by_name.get(_plain(name)) or by_code.get(code)
