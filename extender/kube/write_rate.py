"""The pace of bindings and their Events: the user's limit, and pauses when the API server is overloaded."""

import asyncio
from math import inf

from aiolimiter import AsyncLimiter

from extender.kube.errors import ApiError, KubeError
from extender.util.clock import Clock
from extender.util.workqueue import Backoff

BURST_SECONDS = 0.1
PAUSES = Backoff(first=0.25, longest=8.0)


def is_throttled(error: KubeError) -> bool:
    return isinstance(error, ApiError) and error.status == 429


class WriteRate:
    def __init__(self, per_second: int, clock: Clock) -> None:
        burst = max(1, round(per_second * BURST_SECONDS))
        self._limiter = AsyncLimiter(burst, burst / per_second)
        self._clock = clock
        self._pauses, self._paused_until = 0, -inf

    @property
    def pause_left(self) -> float:
        return max(0, self._paused_until - self._clock.now())

    def throttled(self, asked: float) -> None:
        """A pause that follows soon on the last is twice as long."""
        now = self._clock.now()
        if now >= self._paused_until:
            self._pauses = self._pauses + 1 if now - self._paused_until < PAUSES.first * 4 else 1
        self._paused_until = max(self._paused_until, now + PAUSES.delay(self._pauses, asked))

    async def take_turn(self, *, pause_at_most: float = inf) -> None:
        if pause := min(self.pause_left, pause_at_most):
            await self._clock.sleep(pause)
        await self._limiter.acquire()

    async def take_turn_by(self, deadline: float) -> bool:
        if self.pause_left:
            return False
        if self._limiter.has_capacity():
            await self._limiter.acquire()
            return True
        try:
            await asyncio.wait_for(self._limiter.acquire(), deadline - self._clock.now())
        except TimeoutError:
            return False
        return True
