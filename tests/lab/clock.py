"""A clock that moves only when a test moves it."""

import asyncio
import heapq
import itertools

from extender.util.clock import Clock

EPOCH = 1_767_225_600  # 2026-01-01


class _Timer:
    def __init__(self, callback):
        self.callback = callback

    def cancel(self):
        self.callback = None


class FakeClock(Clock):
    def __init__(self):
        self.seconds = 0.0
        self._timers = []
        self._order = itertools.count()

    def now(self):
        return self.seconds

    def wall(self):
        return EPOCH + self.seconds

    def call_later(self, seconds, callback):
        timer = _Timer(callback)
        heapq.heappush(self._timers, (self.seconds + seconds, next(self._order), timer))
        return timer

    async def advance(self, seconds=0):
        """Fire each timer at its time, and let every task run until it waits again."""
        end = self.seconds + seconds
        await _until_idle()
        while self._timers and self._timers[0][0] <= end:
            at, _, timer = heapq.heappop(self._timers)
            self.seconds = max(self.seconds, at)
            if timer.callback:
                timer.callback()
                await _until_idle()
        self.seconds = end


async def _until_idle():
    # asyncio has no public way to ask whether another task is ready to run.
    while asyncio.get_running_loop()._ready:  # noqa: ASYNC110
        await asyncio.sleep(0)
