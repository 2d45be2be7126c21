"""The one error that users are meant to see."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A file, option or value that the user can fix. The message names it, the cause and the fix."""


def _unwrap(error: BaseException) -> BaseException:
    while not isinstance(error, InputError) and error.__cause__ is not None:
        error = error.__cause__
    return error


@contextmanager
def root_cause() -> Iterator[None]:
    """Raise an `InputError` or `OSError` as itself, where MONAI has wrapped it in errors of its own."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(cause := _unwrap(error), InputError | OSError):
            raise cause from None
        raise


def describe(error: BaseException) -> str:
    """One line on the cause of an error."""
    error = _unwrap(error)
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'cannot write'}: {error.strerror}; check the path, its permissions and free space"
    return f"{type(error).__name__}: {error}".splitlines()[0]
