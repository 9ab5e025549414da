"""The simulated reader corrects with the product's tools, and with a plain brush: Dice against clicks."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import RESULTS
from benchmarks.reader import TUNING_PHOTOGRAPHS, best_radius, counts, dice, exercises, next_click
from napari_mcaunet.review.edits import Change, Edit, Origin, Threshold
from napari_mcaunet.review.tools.brush import dab
from napari_mcaunet.review.tools.carry import carry
from napari_mcaunet.review.tools.smart_click import smart_click
from napari_mcaunet.review.tools.triage import decide_spot, find_spots

CLICKS, DABS, GALLERY = 20, 60, 8
"""On a photograph, the last `GALLERY` of the clicks are decisions in the gallery."""


def smart(case, truth, number):
    if click := next_click(case.findings[0], truth):
        return smart_click(case, [(0, *click[0])], click[1])
    return None


def brush(case, truth, number, oracle=False):
    """The ideal radius is the largest that stays inside the wrong region. The oracle's may overshoot, for net gain."""
    if click := next_click(case.findings[0], truth):
        return dab(
            case, (0, *click[0]), best_radius(case.findings[0], truth, *click) if oracle else click[2] - 0.01, click[1]
        )
    return None


def smart_then_gallery(case, truth, number):
    """Takes the crops in the product's order, and knows the truth only of the crop shown."""
    if number < CLICKS - GALLERY:
        return smart(case, truth, number)
    for spot in find_spots(case.prediction, 0):
        if not case.origins[0][spot.point]:
            shown = np.bincount(truth[spot.box][spot.mask], minlength=2)
            return decide_spot(case, spot, int(shown[1:].argmax()) + 1 if shown[1:].max() > 0.25 * shown.sum() else 0)
    return None


def play(all_exercises, tools):
    """For each tool, each class's pooled Dice after 0, 1, 2… clicks, and the share of clicks that did harm."""
    pooled, harms = dict.fromkeys(tools, 0), {name: [] for name in tools}
    for exercise in all_exercises:
        for name, (tool, clicks) in tools.items():
            case, truth = exercise.case(), exercise.truth[0]
            history = [counts(case.findings, truth, case.classes.numbers)]
            for number in range(clicks):
                if edit := tool(case, truth, number):
                    wrong = np.count_nonzero(case.findings[0] != truth)
                    case.apply(edit)
                    harms[name].append(np.count_nonzero(case.findings[0] != truth) > wrong)
                history.append(counts(case.findings, truth, case.classes.numbers))
            pooled[name] = pooled[name] + np.array(history)
    return {name: dice(each) for name, each in pooled.items()}, {
        name: float(np.mean(each)) for name, each in harms.items()
    }


def carried(exercise, every):
    """Mean Dice of the other slices before and after every n-th slice is corrected, approved and carried."""
    case, truth = exercise.case(), exercise.truth
    others = np.arange(len(case)) % every != 0
    before = dice(counts(case.findings[others], truth[others], case.classes.numbers))
    for index in range(0, len(case), every):
        case.apply(
            Edit("brush", [Change.masked(index, truth[index] != case.findings[index], truth[index], Origin.SET)])
        )
        case.approve([index])
        case.apply(carry(case, index, Threshold()))
    return before.round(1).tolist(), dice(counts(case.findings[others], truth[others], case.classes.numbers)).round(
        1
    ).tolist()


def plot(curves):
    figure = Figure((9, 3.4), layout="constrained")
    for axes, (title, tools) in zip(figure.subplots(1, 2), curves.items(), strict=True):
        for (name, curve), colour in zip(tools.items(), ("#0072B2", "#E69F00", "#999999"), strict=False):
            axes.plot(curve.mean(axis=1)[: CLICKS + 1], label=name, color=colour)
        axes.set(
            title=title, xlabel="clicks of a simulated reader", ylabel="mean Dice (%)", xticks=range(0, CLICKS + 1, 5)
        )
        axes.legend(frameon=False)
    RESULTS.mkdir(exist_ok=True)
    figure.savefig(RESULTS / "clicks.png", dpi=110)


def run(args):
    from benchmarks.window import click_overhead

    ct, ct_harm = play(
        exercises("ct-slices", "fold=0"),
        {
            "smart click": (smart, CLICKS),
            "brush, ideal radius": (brush, DABS),
            "brush, oracle radius": (lambda *a: brush(*a, oracle=True), CLICKS),
        },
    )
    fundus, fundus_harm = play(
        exercises("idrid", "split=test", f"case!={TUNING_PHOTOGRAPHS}"),
        {"smart click, then gallery": (smart_then_gallery, CLICKS), "brush, ideal radius": (brush, CLICKS)},
    )
    plot({"CT, fold 0": ct, "20 IDRiD test photographs": fundus})
    reached = ct["smart click"][5].mean()

    def saving(name):
        dabs = np.maximum.accumulate(ct[name].mean(axis=1))
        return float(np.interp(reached, dabs, np.arange(len(dabs))) / 5)

    (volume,) = exercises("ct-volumes", "split=test")
    ours = fundus["smart click, then gallery"]
    return {
        "ct_dice_0": ct["smart click"][0].mean(),
        "ct_dice_5": reached,
        "saving": saving("brush, ideal radius"),
        "saving_over_oracle": saving("brush, oracle radius"),
        "ct_brush_5": ct["brush, ideal radius"][5].round(1).tolist(),
        "fundus_dice_0": ours[0].mean(),
        "fundus_dice_20": ours[CLICKS].mean(),
        "fundus_dice_20_brush": fundus["brush, ideal radius"][CLICKS].mean(),
        "fundus_classes_0_and_20": ours[[0, CLICKS]].round(1).tolist(),
        "ct_harmful_clicks": ct_harm["smart click"],
        "fundus_harmful_clicks": fundus_harm["smart click, then gallery"],
        "carry_before_and_after": {f"every {every}": carried(volume, every) for every in (2, 4)},
        **click_overhead(),
    }
