"""Pods that passed `filter` and whose `bind` has not come yet.

The scheduler starts on the next pod without waiting for that call. If the two interact, judging the
next one now would send it to a node that `bind` then refuses.
"""

import asyncio

from cachetools import FIFOCache

from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.scheduling.placement import interact
from extender.util.clock import Clock

MAX_WAIT = 0.05
"""A bind call comes a median 3 ms after the scores."""
EXPECTED_FOR, MAX_EXPECTED = 1.0, 32
REMEMBERED = 1024


class InFlight:
    def __init__(self, view: View, settings: Settings, clock: Clock) -> None:
        self._view = view
        self._settings = settings
        self._clock = clock
        self._passed: FIFOCache[str, Pod] = FIFOCache(REMEMBERED)
        self._expected: dict[str, tuple[Pod, float]] = {}
        self._bind_came = asyncio.Event()
        # False after a wait in vain, so that a caller who never binds pays for one wait only.
        self._binds_are_coming = True

    def passed(self, pod: Pod, *, binds_soon: bool) -> None:
        self._passed[pod.uid] = pod
        if binds_soon and self._binds_are_coming:
            self._expected[pod.uid] = (pod, self._clock.now())

    def claim(self, uid: str) -> Pod | None:
        """The pod as `filter` saw it. Reserve it before the next await, when the waiting filters resume."""
        self._binds_are_coming = True
        self._expected.pop(uid, None)
        self._bind_came.set()
        return self._passed.get(uid)

    async def wait_for_binds(self, pod: Pod) -> None:
        self._expected.pop(pod.uid, None)
        if not self._holds_up(pod):
            return
        try:
            async with asyncio.timeout(MAX_WAIT):
                while self._holds_up(pod):
                    self._bind_came.clear()
                    await self._bind_came.wait()
        except TimeoutError:
            self._give_up()

    def _holds_up(self, pod: Pod) -> bool:
        if not self._expected:
            return False
        _, oldest = next(iter(self._expected.values()))
        if self._clock.now() - oldest > EXPECTED_FOR or len(self._expected) > MAX_EXPECTED:
            self._give_up()
        return any(interact(pod, other, self._view, self._settings) for other, _ in self._expected.values())

    def _give_up(self) -> None:
        self._expected.clear()
        self._binds_are_coming = False
