"""Segment many scans into a folder. Reading the next and writing the last overlap with the network."""

import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from napari_mcaunet.imaging.arguments import listed
from napari_mcaunet.imaging.discovery import Found, find_scans
from napari_mcaunet.imaging.errors import UserError, describe
from napari_mcaunet.imaging.reading import read_scan
from napari_mcaunet.imaging.scan import Scan
from napari_mcaunet.imaging.writing import check_target, label_suffix
from napari_mcaunet.model.card import model_hash, read_card
from napari_mcaunet.review.measure.presence import NO_LUNG, lacks_lung
from napari_mcaunet.workflow.predictors import ignore, model_for
from napari_mcaunet.workflow.segmentation import MEASUREMENTS, Segmentation, segment


@dataclass
class Outcome:
    written: list[Path] = field(default_factory=list)
    done_before: list[Path] = field(default_factory=list)
    failed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Batch:
    output: Path
    model: str | Path | None
    suffix: str | None
    sides: bool
    probabilities: bool
    overwrite: bool
    notify: Callable[[str], None]

    @property
    def one_file(self) -> bool:
        return label_suffix(self.output) is not None

    def target(self, scan: Scan) -> Path:
        """The scan's key keeps two cases with one name apart."""
        name = re.sub(r"[^\w.-]+", "_", scan.name).strip("._")[:60]
        return self.output if self.one_file else self.output / f"{name}-{scan.key[:8]}"

    def is_done(self, scan: Scan) -> bool:
        """Also refuses, before any work, an output that could not be written."""
        target, wanted = self.target(scan), model_hash(model_for(scan, self.model))
        if self.one_file:
            check_target(target, scan, overwrite=self.overwrite)
            return False
        if self.overwrite or not (target / MEASUREMENTS).is_file():
            return False
        asked = {
            f"findings{self.suffix or '.*'}": True,
            "side-output-*": self.sides,
            "probability-*": self.probabilities,
        }
        same_model = json.loads((target / MEASUREMENTS).read_text())["model"] == wanted
        if not same_model or any(needed and not any(target.glob(pattern)) for pattern, needed in asked.items()):
            raise UserError(
                f"{target} was made with another model or other options; ask to overwrite it (--overwrite)."
            )
        return True

    def write(self, result: Segmentation) -> Path:
        target = self.target(result.scan)
        if self.one_file:
            result.save(target, overwrite=self.overwrite)
        else:
            result.save_folder(
                target, self.suffix, sides=self.sides, probabilities=self.probabilities, overwrite=self.overwrite
            )
        if lacks_lung(result.scan, result.anatomy):
            self.notify(f"{result.scan.name}: {NO_LUNG}")
        return target


def segment_files(
    inputs: str | Path | Sequence[str | Path],
    output: str | Path,
    model: str | Path | None = None,
    device: str = "auto",
    *,
    suffix: str | None = None,
    sides: bool = False,
    probabilities: bool = False,
    overwrite: bool = False,
    notify: Callable[[str], None] = ignore,
    progress: Callable[[float], object] = ignore,
) -> Outcome:
    """A failed case is reported to `notify` and in the outcome, and the rest go on.

    Under torchrun, each process takes its share.
    """
    batch = _Batch(Path(output), model, suffix, sides, probabilities, overwrite, notify)
    if model:
        read_card(model)
    outcome = Outcome()

    def fail(message: str) -> None:
        outcome.failed.append(message)
        notify(message)

    found = _list(listed(inputs), batch, fail)
    if "LOCAL_RANK" in os.environ and device in ("auto", "cuda"):
        import torch

        device = f"cuda:{os.environ['LOCAL_RANK']}" if torch.cuda.is_available() else device

    def settle(writing: Future[Path] | None) -> None:
        try:
            outcome.written += [writing.result()] if writing else []
        except (UserError, OSError) as error:
            fail(describe(error))

    with ThreadPoolExecutor(2) as pool:
        writing, targets = None, set()
        for number, loading in enumerate(_read_ahead(pool, found)):
            try:
                scan = loading.result()
                if batch.target(scan) in targets or batch.is_done(scan):
                    outcome.done_before.append(batch.target(scan))
                    continue
                targets.add(batch.target(scan))
                step = _slice_progress(progress, number, len(found), scan.shape[0])
                result = segment(
                    scan, model, device, keep_prediction=sides or probabilities, notify=notify, progress=step
                )
            except (UserError, OSError) as error:
                fail(describe(error))
                continue
            settle(writing)
            writing = pool.submit(batch.write, result)
        settle(writing)
    return outcome


def _list(inputs: Sequence[str | Path], batch: _Batch, fail: Callable[[str], None]) -> list[Found]:
    listing, names = find_scans(inputs), ", ".join(map(str, inputs))
    if not listing.scans and not listing.failed:
        raise UserError(listing.skipped[0] if listing.skipped else f"{names} holds no scan.")
    if batch.one_file:
        if listing.failed:
            raise UserError(listing.failed[0])
        if len(listing.scans) > 1:
            raise UserError(f"{names} holds {len(listing.scans)} scans, so the output must be a folder.")
        if batch.sides or batch.probabilities:
            raise UserError(f"{batch.output} holds one label map; side outputs and probabilities need a folder.")
    elif batch.output.is_file() or (batch.output.suffix.lower() in (".jpg", ".jpeg", ".bmp", ".mha", ".npy", ".gz")):
        raise UserError(f"{batch.output} is neither a folder nor a .nii, .nii.gz, .nrrd, .png, .tif or .dcm file.")
    rank, world = int(os.environ.get("RANK", "0")), int(os.environ.get("WORLD_SIZE", "1"))
    for message in listing.skipped if rank == 0 else ():
        batch.notify(f"Skipped {message}")
    for message in listing.failed if rank == 0 else ():
        fail(message)
    return listing.scans if world == 1 or "LOCAL_RANK" not in os.environ else listing.scans[rank::world]


def _read_ahead(pool: ThreadPoolExecutor, found: Sequence[Found]) -> Iterator[Future[Scan]]:
    ahead = None
    for each in found:
        current, ahead = ahead, pool.submit(read_scan, each.source)
        if current:
            yield current
    if ahead:
        yield ahead


def _slice_progress(progress: Callable[[float], object], number: int, cases: int, slices: int) -> Callable[[int], None]:
    done = 0

    def step(count: int) -> None:
        nonlocal done
        done += count
        progress((number + done / slices) / cases)

    return step
