"""The one kind of error that is shown to users as it is."""


class UserError(Exception):
    """Something the user can put right. The message is one sentence that names the file or the cause."""


def describe(error: BaseException) -> str:
    """One sentence for the user, without Python's error numbers."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) or type(error).__name__
