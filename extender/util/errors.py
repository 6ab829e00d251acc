"""Errors, split by who is at fault."""


class BadInput(ValueError):
    """Input that cannot be read. The message names the field or file and the cause."""


class IllegalStep(RuntimeError):
    """A state table has no such transition. This is a fault of ours, and nothing was changed."""
