"""The error for anything that a user or a peer got wrong."""


class BadInput(ValueError):
    """Input that cannot be read. The message names the field or file and the cause."""
