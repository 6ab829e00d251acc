"""A line of text with its style."""

from typing import NamedTuple

GOOD, BAD, CAUTION = "green", "red", "yellow"
MAX_NAMES = 5
MAX_OTHERS = 3
"""How many of the other pods that are involved in a finding are named."""


class Line(NamedTuple):
    text: str = ""
    colour: str | None = None
    bold: bool = False
