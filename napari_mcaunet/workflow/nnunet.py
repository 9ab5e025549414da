"""A project's approved cases as an nnU-Net data set."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from napari_mcaunet.imaging.atomic import atomic_folder, require_new
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError
from napari_mcaunet.imaging.tables import write_csv
from napari_mcaunet.imaging.volumes import write_nifti
from napari_mcaunet.review.store.project import Project
from napari_mcaunet.review.teaching import patient_splits, taught_cases
from napari_mcaunet.workflow.results import stored_case


def export_nnunet(project: Project, folder: Path, modality: Modality | None = None) -> list[str]:
    """By default of the first approved case's modality. Held-out patients go to imagesTs. Returns what was left out."""
    require_new(folder)
    approved = [each for each in taught_cases(project)[0] if each.reading.approved]
    modality = modality or Modality(approved[0].case.modality if approved else "ct")
    classes, splits, rows, left_out = project.classes(modality), patient_splits(project), [], []
    ending = {Modality.CT: ".nii.gz", Modality.FUNDUS: ".png"}[modality]
    with atomic_folder(folder) as draft:
        for taught in (each for each in approved if each.case.modality == modality):
            case, name = stored_case(project, taught.case, taught.reading), f"case_{taught.case.id:05}"
            if not case.scan.geometry.regular:
                left_out.append(f"{taught.case.name} has unevenly spaced slices, which NIfTI cannot hold.")
            elif not case.seen.all() or any(each != classes.numbers for each in case.approvals):
                left_out.append(f"{taught.case.name} was not checked on every slice for every class.")
            else:
                part = "Ts" if splits.get(taught.case.patient) == "test" else "Tr"
                for kind, array, suffix in (("images", case.scan.pixels, "_0000"), ("labels", case.findings, "")):
                    (path := draft / f"{kind}{part}" / f"{name}{suffix}{ending}").parent.mkdir(exist_ok=True)
                    if modality is Modality.CT:
                        geometry = replace(case.scan.geometry, oriented=True)  # a picture's is as it was shown
                        write_nifti(path, geometry.to_source(array), geometry)
                    else:
                        Image.fromarray(np.ascontiguousarray(array[0])).save(path, compress_level=1)
                rows.append({"case": name, "patient": taught.case.patient, "part": part})
        if not rows:
            raise UserError(left_out[0] if left_out else f"The project has no approved {modality.noun}.")
        patients = list(dict.fromkeys(row["patient"] for row in rows))
        write_csv(
            draft / "cases.csv",
            ["case", "patient"],
            [row | {"patient": f"p{patients.index(row['patient'])}"} for row in rows],
        )
        description = {
            "channel_names": {"0": "CT"} if modality is Modality.CT else {"0": "R", "1": "G", "2": "B"},
            "labels": {"background": 0} | {each.name: each.number for each in classes.findings},
            "numTraining": sum(row["part"] == "Tr" for row in rows),
            "file_ending": ending,
        }
        (draft / "dataset.json").write_text(json.dumps(description, indent=1))
    if others := [Modality(each.case.modality) for each in approved if each.case.modality != modality]:
        left_out.append(f"Each approved {others[0].noun} ({len(others)}), since a data set holds one modality.")
    return left_out
