"""The one error that users are meant to see."""


class InputError(ValueError):
    """A file, option or value that the user can fix. The message names it, the cause and the fix."""
