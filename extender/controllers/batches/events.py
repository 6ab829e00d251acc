"""The `Scheduled` Event of each pod that a batch bound. The scheduler writes none for those.

An Event costs the API server as much as a binding, so they wait for the burst to end.
"""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from math import inf
from typing import NamedTuple

from cachetools import TTLCache

from extender.controllers.context import Context
from extender.kube.errors import ApiError, KubeError
from extender.kube.write_rate import is_throttled
from extender.model.pod import Pod
from extender.scheduling.batches.unseen import LAG_SECONDS
from extender.util import metrics
from extender.util.workqueue import Backoff

QUIET_SECONDS = 0.5
"""The pause in batches that Events wait for. Until then the scheduler may yet write a pod's Event itself."""
LONGEST_WAIT = 10.0
MAX_OWED, MAX_AGE = 20_000, 30.0
"""Past either, batches wait for the Events."""
WRITERS, TRIES = 8, 6
RETRIES = Backoff(first=0.5)


class _Owed(NamedTuple):
    pod: Pod
    since: float
    wall: float


class ScheduledEvents:
    def __init__(self, context: Context) -> None:
        self._context, self._clock = context, context.clock
        self._owed: OrderedDict[str, _Owed] = OrderedDict()
        self._begun: TTLCache[str, None] = TTLCache(inf, LAG_SECONDS, context.clock.now)
        self._writing = 0
        self._busy_at = -inf
        self._stopping = False
        self._added, self._done = asyncio.Event(), asyncio.Event()
        metrics.EVENTS_OWED.set_function(lambda: len(self._owed) + self._writing)

    @property
    def overdue(self) -> bool:
        return len(self._owed) >= MAX_OWED or self._age_of_first() > MAX_AGE

    def owe(self, pod: Pod) -> None:
        self._owed[pod.uid] = _Owed(pod, self._clock.now(), self._clock.wall())
        self._added.set()
        self.postpone()

    def postpone(self) -> None:
        self._busy_at = self._clock.now()

    def cancel(self, uid: str) -> bool:
        """Drops the pod's Event. False if we have begun to write it."""
        self._owed.pop(uid, None)
        return uid not in self._begun

    def sweep(self) -> None:
        self._begun.expire()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for _ in range(WRITERS):
                tasks.create_task(self._work())

    async def flush(self, seconds: float) -> None:
        """Writes the Events that we owe, before we stop. `run` must still be running."""
        self._stopping = True
        if self._owed or self._writing:
            self._done.clear()
            await self._clock.wait(self._done, seconds)

    def _age_of_first(self) -> float:
        return self._clock.now() - next(iter(self._owed.values())).since if self._owed else 0

    def _time_to_wait(self) -> float:
        until_quiet = self._busy_at + QUIET_SECONDS - self._clock.now()
        return 0 if self._stopping else min(until_quiet, LONGEST_WAIT - self._age_of_first())

    async def _work(self) -> None:
        while True:
            if not self._owed:
                self._added.clear()
                await self._added.wait()
            elif (wait := self._time_to_wait()) > 0:
                await self._clock.sleep(wait + 0.001)
            else:
                uid, owed = self._owed.popitem(last=False)
                self._begun[uid] = None
                self._writing += 1
                with suppress(KubeError):
                    await self._write(owed)
                self._writing -= 1
                if not (self._owed or self._writing):
                    self._done.set()

    async def _write(self, owed: _Owed) -> None:
        """Its name is the same each time, so a second try cannot make a second Event."""
        for tries in range(1, TRIES + 1):
            await self._context.write_rate.take_turn()
            try:
                return await self._context.writes.announce_binding(owed.pod, owed.wall)
            except KubeError as error:
                if is_throttled(error):
                    self._context.write_rate.throttled(error.retry_after)
                elif isinstance(error, ApiError) and error.status < 500:
                    raise
                await self._clock.sleep(RETRIES.delay(tries))
        return None
