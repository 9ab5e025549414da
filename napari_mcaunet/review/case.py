"""The open case: the one owner of a reader's labels, their origins, the approvals and the undo stack."""

import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.prediction import Prediction
from napari_mcaunet.imaging.scan import LabelMap, Scan
from napari_mcaunet.review.edits import Change, Edit, Layer, Origin, Threshold

UNDO_PIXELS = 40_000_000
"""The oldest undo steps are dropped beyond this many changed pixels. The store still has their revisions."""
FIRST_PROPOSAL, NEW_PROPOSAL, IMPORT, RESTORE = "proposal", "new proposal", "import", "restore"

Approval = tuple[int, ...] | None
"""The finding classes that existed when a slice was approved, or None while it is not."""


@dataclass(frozen=True)
class Event:
    """What listeners are told after every change."""

    action: str
    slices: frozenset[int]
    changes: Sequence[Change] = ()


@dataclass(eq=False)
class _Step:
    """What puts the case back as it was."""

    action: str
    changes: list[Change] = field(default_factory=list)
    approvals: dict[int, Approval] = field(default_factory=dict)
    checked: set[int] = field(default_factory=set)
    """The slices that were both seen and approved."""
    settings: dict[str, Any] = field(default_factory=dict)
    """The case's threshold and model, where the step changed them."""


class Case:
    """Read the arrays freely; change them only through the methods. Edit it from one thread."""

    def __init__(self, scan: Scan, classes: ClassSet) -> None:
        self.scan = scan
        self.classes = classes
        self.labels: tuple[LabelMap, ...] = tuple(np.zeros(scan.shape, np.uint8) for _ in Layer)
        self.origins: tuple[LabelMap, ...] = tuple(np.zeros(scan.shape, np.uint8) for _ in Layer)
        self.approvals: list[Approval] = [None] * len(self)
        self.seen = np.zeros(len(self), bool)
        """Which slices the reader has had on view since their labels last changed unaimed."""
        self.proposed = np.zeros(len(self), bool)
        """Which slices have had a model's proposal."""
        self.prediction: Prediction | None = None
        self.threshold, self.model = Threshold(), ""
        """How the proposals were drawn, and the hash of their model."""
        self.listeners: list[Callable[[Event], None]] = []
        self.lock = threading.RLock()
        """Held while slices are half changed, so that another thread can copy one whole."""
        self._undo: list[_Step] = []
        self._redo: list[_Step] = []

    def __len__(self) -> int:
        return self.scan.shape[0]

    @property
    def findings(self) -> LabelMap:
        return self.labels[Layer.FINDINGS]

    @property
    def anatomy(self) -> LabelMap:
        return self.labels[Layer.ANATOMY]

    @property
    def approved(self) -> bool:
        return None not in self.approvals

    def predicted(self, index: int) -> Prediction:
        """The prediction, for a tool that needs it on this slice."""
        if self.prediction is None or not self.prediction.done[index]:
            raise UserError("This needs the model's answer for the slice; segment the scan first (not in blind mode).")
        return self.prediction

    def is_approved(self, index: int) -> bool:
        return self.approvals[index] is not None

    def is_edited(self, index: int) -> bool:
        return any(origins[index].any() for origins in self.origins)

    def is_blank(self, index: int) -> bool:
        """Whether neither a model nor the reader has said anything about a slice."""
        return not (self.proposed[index] or self._checked([index]) or self.is_edited(index))

    def apply(self, edit: Edit, *, merge: bool = False) -> bool:
        """Apply an edit as one undo step, and say whether it changed anything.

        Proposed values land only on proposed pixels of unapproved slices, whatever the edit asks for. Any other
        change withdraws its slice's approval. With `merge`, the edit joins the last step if that has the same action.
        """
        step, applied = _Step(edit.action, settings=self._set(threshold=edit.threshold, model=edit.model)), []
        for asked in edit.changes:
            change = self._allowed(asked)
            if change.where.size:
                with self.lock:
                    step.checked |= self._checked([change.index])
                    step.changes.insert(0, self._write(change, edit.action))
                    step.approvals.setdefault(change.index, self.approvals[change.index])
                    self.approvals[change.index] = None
                applied.append(change)
        return self._record(step, applied, merge)

    def approve(self, slices: Iterable[int]) -> bool:
        step = _Step("approve")
        for index in slices:
            if self.approvals[index] != self.classes.numbers:
                step.approvals[index], self.approvals[index] = self.approvals[index], self.classes.numbers
        return self._record(step, [], merge=False)

    def propose(self, index: int, findings: LabelMap, anatomy: LabelMap, model: str = "") -> None:
        """Take a model's answer for one slice, wherever the reader has not worked."""
        changes = [
            Change.masked(index, values != self.labels[layer][index], values, Origin.PROPOSED, layer)
            for layer, values in zip(Layer, (findings, anatomy), strict=True)
        ]
        if self.proposed[index]:
            self.apply(Edit(NEW_PROPOSAL, changes, Threshold(), model), merge=True)
            return
        # The first proposal is no undo step, and undoing a stroke made before it arrived uncovers it.
        changes = [self._allowed(change) for change in changes]
        with self.lock:
            self.proposed[index], self.model = True, model
            for change in changes:
                self._write(change, FIRST_PROPOSAL)
        for step in self._undo:
            step.changes = [_rebased(old, (findings, anatomy)) if old.index == index else old for old in step.changes]
        self._redo = [step for step in self._redo if index not in step.approvals]
        self._tell(Event(FIRST_PROPOSAL, frozenset({index}), changes))

    def restore(self, other: "Case") -> bool:
        """Become `other`, origins and approvals too, as one undo step."""
        target = _Step(RESTORE, approvals=dict(enumerate(other.approvals)))
        for layer in Layer:
            for index in range(len(self)):
                values, origins = other.labels[layer][index].ravel(), other.origins[layer][index].ravel()
                differs = (values != self.labels[layer][index].ravel()) | (
                    origins != self.origins[layer][index].ravel()
                )
                if (where := np.flatnonzero(differs)).size:
                    target.changes.append(Change.at(index, where, values[where], origins[where], layer))
        touched = {change.index for change in target.changes}
        target.approvals = {i: new for i, new in target.approvals.items() if i in touched or new != self.approvals[i]}
        return self._record(self._swap(target), target.changes, merge=False)

    def undo(self) -> bool:
        return self._travel(self._undo, self._redo, "undo")

    def redo(self) -> bool:
        return self._travel(self._redo, self._undo, "redo")

    def _allowed(self, change: Change) -> Change:
        values = self.labels[change.layer][change.index].ravel()[change.where]
        origins = self.origins[change.layer][change.index].ravel()[change.where]
        keep = (values != change.values) | (origins != change.origins)
        free = (origins == Origin.PROPOSED) & (not self.is_approved(change.index))
        return change.only(keep & (free | (change.origins != Origin.PROPOSED)))

    def _write(self, change: Change, action: str) -> Change:
        """Write a change, and return its inverse."""
        values, origins = (planes[change.layer][change.index].ravel() for planes in (self.labels, self.origins))
        inverse = replace(change, values=values[change.where], origins=origins[change.where])
        values[change.where] = change.values
        aimed = action not in (IMPORT, RESTORE) and (inverse.origins | change.origins).all()
        if not aimed and (inverse.values != change.values).any():
            self.seen[change.index] = False
        if inverse.origins.any() or change.origins.any():  # pages of zeros that are never written take no memory
            origins[change.where] = change.origins
        return inverse

    def _checked(self, slices: Iterable[int]) -> set[int]:
        return {index for index in slices if self.seen[index] and self.is_approved(index)}

    def _set(self, **settings: Any) -> dict[str, Any]:
        """Returns the old values of those that change."""
        old = {name: getattr(self, name) for name, new in settings.items() if new not in (None, getattr(self, name))}
        for name in old:
            setattr(self, name, settings[name])
        return old

    def _swap(self, step: _Step) -> _Step:
        with self.lock:
            inverse = _Step(step.action, checked=self._checked(step.approvals))
            inverse.changes = [self._write(change, step.action) for change in step.changes][::-1]
            self.seen[list(step.checked)] = True
            inverse.settings = self._set(**step.settings)
            for index, approval in step.approvals.items():
                inverse.approvals[index], self.approvals[index] = self.approvals[index], approval
        return inverse

    def _record(self, step: _Step, applied: Sequence[Change], merge: bool) -> bool:
        if not (step.approvals or step.settings):
            return False
        event = Event(step.action, frozenset(step.approvals), applied)
        if merge and self._undo and not self._redo and self._undo[-1].action == step.action:
            last = self._undo[-1]
            last.changes[:0] = step.changes
            last.approvals = step.approvals | last.approvals
            last.checked |= step.checked
            last.settings = step.settings | last.settings
        else:
            self._undo.append(step)
            self._trim()
        self._redo.clear()
        self._tell(event)
        return True

    def _trim(self) -> None:
        sizes = [sum(change.where.size for change in step.changes) for step in self._undo]
        while len(sizes) > 1 and sum(sizes) > UNDO_PIXELS:
            del sizes[0], self._undo[0]

    def _travel(self, source: list[_Step], target: list[_Step], action: str) -> bool:
        if not source:
            return False
        step = source.pop()
        target.append(self._swap(step))
        self._tell(Event(action, frozenset(step.approvals), step.changes))
        return True

    def _tell(self, event: Event) -> None:
        for listener in list(self.listeners):
            listener(event)


def _rebased(change: Change, proposal: Sequence[LabelMap]) -> Change:
    under = proposal[change.layer].ravel()[change.where]
    return replace(change, values=np.where(change.origins == Origin.PROPOSED, under, change.values))
