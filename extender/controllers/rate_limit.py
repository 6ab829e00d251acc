"""A token bucket."""

import asyncio
import time


class RateLimit:
    def __init__(self, per_second: float, burst: int) -> None:
        self._interval = 1 / per_second
        self._allowance = burst * self._interval
        self._paid_until = 0.0

    async def wait(self) -> None:
        now = time.monotonic()
        self._paid_until = max(self._paid_until, now) + self._interval
        if (delay := self._paid_until - now - self._allowance) > 0:
            await asyncio.sleep(delay)
