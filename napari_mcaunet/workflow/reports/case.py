"""The report on one case."""

from importlib.metadata import version

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from skimage.measure import find_contours

from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.prediction import Box, around, bounds
from napari_mcaunet.imaging.reading import as_display
from napari_mcaunet.review.measure.measuring import NO_FINDINGS, scope
from napari_mcaunet.workflow.reports.document import Document, Section
from napari_mcaunet.workflow.segmentation import Segmentation


def case_row(result: Segmentation, *, names: bool) -> dict[str, object]:
    scan, details = result.scan, result.scan.details
    identity = (
        {"patient name": details.patient_name, "patient ID": details.patient_id, "file": scan.name} if names else {}
    )
    return {
        "case": scan.key[:8],
        **identity,
        "modality": scan.modality.value,
        "date": details.date,
        "status": result.mark or ("approved" if result.approved_by else "unreviewed"),
        "model": result.model,
        **result.measurements.flat(),
        "notes": " ".join(result.measurements.notes),
    }


def case_document(result: Segmentation, *, names: bool = False, comment: str = "") -> Document:
    scan, details, measurements = result.scan, result.scan.details, result.measurements
    facts = {
        "Patient": " ".join(filter(None, (details.patient_name, details.patient_id, scan.name))) if names else "",
        "Case": scan.key[:8],
        "Date": details.date,
        "Series": details.description,
        "Eye": result.eye or details.eye,
        "Model": f"{result.card.name if result.card else 'MCA-UNet'}, version {result.model}"
        if result.model
        else "none",
        "Software": f"napari-mcaunet {version('napari-mcaunet')}",
        "Reader's comment": comment,
    }
    if result.approved_by:
        status = f"Approved by {result.approved_by}."
    elif result.mark:
        status = f"{result.mark.capitalize()}: the reader has not approved these labels."
    else:
        status = "Unreviewed: " + (
            "edited, but no reader has approved it." if result.corrected else "these are the model's proposals."
        )
    sought = [scope(scan.modality, result.card.classes if result.card else result.classes)] if result.model else []
    notes = [*measurements.notes, *sought, *([] if measurements.lesions else [NO_FINDINGS])]
    findings, anatomy = measurements.tables()
    sections = [
        Section("Key images", figure=_key_images(result)),
        Section("Findings", table=findings),
        Section("Anatomy", notes, anatomy),
    ]
    if measurements.profile:
        sections.append(Section("From apex to base", figure=_profile(result)))
    facts = {name: value for name, value in facts.items() if value}
    title, settled = f"Findings on a {scan.modality.noun}", bool(result.approved_by) and not result.gaps
    return Document(title, " ".join([status, *result.gaps]), settled, facts, sections, [case_row(result, names=names)])


def _key_images(result: Segmentation) -> Figure:
    """Of a CT, the fullest slice of each third; of a photograph, the whole and each class's largest lesion."""
    scan, whole = result.scan, (slice(0, result.scan.shape[1]), slice(0, result.scan.shape[2]))
    figure = Figure((9, 3.6 if scan.shape[0] > 2 else 5), layout="constrained")
    if scan.modality is Modality.CT:
        amounts = np.array(
            [
                np.count_nonzero(f) + 1e-6 * np.count_nonzero(a)
                for f, a in zip(result.findings, result.anatomy, strict=True)
            ]
        )
        parts = np.array_split(np.arange(len(amounts)), min(3, len(amounts)))
        for axes, part in zip(figure.subplots(1, len(parts), squeeze=False)[0], parts, strict=True):
            _draw(
                axes, result, index := int(part[amounts[part].argmax()]), whole, f"Slice {index + 1} of {len(amounts)}"
            )
            for x, letter in ((0.02, "R"), (0.95, "L")) if scan.geometry.oriented else ():
                axes.text(x, 0.5, letter, color="white", transform=axes.transAxes, backgroundcolor="black", size=8)
    else:
        grid, lit = figure.add_gridspec(2, 4, width_ratios=(1.6, 1.6, 1, 1)), scan.pixels[0, ..., 0] > 20
        _draw(figure.add_subplot(grid[:, :2]), result, 0, bounds(lit) if lit.any() else whole, "")
        largest = {
            lesion.number: lesion for lesion in sorted(result.measurements.lesions, key=lambda lesion: lesion.size)
        }
        for at, (number, lesion) in enumerate(sorted(largest.items())[:4]):
            box = around(lesion.point[1:], max(1.2 * lesion.size**0.5, scan.shape[1] / 30), scan.shape[1:])
            _draw(figure.add_subplot(grid[at // 2, 2 + at % 2]), result, 0, box, result.classes.finding(number).name)
        if result.fovea is not None:
            figure.axes[0].plot(result.fovea[1], result.fovea[0], "w+")
    handles = [Line2D([], [], color=each.colour, lw=3) for each in result.classes.outputs]
    figure.legend(
        handles, [each.name for each in result.classes.outputs], loc="outside lower center", ncols=5, frameon=False
    )
    return figure


def _draw(axes: Axes, result: Segmentation, index: int, box: Box, title: str) -> None:
    step, (_, down, across) = max(1, (box[0].stop - box[0].start) // 900), result.scan.geometry.spacing
    sampled: tuple[int | slice, ...] = (index, *(slice(span.start, span.stop, step) for span in box))
    extent = (box[1].start - 0.5, box[1].stop - 0.5, box[0].stop - 0.5, box[0].start - 0.5)
    axes.imshow(as_display(result.scan.pixels[sampled]), "gray", vmin=0, vmax=255, extent=extent, aspect=down / across)
    for each in reversed(result.classes.outputs):
        labels = result.anatomy if each == result.classes.anatomy else result.findings
        lines = [
            np.vstack([line, [np.nan] * 2]) for line in find_contours(np.pad(labels[sampled] == each.number, 1), 0.5)
        ]
        rows, columns = ((np.concatenate(lines) if lines else np.empty((0, 2))) - 1).T * step
        axes.plot(columns + box[1].start, rows + box[0].start, color=each.colour, lw=0.8, scalex=False, scaley=False)
    axes.set_title(title, size=9)
    axes.set_axis_off()


def _profile(result: Segmentation) -> Figure:
    figure, profile = Figure((9, 1.7), layout="constrained"), result.measurements.profile
    axes, values = figure.subplots(), list(profile.values())
    axes.stackplot(
        np.arange(len(values[0])),
        values,
        colors=[each.colour for each in result.classes.findings if each.name in profile],
        labels=list(profile),
    )
    axes.set_xticks([0, len(values[0]) - 1], ["top", "bottom"])
    axes.set(ylabel="% of the lung", xlim=(0, len(values[0]) - 1))
    figure.legend(loc="outside right upper", frameon=False)
    return figure
