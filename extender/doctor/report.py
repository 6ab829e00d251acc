"""What the checks find."""

from dataclasses import dataclass, field
from typing import NamedTuple

MAX_NAMES = 3


class Problem(NamedTuple):
    check: str
    """A stable name, for programs."""
    message: str
    fix: str


@dataclass
class Report:
    problems: list[Problem] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
