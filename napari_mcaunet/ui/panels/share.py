"""The Export tab: labels, reports, the project's data, and the PACS."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal

from napari_mcaunet.review.store.journal import export_journal
from napari_mcaunet.ui import dialogs
from napari_mcaunet.ui.station import Station
from napari_mcaunet.ui.widgets import button, column, fold, form, grid, text
from napari_mcaunet.workflow.segmentation import Segmentation


def snapshot(station: Station) -> Segmentation:
    """The labels as they are now, so that the reader can go on while they are written."""
    station.editor.require_finished()
    station.editor.finish()
    result = station.current.result()
    return replace(result, findings=result.findings.copy(), anatomy=result.anatomy.copy())


def share_tab(station: Station) -> Any:
    def write(path: object, work: Callable[[], list[str] | None]) -> None:
        opened = station.opened

        def run() -> list[str] | None:
            if opened and not opened.saver.failure:
                opened.saver.flush()
            return work()

        station.tell("Writing…")
        station.tasks.run(run, lambda notes: station.tell(" ".join([f"Wrote {path}.", *(notes or ())[:3]])))

    def export_labels(
        format: Literal["what suits the scan", ".nii.gz", ".seg.nrrd", ".png", ".tif", ".dcm"] = "what suits the scan",
        side_outputs: bool = False,
        probabilities: bool = False,
    ) -> None:
        result = snapshot(station)
        if parent := dialogs.choose_folder(station.window, "Choose where the case's folder goes"):
            folder, suffix = parent / f"case-{result.scan.key[:8]}", format if format.startswith(".") else None
            if not folder.exists() or dialogs.confirm(station.window, f"{folder} exists already.", "Replace it"):
                write(
                    folder,
                    lambda: result.save_folder(
                        folder, suffix, sides=side_outputs, probabilities=probabilities, overwrite=True
                    ),
                )

    def make_report(
        about: Literal["this case", "the project"] = "this case",
        format: Literal[".html", ".pdf", ".csv"] = ".html",
        with_patient_names: bool = False,
    ) -> None:
        from napari_mcaunet.workflow.reports.reporting import SUFFIXES, report

        if about == "the project":
            station.session.require_sight()
        subject = snapshot(station) if about == "this case" else station.session.project
        comment = station.opened.reading.comment if station.opened else ""
        if typed := dialogs.choose_new_file(station.window, "Save the report", f"report{format}"):
            confirmed = typed.suffix.lower() in SUFFIXES
            path = typed if confirmed else typed.with_name(typed.name + format)
            write(path, lambda: report(subject, path, names=with_patient_names, comment=comment, overwrite=confirmed))

    def journal() -> None:
        station.session.require_sight()
        if path := dialogs.choose_new_file(station.window, "Export the journal", "journal.csv", replace=False):
            write(path, lambda: export_journal(station.session.project, path))

    def data_set() -> None:
        from napari_mcaunet.workflow.nnunet import export_nnunet

        station.session.require_sight()
        modality = station.learning.modality
        if path := dialogs.choose_new_file(
            station.window, "Name the data set's folder", "Dataset001_Lesions", replace=False
        ):
            write(path, lambda: export_nnunet(station.session.project, path, modality))

    def pacs() -> Any:
        from napari_mcaunet.ui.panels.pacs import PacsSection

        return PacsSection(station, snapshot)

    return column(
        text("Findings, anatomy and measurements, on the scan's own grid.", small=True),
        form(station, export_labels, call_button="Export labels…"),
        form(station, make_report, call_button="Make report…"),
        grid([button(station, "Journal as CSV…", journal), button(station, "nnU-Net data set…", data_set)]),
        fold("PACS (DICOMweb)", pacs),
        None,
    )
