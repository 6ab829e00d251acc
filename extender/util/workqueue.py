"""A controller's list of what to look at, and when."""

import asyncio
import heapq
import time
from contextlib import suppress


class WorkQueue:
    """Holds each key once, at the earliest time asked for. Of those due, the lowest rank goes first."""

    def __init__(self) -> None:
        self._due_at: dict[str, float] = {}
        self._later: list[tuple[float, float, str]] = []
        self._due: list[tuple[float, float, str]] = []
        self._added = asyncio.Event()

    def __len__(self) -> int:
        return len(self._due_at)

    def add(self, key: str, *, delay: float = 0, rank: float = 0) -> None:
        at = time.monotonic() + delay
        if at < self._due_at.get(key, float("inf")):
            self._due_at[key] = at
            heapq.heappush(self._later, (at, rank, key))
            self._added.set()

    async def next(self) -> str:
        while True:
            now = time.monotonic()
            while self._later and self._later[0][0] <= now:
                at, rank, key = heapq.heappop(self._later)
                heapq.heappush(self._due, (rank, at, key))
            while self._due:
                _, at, key = heapq.heappop(self._due)
                if self._due_at.get(key) == at:  # if not, it was moved to an earlier time
                    del self._due_at[key]
                    return key
            self._added.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(max(self._later[0][0] - now, 0.001) if self._later else None):
                    await self._added.wait()
