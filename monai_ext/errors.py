"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, option or value that the user can fix. The message names it, the cause and the fix."""


def describe(error: BaseException) -> str:
    """One line on the cause of an error, which MONAI wraps in several layers of its own."""
    while not isinstance(error, InputError) and error.__cause__ is not None:
        error = error.__cause__
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'cannot write'}: {error.strerror}; check the path, its permissions and free space"
    return f"{type(error).__name__}: {error}".splitlines()[0]
