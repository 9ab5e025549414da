"""Make a report of whatever is given, in the format that its name asks for."""

from collections.abc import Sequence
from pathlib import Path

from napari_mcaunet.imaging.arguments import listed
from napari_mcaunet.imaging.atomic import atomic_path, require_new
from napari_mcaunet.imaging.classes import STANDARD_CLASSES
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.labels import read_labels
from napari_mcaunet.imaging.reading import open_scan
from napari_mcaunet.imaging.tables import write_csv
from napari_mcaunet.review.store.cases import list_cases
from napari_mcaunet.review.store.project import Project, is_project
from napari_mcaunet.review.store.readings import list_readings
from napari_mcaunet.review.teaching import counting_reading
from napari_mcaunet.workflow.results import segmentation_of, stored_case
from napari_mcaunet.workflow.segmentation import Segmentation, segment
from napari_mcaunet.workflow.worklist import cells

SUFFIXES = (".html", ".pdf", ".csv")


def report(
    subject: Segmentation | Project | str | Path,
    output: str | Path,
    *,
    case: str | None = None,
    labels: str | Path | Sequence[str | Path] = (),
    model: str | Path | None = None,
    device: str = "auto",
    names: bool = False,
    comment: str = "",
    overwrite: bool = False,
) -> None:
    """`subject` is a result, a scan's path or a project; `case` is a key, or a name from its worklist.

    A scan is segmented unless `labels` are given. The patient's name, ID and file name appear only with `names`.
    """
    output = Path(output)
    if (suffix := output.suffix.lower()) not in SUFFIXES:
        raise UserError(f"{output} must end in {', '.join(SUFFIXES)}.")
    require_new(output, overwrite=overwrite)
    if isinstance(subject, str | Path):
        subject = (
            Project(subject) if is_project(Path(subject)) else _of_file(Path(subject), listed(labels), model, device)
        )
    if isinstance(subject, Project) and case:
        subject, comment = _of_case(subject, case)

    import matplotlib

    from napari_mcaunet.workflow.reports import layout
    from napari_mcaunet.workflow.reports.case import case_document
    from napari_mcaunet.workflow.reports.project import project_document

    output.parent.mkdir(parents=True, exist_ok=True)
    with matplotlib.rc_context({"text.parse_math": False, "text.usetex": False}):  # a name with $ in it stays text
        if isinstance(subject, Project):
            document = project_document(subject, names=names, measured=suffix == ".csv")
        else:
            document = case_document(subject, names=names, comment=comment)
        if suffix == ".csv":
            write_csv(output, list(dict.fromkeys(name for row in document.rows for name in row)), document.rows)
            return
        with atomic_path(output) as draft:
            (layout.write_pdf if suffix == ".pdf" else layout.write_html)(draft, document)


def _of_file(path: Path, labels: Sequence[str | Path], model: str | Path | None, device: str) -> Segmentation:
    scan = open_scan(path)
    if not labels:
        return segment(scan, model, device)
    classes = STANDARD_CLASSES[scan.modality]
    given = read_labels(map(Path, labels), scan, classes)
    if given.unknown:
        raise UserError(f"{labels[0]}: the labels {', '.join(given.unknown)} match no class.")
    known = classes.anatomy in given.masks
    anatomy = given.label_map([classes.anatomy], scan.shape) if known else segment(scan, model, device).anatomy
    return Segmentation(
        scan, given.label_map(classes.findings, scan.shape), anatomy, classes, corrected=frozenset(classes.numbers)
    )


def _of_case(project: Project, case: str) -> tuple[Segmentation, str]:
    known = list_cases(project)
    rows = [row for row in known if row.name == case or (len(case) >= 6 and row.key.startswith(case))] or [
        row for row in known if case in (row.patient_id, row.patient_name, cells(row)[0], cells(row, anonymous=True)[0])
    ]
    if len(rows) != 1:
        raise UserError(
            f"{project.folder} has {len(rows) or 'no'} cases called '{case}'; the project's CSV lists their keys."
        )
    if (reading := counting_reading(project, list_readings(project, rows[0].id))) is None:
        raise UserError(f"The case '{case}' has not been read, or is in dispute.")
    return segmentation_of(project, stored_case(project, rows[0], reading), reading), reading.comment
