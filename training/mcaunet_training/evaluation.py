"""Score logits against a data set's labels, at each scan's own resolution."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from mcaunet_training.datasets.entry import Entry, Notify, Truth
from mcaunet_training.metrics import Scores, Tally
from napari_mcaunet.imaging.classes import ClassSet
from napari_mcaunet.imaging.prediction import Placement
from napari_mcaunet.imaging.scan import Floats, Scan

Logits = Callable[[Scan, int], tuple[Floats, Placement]]
"""A model's (output, network rows, network columns) for one slice."""


def evaluate(entries: Iterable[Entry], classes: ClassSet, model: Logits, notify: Notify) -> Scores:
    """Dice is that of the label map; the areas under curves are of each class's own logit against its own mask."""
    tallies, cases = [Tally() for _ in classes.outputs], 0
    with ThreadPoolExecutor() as pool:
        for entry in entries:
            scan = entry.scan()
            cases += 1
            for truth in entry.truths(scan, classes, notify):
                _add_slice(pool, tallies, classes, truth, *model(scan, truth.index))
    scored = {each.name: tally.scores() for each, tally in zip(classes.outputs, tallies, strict=True) if tally.count}
    return {"classes": scored, "cases": cases, "images": max(tally.count for tally in tallies)}


def _add_slice(
    pool: ThreadPoolExecutor,
    tallies: Sequence[Tally],
    classes: ClassSet,
    truth: Truth,
    logits: Floats,
    placement: Placement,
) -> None:
    findings, anatomy = placement.label(logits[:-1], classes.numbers), placement.label(logits[-1:], (1,))

    def add(output: int) -> None:
        known = truth.known[output]
        if known.any():
            whole = np.full(placement.plane, -np.inf, np.float32)
            whole[placement.box] = placement.resize(logits[output])
            said = findings == classes.numbers[output] if output < len(classes.findings) else anatomy > 0
            tallies[output].add(whole, said, truth.present[output], known if known.size > 1 else None)

    list(pool.map(add, range(len(tallies))))
