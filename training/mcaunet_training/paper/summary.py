"""Our figures beside the paper's, as a Markdown table and a plot."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from mcaunet_training.metrics import Scores
from mcaunet_training.paper.tables import Table
from napari_mcaunet.imaging.classes import BLUE, ORANGE, SKY


def _ours(scores: Scores, name: str, measure: str) -> tuple[float, float]:
    own = scores["classes"][name]
    return 100 * (own[measure] or 0), 100 * (own["mean_over_images"][measure] or 0)


def as_markdown(table: Table, results: Sequence[Scores]) -> str:
    """With each network's size, since the libraries' baselines are smaller than those of the paper."""
    dices = [at for at, (_, measure) in enumerate(table.columns) if measure == "dice"]
    titles = [" ".join(column) for column in table.columns] + ["average dice"] * (len(dices) > 1)
    lines = [
        f"{table.title}: pooled / mean over images (the paper), in percent\n",
        f"| | million parameters | {' | '.join(titles)} |",
        "|---" * (len(titles) + 2) + "|",
    ]
    for row, scores in zip(table.rows, results, strict=True):
        figures = [(*_ours(scores, *column), paper) for column, paper in zip(table.columns, row.paper, strict=True)]
        if len(dices) > 1:
            figures.append(np.mean([figures[at] for at in dices], axis=0))
        cells = " | ".join("{:.1f} / {:.1f} ({:.1f})".format(*each) for each in figures)
        lines.append(f"| {row.title} | {scores['parameters'] / 1e6:.1f} | {cells} |")
    return "\n".join(lines)


def plot(table: Table, results: Sequence[Scores], path: Path) -> None:
    shown = [at for at, (_, measure) in enumerate(table.columns) if measure == table.columns[0][1]]
    figure = Figure((3 + 4 * len(shown), 1.5 + 0.5 * len(table.rows)), layout="constrained")
    places = np.arange(len(table.rows))
    for axes, at in zip(figure.subplots(1, len(shown), sharey=True, squeeze=False)[0], shown, strict=True):
        pooled, mean = np.transpose([_ours(scores, *table.columns[at]) for scores in results])
        bars = (
            ("pooled", pooled, BLUE),
            ("mean over images", mean, SKY),
            ("the paper", [r.paper[at] for r in table.rows], ORANGE),
        )
        for offset, (title, values, colour) in enumerate(bars):
            axes.barh(places + (offset - 1) * 0.27, values, 0.27, color=colour, label=title)
        axes.set(xlabel=" ".join(table.columns[at]) + " (%)", ylim=(len(places) - 0.5, -0.5))
        axes.set_yticks(places, [row.title for row in table.rows])
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.suptitle(table.title)
    figure.savefig(path, dpi=110)
