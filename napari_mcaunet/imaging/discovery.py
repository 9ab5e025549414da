"""Find the scans in files and folders, from their headers alone."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from napari_mcaunet.imaging import pictures, volumes
from napari_mcaunet.imaging.classes import Modality
from napari_mcaunet.imaging.errors import UserError, reading
from napari_mcaunet.imaging.scan import Details, Source

IMAGE_SUFFIXES = (*volumes.SUFFIXES, *pictures.SUFFIXES)
DICOM_SUFFIXES = (".dcm", ".dicom", ".ima")
OUTPUT_MARKERS = ("measurements.json", "project.sqlite")
"""A folder with one of these holds results, not scans."""


@dataclass(frozen=True)
class Found:
    source: Source
    name: str
    details: Details = field(default_factory=Details)
    slices: int | None = None
    modality: Modality | None = None
    """Both are known from the listing for DICOM only."""


@dataclass
class Listing:
    scans: list[Found] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """A sentence for each sound file that is no scan."""
    failed: list[str] = field(default_factory=list)
    """A sentence for each file that is damaged or refused."""


def stem(path: Path) -> str:
    """The name without its format's ending, which may be double."""
    endings = (".seg.nrrd", ".nii.gz", path.suffix)
    return next(path.name[: len(path.name) - len(end)] for end in endings if path.name.lower().endswith(end.lower()))


def is_image_file(path: Path) -> bool:
    return path.name.lower().endswith(IMAGE_SUFFIXES)


def is_dicom(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(132)
    bare = not path.suffix and start[:2] == b"\x08\x00"
    return start[128:] == b"DICM" or bare or path.suffix.lower() in DICOM_SUFFIXES


def walk(folder: Path) -> Iterator[Path]:
    """Every file that is not hidden, in name order."""
    for root, folders, names in os.walk(folder, onerror=_raise):
        if Path(root) != folder and any(marker in names for marker in OUTPUT_MARKERS):
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        yield from (Path(root, name) for name in sorted(names) if not name.startswith("."))


def _raise(error: OSError) -> None:
    raise error


def find_scans(paths: Iterable[Path | str]) -> Listing:
    listing, dicom = Listing(), []
    for path, named in _files(paths, listing).items():
        try:
            with reading(path):
                if not path.stat().st_size and (named or not path.suffix or is_image_file(path) or is_dicom(path)):
                    raise UserError("the file is empty.")
                if is_image_file(path):
                    listing.scans.append(Found(Source((path,)), stem(path)))
                elif is_dicom(path):
                    dicom.append(path)
                elif named:
                    raise UserError("it is not DICOM, NIfTI, NRRD, PNG, JPEG, TIFF or BMP.")
        except UserError as error:
            listing.failed.append(str(error))
    if dicom:
        _add_dicom(dicom, listing)
    return listing


def _files(paths: Iterable[Path | str], listing: Listing) -> dict[Path, bool]:
    """Each file once, and whether the user named it."""
    files = {}
    for given in paths:
        path = Path(given).absolute()
        if path.name.upper() == "DICOMDIR":
            path = path.parent
        if path.is_dir():
            files.update(dict.fromkeys(walk(path), False))
        elif path.exists():
            files[path] = True
        else:
            listing.failed.append(f"{path} does not exist.")
    return files


def _add_dicom(paths: list[Path], listing: Listing) -> None:
    from napari_mcaunet.imaging.dicom.frames import Frame, NotAScanError, read_frames
    from napari_mcaunet.imaging.dicom.series import assemble

    frames: list[Frame] = []
    causes: dict[tuple[Path, bool, str], list[Path]] = {}
    for path in paths:
        try:
            with reading(path):
                frames += read_frames(path)
        except UserError as error:
            cause = (path.parent, isinstance(error, NotAScanError), str(error).removeprefix(str(path)))
            causes.setdefault(cause, []).append(path)
    for (_, harmless, text), (first, *others) in causes.items():
        more = f" (and {len(others)} more beside it)" if others else ""
        (listing.skipped if harmless else listing.failed).append(f"{first}{more}{text}")
    for stack in assemble(frames):
        listing.scans.append(
            Found(stack.source, stack.name, stack.frames[0].details, len(stack.frames), stack.frames[0].modality)
        )
