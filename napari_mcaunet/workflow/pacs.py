"""Fetch series from a PACS into a project, and send approved labels back."""

import hashlib
from collections.abc import Callable

from napari_mcaunet.imaging.dicom.seg import build_seg
from napari_mcaunet.imaging.dicom.sr import build_sr
from napari_mcaunet.imaging.dicom.web import RemoteSeries, Server
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.workflow.predictors import ignore
from napari_mcaunet.workflow.segmentation import Segmentation
from napari_mcaunet.workflow.session import Added, Session

__all__ = ["RemoteSeries", "Server", "fetch", "send"]


def fetch(
    session: Session, server: Server, series: RemoteSeries, progress: Callable[[float], object] = ignore
) -> Added:
    """Copy a series into the project, and add it to the worklist."""
    folder = session.project.subfolder("scans") / hashlib.sha256(series.series.encode()).hexdigest()[:16]
    if not folder.is_dir() or len(list(folder.iterdir())) != series.instances:
        server.fetch(series, folder, progress)
    return session.add([folder])


def send(server: Server, result: Segmentation) -> int:
    """Send a SEG and a measurement report. Returns how many were new to the server."""
    if not result.approved_by:
        raise UserError("Only approved labels are sent; approve the case first.")
    scan, classes = result.scan, result.classes
    seg = build_seg(scan, result.findings, classes, anatomy=False, corrected=result.corrected, model=result.model)
    values = {
        finding.number: {
            each.name: (each.value, each.unit)
            for each in result.measurements.quantities
            if each.subject == finding.name and each.value is not None
        }
        for finding in classes.findings
    }
    return server.store([seg, build_sr(scan, seg, classes, values, result.approved_by)])
