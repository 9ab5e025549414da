"""The one kind of error that is shown to users as it is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class UserError(Exception):
    """Something the user can put right. The message is one sentence that names the file or the cause."""


def describe(error: BaseException) -> str:
    """One sentence for the user, without Python's error numbers."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) or type(error).__name__


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name the file in whatever goes wrong while it is parsed. Decoders raise errors of every type."""
    try:
        yield
    except UserError as error:
        if str(path) not in str(error):
            error.args = (f"{path}: {error}",)
        raise
    except (FileNotFoundError, PermissionError) as error:
        raise UserError(describe(error)) from error
    except MemoryError as error:
        raise UserError(f"{path} does not fit into this computer's memory.") from error
    except Exception as error:
        cause = describe(error).splitlines()[0].rstrip(".:")
        raise UserError(f"{path} is damaged or incomplete ({cause}).") from error
