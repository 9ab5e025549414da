"""One labelled case of a data set, read only when it is needed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.labels import read_labels
from napari_mcaunet.imaging.scan import Mask, Scan
from napari_mcaunet.imaging.segments import read_segments

Notify = Callable[[str], None]


@dataclass(frozen=True, eq=False)
class Truth:
    """The labels of one slice."""

    index: int
    present: Mask
    """As (output, rows, columns): each class's own mask."""
    known: Mask
    """Where `present` is to be believed; it broadcasts against it."""
    edited: Mask | None = None
    """Where a reader changed the proposal."""


@dataclass(frozen=True, eq=False)
class Entry:
    case: str
    patient: str
    scan: Callable[[], Scan]
    truths: Callable[[Scan, ClassSet, Notify], Iterator[Truth]]
    columns: Mapping[str, str] = field(default_factory=dict)
    weight: float = 1.0
    clear_weight: float = 1.0
    """Sampling weights of its slices with and without findings."""


@dataclass(frozen=True)
class LabelFiles:
    """The truths of a case whose labels are files."""

    findings: Sequence[Path] = ()
    anatomy: Path | None = None
    has_anatomy: bool = False
    """Whether the findings' files label the anatomy too. Otherwise, without `anatomy`, it is unlabelled, not absent."""
    mapping: Callable[[Scan, ClassSet, Notify], Mapping[str, str | None]] | None = None

    def __call__(self, scan: Scan, classes: ClassSet, notify: Notify) -> Iterator[Truth]:
        labels = read_labels(self.findings, scan, classes, self.mapping and self.mapping(scan, classes, notify))
        for title in labels.unknown:
            notify(f"Label {title} is no class of the model, and counts as background.")
        for segment in read_segments(self.anatomy, scan) if self.anatomy else ():
            labels.add(classes.anatomy, segment.mask)
        anatomy = self.has_anatomy or self.anatomy is not None or classes.anatomy in labels.masks
        known: NDArray[Any] = np.array([*[True] * len(classes.findings), anatomy])[:, None, None]
        absent = np.zeros(scan.shape[1:], bool)
        for index in range(scan.shape[0]):
            masks = [labels.masks[each][index] if each in labels.masks else absent for each in classes.outputs]
            yield Truth(index, np.stack(masks), known)
