"""napari-mcaunet: segment, correct and fine-tune MCA-UNet on chest CT and fundus photographs.

    import napari_mcaunet
    result = napari_mcaunet.segment("scan.nii.gz")
    result.save("findings.nii.gz")

The names here are the Python API. Each is imported when it is first used.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from napari_mcaunet.imaging.arrays import scan_from_array as scan_from_array
    from napari_mcaunet.imaging.errors import UserError as UserError
    from napari_mcaunet.imaging.reading import open_scan as open_scan
    from napari_mcaunet.review.store.project import Project as Project
    from napari_mcaunet.workflow.batch import segment_files as segment_files
    from napari_mcaunet.workflow.reports.reporting import report as report
    from napari_mcaunet.workflow.segmentation import Segmentation as Segmentation
    from napari_mcaunet.workflow.segmentation import segment as segment
    from napari_mcaunet.workflow.session import Session as Session
    from napari_mcaunet.workflow.training import evaluate as evaluate
    from napari_mcaunet.workflow.training import train as train

_HOMES = {
    "Project": "review.store.project",
    "Segmentation": "workflow.segmentation",
    "Session": "workflow.session",
    "UserError": "imaging.errors",
    "evaluate": "workflow.training",
    "open_scan": "imaging.reading",
    "report": "workflow.reports.reporting",
    "scan_from_array": "imaging.arrays",
    "segment": "workflow.segmentation",
    "segment_files": "workflow.batch",
    "train": "workflow.training",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
