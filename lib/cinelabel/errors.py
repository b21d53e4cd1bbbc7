"""The one error that users are meant to read."""


class InputError(ValueError):
    """A file, label, model or setting cannot be used. The message is one sentence that names the cause."""
