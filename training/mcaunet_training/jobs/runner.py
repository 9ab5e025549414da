"""Run a job in this process, and leave its outcome in its folder."""

import contextlib
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout

from mcaunet_training.jobs.folder import Job, State, list_jobs
from mcaunet_training.jobs.frozen import thaw
from mcaunet_training.planning import with_minutes
from napari_mcaunet.imaging.errors import UserError, describe

if TYPE_CHECKING:
    from mcaunet_training.loop import Progress, Report


class _CancelledError(UserError):
    pass


def run_job(
    job: Job, device: str = "auto", report: "Report | None" = None, *, minutes: float | None = None, queue: bool = False
) -> None:
    """Resume where a checkpoint left off. With `queue`, wait for the jobs beside it first."""
    if os.environ.get("RANK", "0") != "0":
        _train(job, device, lambda progress: None, minutes)
        return
    try:
        lock = job.lock().acquire(timeout=2)
    except Timeout as error:
        raise UserError(f"{job.folder} is running already.") from error
    with lock, _recorded(job), _turn(job) if queue else contextlib.nullcontext():
        job.record(State.RUNNING)
        with job.progress_file.open("a", buffering=1) as curve:

            def on_step(progress: "Progress") -> None:
                curve.write(f"{progress.step} {progress.fraction:.4f} {progress.loss:.5f}\n")
                _check_cancel(job)
                if report:
                    report(progress)

            _train(job, device, on_step, minutes)
        job.checkpoint.unlink(missing_ok=True)


def _train(job: Job, device: str, report: "Report", minutes: float | None) -> None:
    began = time.monotonic()
    from mcaunet_training.run import Run, train_to_file

    card, recipe = job.settings()
    run = Run(card, with_minutes(recipe, minutes), job.parent, job.checkpoint, report=report, began=began)
    train_to_file(thaw(job.folder / "data"), run, job.model, device)


def _check_cancel(job: Job) -> None:
    if job.cancelled:
        raise _CancelledError(f"{job.folder} was cancelled.")


@contextlib.contextmanager
def _recorded(job: Job) -> Iterator[None]:
    try:
        yield
        job.record(State.DONE)
    except Exception as error:
        cancelled = isinstance(error, _CancelledError)
        job.record(State.CANCELLED if cancelled else State.FAILED, "" if cancelled else describe(error))
        raise


@contextlib.contextmanager
def _turn(job: Job) -> Iterator[None]:
    turn = FileLock(job.folder.with_name("queue.lock"), mode=0o660)
    while not turn.is_locked:
        _check_cancel(job)
        if any(other.status()[0].active for other in list_jobs(job.folder.parent) if other.folder < job.folder):
            time.sleep(0.5)
            continue
        with contextlib.suppress(Timeout):
            turn.acquire(timeout=0.5)
    try:
        yield
    finally:
        turn.release()
