"""The seeds of a random test."""

import os


def seeds(variable, default=""):
    """The environment's variable holds a range such as 0-99, or one seed."""
    first, _, last = os.environ.get(variable, default).partition("-")
    return range(int(first), int(last or first) + 1) if first else range(0)
