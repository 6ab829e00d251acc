"""When our scheduler should be restarted, so that it gives up the Lease to a replica that can work.

The scheduler's liveness probe asks. A long relist or an outage of the API server may affect every replica, so
for those the answer is yes only briefly: a scheduler that takes over later keeps running, with its cache.
"""

from math import inf

from extender.kube.informers import CacheHealth
from extender.kube.leadership import Leadership
from extender.util.clock import Clock

GRACE_SECONDS = 10.0
ONE_RESTART_SECONDS = 15.0
"""The shipped probes restart the scheduler after 10 s of failures."""
CALLS_EVERY = 12.0
"""A scheduler that leads retries a pod that we failed at least this often."""
POLL_SECONDS = 1.0


class Handover:
    def __init__(self, cache: CacheHealth, leadership: Leadership, clock: Clock) -> None:
        self._cache = cache
        self._leadership = leadership
        self._clock = clock
        self._fresh_at = clock.now()
        self._called_at = -inf

    async def run(self) -> None:
        while True:
            if self._cache.problem() is None:
                self._fresh_at = self._clock.now()
            await self._clock.sleep(POLL_SECONDS)

    @property
    def lease_problem(self) -> str | None:
        return self._leadership.problem

    def scheduler_called(self) -> None:
        self._called_at = self._clock.now()

    def reason(self) -> str | None:
        now = self._clock.now()
        overdue = now - self._fresh_at - GRACE_SECONDS
        # A scheduler that calls leads, and reaches the API server, even if we cannot read its Lease.
        calling = now - self._called_at < CALLS_EVERY
        if overdue < 0 or not (calling or self._leadership.holds_lease):
            return None
        outage = not (calling or self._leadership.readable)
        if overdue > ONE_RESTART_SECONDS and (self._cache.relisting or outage):
            return None
        return self._cache.problem()
