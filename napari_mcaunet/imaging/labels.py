"""Match the segments of label files to a model's classes."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from napari_mcaunet.imaging.classes import ClassSet, LabelClass
from napari_mcaunet.imaging.codes import match_class
from napari_mcaunet.imaging.discovery import stem
from napari_mcaunet.imaging.scan import LabelMap, Mask, Scan
from napari_mcaunet.imaging.segments import Segment, read_segments

_WHITE = (255, 65535)


@dataclass
class Labels:
    """Each class's own mask, on the scan's axes. Masks may overlap, and a class that is absent has none."""

    masks: dict[LabelClass, Mask] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)
    """Names, numbers or colours that match no class."""

    def add(self, each: LabelClass, mask: Mask) -> None:
        self.masks[each] = self.masks[each] | mask if each in self.masks else mask

    def label_map(self, classes: Iterable[LabelClass], shape: tuple[int, ...]) -> LabelMap:
        """Where masks overlap, the first class wins."""
        labels = np.zeros(shape, np.uint8)
        for each in reversed([each for each in classes if each in self.masks]):
            np.putmask(labels, self.masks[each], each.number)
        return labels


def read_labels(
    paths: Iterable[Path], scan: Scan, classes: ClassSet, mapping: Mapping[str, str | None] | None = None
) -> Labels:
    """`mapping` takes a segment's name, number or colour to a class's name, or to None to leave it out."""
    labels, mapping = Labels(), mapping or {}
    for path in paths:
        segments = read_segments(path, scan)
        whole_file = class_of_file(path, scan, classes)
        for segment in segments:
            if segment.title in mapping:
                if (name := mapping[segment.title]) is None:
                    continue
                found = match_class(name, "", classes, scan.modality)
            elif segment.name or segment.code:
                found = match_class(segment.name, segment.code, classes, scan.modality)
            elif whole_file and (len(segments) == 1 or whole_file == classes.anatomy):
                found = whole_file
            else:
                found = _by_value(segment, classes, alone=len(segments) == 1)
            if found:
                labels.add(found, segment.mask)
            elif (title := mapping.get(segment.title) or segment.title) not in labels.unknown:
                labels.unknown.append(title)
    return labels


def class_of_file(path: Path, scan: Scan, classes: ClassSet) -> LabelClass | None:
    """The class that a name such as IDRiD_55_MA.tif or case-lungs.nii.gz ends in, beyond the scan's own name."""
    words = re.findall(r"[^\W_]+", stem(path).removeprefix(scan.name))
    if words[-1:] == ["anatomy"]:
        return classes.anatomy
    endings = (match_class(" ".join(words[-count:]), "", classes, scan.modality) for count in (3, 2, 1))
    return next(filter(None, endings), None)


def _by_value(segment: Segment, classes: ClassSet, *, alone: bool) -> LabelClass | None:
    if segment.colour and (named := [each for each in classes.outputs if each.colour.upper() == segment.title]):
        return named[0]
    number = 1 if alone and (segment.colour or segment.value in _WHITE) else segment.value
    return classes.finding(number) if number in classes.numbers else None
