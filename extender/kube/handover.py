"""When our scheduler should be restarted, so that it gives up the Lease to a replica that can work.

The scheduler's liveness probe asks. A restart cures neither a relist nor an outage of the API server, so
for those the answer is yes only briefly: long enough for one handover, and too short for a loop.
"""

from extender.kube.informers import CacheHealth
from extender.kube.leadership import Leadership
from extender.util.clock import Clock

GRACE_SECONDS = 10.0
ONE_RESTART_SECONDS = 20.0
"""The shipped probes restart the scheduler after 12 s of failures."""
POLL_SECONDS = 1.0


class Handover:
    def __init__(self, cache: CacheHealth, leadership: Leadership, clock: Clock) -> None:
        self._cache = cache
        self._leadership = leadership
        self._clock = clock
        self._fresh_at = clock.now()

    async def run(self) -> None:
        while True:
            if self._cache.problem() is None:
                self._fresh_at = self._clock.now()
            await self._clock.sleep(POLL_SECONDS)

    def reason(self) -> str | None:
        overdue = self._clock.now() - self._fresh_at - GRACE_SECONDS
        if overdue < 0 or not self._leadership.holds_lease:
            return None
        if overdue > ONE_RESTART_SECONDS and (self._cache.relisting or not self._leadership.readable):
            return None
        return self._cache.problem()
