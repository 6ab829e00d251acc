"""Long work in short turns, so that verbs are answered in between."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterable
from typing import TypeVar

from extender.util.steps import Steps

T = TypeVar("T")

TURN_SECONDS = 0.0002
"""A request needs about three turns of the event loop, and waits this long for each."""


async def paced(items: Iterable[T]) -> AsyncIterator[T]:
    """The items, with a turn for everyone else whenever this one has lasted long enough."""
    turn_ends = time.perf_counter() + TURN_SECONDS
    for item in items:
        yield item
        if time.perf_counter() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.perf_counter() + TURN_SECONDS


async def finish(steps: Steps[T], is_late: Callable[[], bool] | None = None) -> T:
    """Runs the steps in short turns. Nobody else runs between the last step and the caller."""
    turn_ends = time.perf_counter() + TURN_SECONDS
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
        if is_late and is_late():
            raise TimeoutError
        if time.perf_counter() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.perf_counter() + TURN_SECONDS
