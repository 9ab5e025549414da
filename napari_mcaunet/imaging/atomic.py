"""Write a file so that it is either whole or absent."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from napari_mcaunet.imaging.errors import UserError


def require_new(target: Path, *, overwrite: bool | None = None) -> None:
    """Refuse a target that exists. `overwrite` is None where the user cannot ask for that."""
    if target.exists() and not overwrite:
        other_way = "" if overwrite is None else ", or ask to overwrite it (--overwrite)"
        raise UserError(f"{target} exists already; choose another name{other_way}.")


@contextmanager
def atomic_path(target: Path) -> Iterator[Path]:
    """Yield a hidden name beside `target`, with the same ending, and move it into place if the block succeeds."""
    draft = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(target)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """The same for a folder. One that is there already is replaced."""
    draft, old = (target.with_name(f".{secrets.token_hex(4)}") for _ in range(2))
    draft.mkdir(parents=True)
    try:
        yield draft
        if target.exists():
            target.rename(old)
        draft.rename(target)
        shutil.rmtree(old, ignore_errors=True)
    except UserError as error:
        error.args = (str(error).replace(str(draft), str(target)),)
        raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)
