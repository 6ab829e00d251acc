"""Long work as a generator, so that code which never awaits can still let others have a turn."""

from collections.abc import Generator
from typing import TypeVar

T = TypeVar("T")

Steps = Generator[None, None, T]
"""Yields wherever it may be interrupted, and then returns its result. The cluster may change at a yield."""


def result_of(steps: Steps[T]) -> T:
    """Run to the end without interruption."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
