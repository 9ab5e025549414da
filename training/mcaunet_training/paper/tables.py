"""The rows of the paper's tables: what to train for each, and the figures that the paper gives, in percent."""

from dataclasses import dataclass

from napari_mcaunet.imaging.classes import Modality

GROUND_GLASS, CONSOLIDATION, MICROANEURYSM, EXUDATE = (
    "ground-glass opacity",
    "consolidation",
    "microaneurysm",
    "hard exudate",
)


@dataclass(frozen=True)
class Row:
    title: str
    architecture: str
    paper: tuple[float, ...]
    sides: str = "bmtd"
    """How the side outputs' losses are weighed."""
    outputs: tuple[int, ...] = (0,)
    """The side outputs whose mean is scored."""

    @property
    def run(self) -> str:
        return f"{self.architecture}.{self.sides}"


@dataclass(frozen=True)
class Table:
    title: str
    modality: Modality
    columns: tuple[tuple[str, str], ...]
    """Class and measure."""
    rows: tuple[Row, ...]


def _columns(classes: tuple[str, ...], *measures: str) -> tuple[tuple[str, str], ...]:
    return tuple((name, measure) for name in classes for measure in measures)


def _baselines(*figures: tuple[float, ...]) -> tuple[Row, ...]:
    names = {
        "U-Net": "unet",
        "Attention U-Net": "attention-unet",
        "MultiResUNet": "multires-unet",
        "UNet++ (the paper's: ResBlock)": "unet++",
    }
    rows = (Row(title, name, paper, "first") for (title, name), paper in zip(names.items(), figures, strict=False))
    return (*rows, Row("MCA-UNet", "mca-unet", figures[-1]))


_CT = _columns((GROUND_GLASS, CONSOLIDATION), "dice", "precision", "sensitivity")
_AREAS = _columns((EXUDATE,), "auc_pr", "auc_roc")
_MAPPINGS = {
    "4": (79.45, 99.53, 77.14, 99.27),
    "4-no-up": (78.37, 99.09, 77.05, 99.15),
    "3": (77.25, 98.81, 77.09, 97.20),
    "3-no-up": (77.35, 99.09, 76.25, 99.27),
    "2-no-up": (77.21, 99.06, 77.25, 98.39),
    "2-no-down": (76.41, 98.53, 75.41, 98.98),
    "1": (77.78, 99.15, 77.56, 99.31),
}
_POSITIONS = {
    "from-e1": (77.67, 98.35), "from-e2": (76.56, 98.65), "from-e3": (75.06, 99.17), "from-e4": (72.53, 99.06),
    "to-d1": (75.66, 99.29), "to-d2": (76.50, 99.15), "to-d3": (75.86, 98.13), "to-d4": (72.90, 99.26),
}  # fmt: skip
_SIDES = {
    (0,): (79.45, 99.53), (1,): (78.82, 99.26), (2,): (78.53, 99.33), (3,): (73.46, 99.48),
    (0, 1): (79.59, 99.28), (0, 1, 2): (78.46, 99.50), (0, 1, 2, 3): (78.78, 99.37),
}  # fmt: skip

TABLES = {
    "2": Table("Components", Modality.CT, _CT, (
        Row("U-Net", "unet", (61.15, 59.00, 68.01, 38.69, 38.21, 46.73), "first"),
        Row("+ residual", "res-unet", (62.08, 59.94, 68.00, 38.73, 43.11, 39.62), "first"),
        Row("+ residual, deep supervision", "res-unet", (62.36, 61.49, 67.00, 40.19, 41.53, 45.56), "equal"),
        Row("+ residual, attention", "mca-unet", (62.72, 61.46, 62.78, 41.27, 44.07, 44.31), "first"),
        Row("+ all three", "mca-unet", (62.92, 60.92, 68.82, 42.28, 43.24, 47.77), "equal"),
        Row("+ all three, BMTD", "mca-unet", (63.39, 61.24, 68.91, 43.45, 44.91, 49.11)),
    )),
    "3": Table("Baselines on CT", Modality.CT, _CT, _baselines(
        (61.15, 59.00, 68.01, 38.69, 38.21, 46.73),
        (62.18, 60.90, 68.25, 39.84, 39.17, 47.59),
        (61.46, 59.94, 66.99, 40.88, 42.78, 45.66),
        (62.07, 57.86, 71.56, 40.94, 41.48, 47.39),
        (63.39, 61.24, 68.91, 43.95, 44.91, 49.11),
    )),
    "4": Table("Microaneurysms", Modality.FUNDUS, _columns((MICROANEURYSM,), "auc_pr", "auc_roc", "dice"), _baselines(
        (45.04, 94.46, 16.24), (49.01, 98.89, 25.49), (49.13, 99.19, 25.51), (49.32, 99.27, 19.45),
        (52.06, 99.12, 38.50),
    )),
    "5": Table("Hard exudates", Modality.FUNDUS, _columns((EXUDATE,), "auc_pr", "auc_roc", "dice"), _baselines(
        (75.52, 99.34, 60.46), (75.33, 99.16, 62.18), (70.76, 98.60, 62.03), (72.82, 96.41, 50.54),
        (79.45, 99.53, 65.91),
    )),
    "6": Table("Which encoder levels feed a decoder", Modality.FUNDUS, _AREAS, tuple(
        row for name, figures in _MAPPINGS.items() for row in (
            Row(f"{name}, attention", "mca-unet" if name == "4" else f"skips-{name}", figures[:2]),
            Row(f"{name}, none", f"plain-skips-{name}", figures[2:]),
        )
    )),
    "7": Table("Kinds of attention", Modality.CT, _CT[:3], (
        Row("spatial self-attention in the encoder", "self-spatial", (61.59, 60.71, 66.56)),
        Row("self-attention in the encoder", "self-encoder", (62.48, 58.29, 72.50)),
        Row("self-attention in encoder and decoder", "self-both", (60.93, 59.99, 66.94)),
        Row("sequential co-attention", "sequential", (62.54, 59.43, 69.42)),
        Row("concurrent co-attention", "mca-unet", (62.76, 60.93, 66.98)),
    )),
    "8": Table("Positions of skips, and side outputs", Modality.FUNDUS, _AREAS, (
        *(Row(name, f"skips-{name}", figures) for name, figures in _POSITIONS.items()),
        *(
            Row("side output " + "+".join(str(side + 1) for side in sides), "mca-unet", figures, outputs=sides)
            for sides, figures in _SIDES.items()
        ),
    )),
    "folds": Table("Five folds by patient", Modality.CT, _CT, (
        Row("MCA-UNet", "mca-unet", (63.39, 61.24, 68.91, 43.95, 44.91, 49.11)),
    )),
}  # fmt: skip
