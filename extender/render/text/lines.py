"""A line of text with its style."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

GOOD, BAD, CAUTION = "green", "red", "yellow"
MAX_NAMES = 5
MAX_OTHERS = 3
"""How many of the other pods that are involved in a finding are named."""


class Line(NamedTuple):
    text: str = ""
    colour: str | None = None
    bold: bool = False


def with_doubts(doubts: Sequence[str], lines: Iterable[Line]) -> Iterator[Line]:
    """The first line of an unknown answer names its cause, and nothing after it looks like a yes."""
    if not doubts:
        yield from lines
        return
    first, *others = doubts
    yield Line(f"Cannot tell: {first}.", CAUTION, bold=True)
    yield from (Line(f"Also, {each}.", CAUTION) for each in others[:MAX_NAMES])
    if len(others) > MAX_NAMES:
        yield Line(f"And {len(others) - MAX_NAMES:,} more; -o json lists all.", CAUTION)
    yield from (Line(), Line("Leaving that aside:"))
    yield from (line._replace(colour=None) if line.colour == GOOD else line for line in lines)
