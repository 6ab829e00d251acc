"""Pods that passed `filter`, and whose node we do not know yet.

The scheduler starts on the next pod without waiting for `bind`. If the two interact, judging the next one
now would send it to a node that `bind` then refuses.
"""

import asyncio
import enum
from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf

from cachetools import FIFOCache

from extender.config import PROBE_SCHEDULER, Settings
from extender.controllers.context import Context
from extender.model.kinds import PODS
from extender.model.pod import Pod
from extender.scheduling.placement import Concerns
from extender.scheduling.scheduler_message import found_no_node
from extender.util.workqueue import TIMER_RESOLUTION

MAX_WAIT = 0.05
"""A bind call comes a median 3 ms after the scores."""
MAX_LATE_WAIT = 0.5
"""The node of a pod that binds late shows after a write and a watch event."""
EXPECTED_FOR, MAX_EXPECTED = 1.0, 32
NODELESS_SECONDS = 60.0
"""We then forget a pod that passed: a cycle that fails as the last one did leaves no trace on it."""
REMEMBERED, MAX_OUTSIZED = 1024, 8


class Wait(enum.Enum):
    """What a related pod waits for."""

    BIND = enum.auto()
    CHOICE = enum.auto()
    """If it does not show soon, a pod that a rule ties to this one is refused until it does."""
    LATE_BIND = enum.auto()
    """A pod that a rule ties to this one is refused at once, until its node shows."""


@dataclass(eq=False)
class _Passed:
    pod: Pod
    context: Context
    at: float = -inf
    _by_mode: dict[bool, Concerns] = field(default_factory=dict)

    def concerns(self, settings: Settings) -> Concerns:
        """In the mode of the pod that asks, which is that of its scheduler and so of both pods."""
        if settings.full_mode not in self._by_mode:
            self._by_mode[settings.full_mode] = Concerns(self.pod, self.context.store, settings)
        return self._by_mode[settings.full_mode]


def _room_for(pod: Pod) -> int:
    return REMEMBERED // MAX_OUTSIZED if pod.spec.outsized else 1


def _cycle_is_over(before: Pod | None, after: Pod | None) -> bool:
    """Whether a pod that passed is bound, gone or has failed. "No node" is news of an earlier cycle."""
    if after is None or after.node:
        return True
    failure = after.scheduling_failure
    return bool(before and failure and failure != before.scheduling_failure) and not found_no_node(failure)


class InFlight:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._clock = context.clock
        self._seen: FIFOCache[str, Pod] = FIFOCache(REMEMBERED, _room_for)
        """For `bind`, until the cache shows the pod bound or gone. It may never show the pod at all."""
        self._expected: dict[str, _Passed] = {}
        self._undecided: dict[str, _Passed] = {}
        """The pods that bind late and have no node yet. A refusal at `bind` would strand them."""
        self._nodeless: FIFOCache[str, float] = FIFOCache(REMEMBERED)
        """Every pod that passed and has no node yet, related or not, and when it passed."""
        self._news = asyncio.Event()
        # False after a wait in vain, so that a caller who never binds pays for one wait only.
        self._worth_waiting = True
        context.store.subscribe(PODS, self._pod_changed)

    def passed(self, pod: Pod, wait: Wait) -> None:
        self._seen[pod.uid] = pod
        passed = _Passed(pod, self._context, -inf if wait is Wait.LATE_BIND else self._clock.now())
        if pod.uid not in self._context.store.reservations and pod.spec.scheduler != PROBE_SCHEDULER:
            self._nodeless[pod.uid] = self._clock.now()
        if wait is Wait.BIND:
            if self._worth_waiting:
                self._expected[pod.uid] = passed
        elif pod.uid not in self._context.store.reservations:
            self._undecided[pod.uid] = passed

    def bind_called(self, uid: str) -> Pod | None:
        """The pod as `filter` saw it. Reserve it before the next await, when the waiting filters resume."""
        self._worth_waiting = True
        self.settle(uid)
        return self._seen.get(uid)

    def settle(self, uid: str) -> None:
        """Stop waiting for the pod: its node is known, or it will have none in this cycle."""
        self._worth_waiting |= self._undecided.pop(uid, None) is not None
        self._expected.pop(uid, None)
        self._nodeless.pop(uid, None)
        self._news.set()

    def awaits_related(self, pod: Pod, settings: Settings) -> bool:
        """Whether a rule ties the pod to one whose node is not known, so no node is sure to be good."""
        if not self._undecided:
            return False
        own = Concerns(pod, self._context.store, settings)
        others = (other for uid, other in self._undecided.items() if uid != pod.uid)
        return any(own.shares_rule_with(other.concerns(settings)) for other in others)

    async def wait_for_related(self, pod: Pod, settings: Settings) -> None:
        self._expected.pop(pod.uid, None)
        if not (self._expected or self._undecided):
            return
        own, started = _Passed(pod, self._context), self._clock.now()
        oldest = next(iter(self._expected.values()), None)
        if oldest and (started - oldest.at > EXPECTED_FOR or len(self._expected) > MAX_EXPECTED):
            self._give_up()
        while self._worth_waiting and (until := max(self._deadlines(own, started, settings), default=None)):
            if until <= self._clock.now():
                self._give_up()
                return
            self._news.clear()
            await self._clock.wait(self._news, until + TIMER_RESOLUTION - self._clock.now())

    async def wait_for_all(self, pod: Pod) -> bool:
        """Whether we now know the node of every other pod that the scheduler has given one."""
        self._nodeless.pop(pod.uid, None)
        while self._nodeless:
            now, passed_at = self._clock.now(), min(self._nodeless.values())
            if now - passed_at > MAX_WAIT:
                self._forget_nodeless(now)
                if not self._nodeless or min(self._nodeless.values()) == passed_at:
                    break
            else:
                self._news.clear()
                await self._clock.wait(self._news, passed_at + MAX_WAIT + TIMER_RESOLUTION - now)
        return not self._nodeless

    def _forget_nodeless(self, now: float) -> None:
        for uid, passed_at in list(self._nodeless.items()):
            if now - passed_at > (NODELESS_SECONDS if self._context.store.pending_pod(uid) else EXPECTED_FOR):
                del self._nodeless[uid]

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        pod = after or before
        if pod and pod.uid in self._nodeless and _cycle_is_over(before, after):
            del self._nodeless[pod.uid]
            self._news.set()
        if pod and (after is None or (after.node and after.uid not in self._context.store.reservations)):
            if pod.uid in self._seen:
                del self._seen[pod.uid]
            if self._expected.pop(pod.uid, None):
                self._news.set()

    def _deadlines(self, own: _Passed, started: float, settings: Settings) -> Iterator[float]:
        def is_related(other: _Passed) -> bool:
            return own.concerns(settings).interacts_with(other.concerns(settings))

        if any(map(is_related, self._expected.values())):
            yield started + MAX_WAIT
        for other in reversed(self._undecided.values()):
            if other.at + MAX_LATE_WAIT > started and is_related(other):
                yield other.at + MAX_LATE_WAIT
                break

    def _give_up(self) -> None:
        self._expected.clear()
        self._worth_waiting = False
