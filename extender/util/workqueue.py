"""A work queue with backoff per key: the one way that anything is tried again."""

import asyncio
import heapq
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from extender.util.clock import Clock

MAX_ASKED = 30.0
"""The longest that a server's Retry-After can make us wait."""
TIMER_RESOLUTION = 0.001
"""uvloop rounds a shorter delay down to none."""


@dataclass(frozen=True)
class Backoff:
    first: float = 0.1
    longest: float = 30.0

    def delay(self, failures: int, asked: float = 0) -> float:
        """Doubles with each failure in a row, unless the server asks for longer."""
        return max(min(self.first * 2.0 ** min(failures - 1, 16), self.longest), min(asked, MAX_ASKED))


class WorkQueue:
    """Keeps each key once, at the earliest time asked for. Of those due, the lowest rank goes first.

    No two workers have a key at once: one that comes due meanwhile is handed out again afterwards.
    """

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._backoff = Backoff()
        self._due_at: dict[str, float] = {}
        self._later: list[tuple[float, float, str]] = []
        self._due: list[tuple[float, float, str]] = []
        self._in_work: set[str] = set()
        self._again: dict[str, float] = {}
        """The ranks of keys that came due while in work."""
        self._failures: dict[str, int] = {}
        self._added = asyncio.Event()

    def add(self, key: str, *, delay: float = 0, rank: float = 0) -> None:
        at = self._clock.now() + delay
        if at < self._due_at.get(key, float("inf")):
            self._due_at[key] = at
            heapq.heappush(self._later, (at, rank, key))
            self._added.set()

    def retry(self, key: str, *, asked: float = 0, rank: float = 0) -> int:
        """Add the key after its backoff. Returns how often it has failed since it was last forgotten."""
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        self.add(key, delay=self._backoff.delay(failures, asked), rank=rank)
        return failures

    def forget(self, key: str) -> None:
        """Reset the key's backoff. Call it on success, and when the object has gone."""
        self._failures.pop(key, None)

    async def run(self, handle: Callable[[str], Awaitable[object]], workers: int = 1) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(workers):
                tasks.create_task(self._work(handle))

    async def _work(self, handle: Callable[[str], Awaitable[object]]) -> None:
        while True:
            key = await self._next()
            self._in_work.add(key)
            await handle(key)
            self._in_work.remove(key)
            if key in self._again:
                self.add(key, rank=self._again.pop(key))
            await asyncio.sleep(0)

    async def _next(self) -> str:
        while True:
            now = self._clock.now()
            while self._later and self._later[0][0] <= now:
                at, rank, key = heapq.heappop(self._later)
                heapq.heappush(self._due, (rank, at, key))
            while self._due:
                rank, at, key = heapq.heappop(self._due)
                if self._due_at.get(key) == at:  # if not, it was moved to an earlier time
                    del self._due_at[key]
                    if key not in self._in_work:
                        return key
                    self._again[key] = rank
            self._added.clear()
            if self._later:
                await self._clock.wait(self._added, max(self._later[0][0] - now, TIMER_RESOLUTION))
            else:
                await self._added.wait()
