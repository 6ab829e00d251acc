"""One batch: the walk through the queue."""

import asyncio
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from extender.controllers.batches.bindings import Bindings
from extender.controllers.batches.passing import Passing
from extender.controllers.batches.trust import Trust
from extender.controllers.context import Context
from extender.controllers.pending.registry import PendingPods
from extender.controllers.pending.state import State
from extender.model.pod import Pod
from extender.scheduling.batches.eligibility import can_judge_fully
from extender.scheduling.batches.offers import Offers
from extender.scheduling.batches.picker import Picker
from extender.scheduling.batches.queue import Queue, Queued
from extender.scheduling.batches.stops import Stop
from extender.scheduling.batches.unseen import Unseen
from extender.scheduling.placement import Placement, warm_up
from extender.util.pacing import finish
from extender.util.steps import Steps

T = TypeVar("T")

STARVING_SECONDS = 1.0
TURN_SECONDS = 0.004
"""Longer than a usual turn: replies and events cost less in bulk, and no other `filter` call is waiting."""


@dataclass(slots=True)
class Parts:
    """What outlasts a batch."""

    context: Context
    pending: PendingPods
    queue: Queue
    offers: Offers
    picker: Picker
    trust: Trust
    bindings: Bindings
    unseen: Unseen


class Batch:
    def __init__(self, parts: Parts, current: Queued, deadline: float, *, swamped: bool) -> None:
        """`current` is the pod whose `filter` call waits for the batch.

        `swamped`: the scheduler is busy with pods that we refuse, and will not get to the others soon.
        """
        self._parts, self._current, self._deadline, self._swamped = parts, current, deadline, swamped
        self._context, self._store, self._now = parts.context, parts.context.store, parts.context.clock.now
        self._passing = Passing(parts.context, parts.pending, parts.queue, current, swamped=swamped)
        self._failures, self._tenure = parts.bindings.failures, parts.context.tenure.number
        self._never_offered = cache(parts.offers.never_offered)
        self._last: Pod | None = None
        self._placeless: dict[object, Pod] = {}
        self.placed = 0

    async def run(self) -> Stop:
        try:
            return await self._walk()
        except TimeoutError:
            return Stop.TIME

    async def _in_time(self, steps: Steps[T]) -> T:
        return await finish(steps, is_late=lambda: self._now() > self._deadline)

    async def _walk(self) -> Stop:
        queue, schedulers = self._parts.queue, self._context.schedulers
        turn_ends = self._now() + TURN_SECONDS
        for queued in queue.in_order(schedulers):
            if queued is self._current or self._is_looked_after(queued):
                self._passing.note_passed()
                continue
            if not (self._swamped or queue.has_candidates(schedulers)):
                break
            if (now := self._now()) > self._send_by():
                return Stop.TIME
            if now > turn_ends:
                await asyncio.sleep(0)
                turn_ends = self._now() + TURN_SECONDS
            if stop := await self._deal_with(queued):
                return stop
        return Stop.EMPTY

    def _send_by(self) -> float:
        """The last binding must have time to land. The first is sent anyway, to learn how long it takes."""
        return self._deadline - (2 * self._parts.bindings.latency if self.placed else 0)

    def _is_looked_after(self, queued: Queued) -> bool:
        """We refused it, so `Places` keeps room for it. Once woken it must still wait for its turn."""
        entry = self._parts.pending.entries.get(queued.pod.uid)
        if entry is None or queued.untried or not entry.depends_on_us(self._now()):
            return False
        return not (self._swamped and entry.state is State.WOKEN)

    async def _deal_with(self, queued: Queued) -> Stop | None:
        placeable = (queued.untried or self._swamped) and can_judge_fully(queued.pod, self._store)
        if placeable and queued.pod.likeness not in self._placeless:
            if stop := await self._wait_for_turn(queued.pod):
                return stop
            if not queued.listed:
                return None
            if isinstance(node := self._choose(queued), Stop):
                return node
            if node:
                self._place(queued.pod, node)
                return None
            self._placeless[queued.pod.likeness] = queued.pod
        return None if await self._in_time(self._passing.may_pass(queued)) else Stop.POD_AHEAD

    async def _wait_for_turn(self, pod: Pod) -> Stop | None:
        parts, context, last = self._parts, self._context, self._last
        if last is None or last.likeness != pod.likeness:
            await self._in_time(warm_up(pod, self._store, context.settings))
        if parts.pending.entries and (last is None or last.spec.priority != pod.spec.priority):
            await self._in_time(parts.pending.places.serve_those_ahead_of(pod))
        self._last = pod
        if not await parts.bindings.has_room_by(self._send_by()):
            return Stop.TIME
        if not await context.write_rate.take_turn_by(self._send_by()):
            return Stop.THROTTLED
        if parts.bindings.failures > self._failures:  # the room is that pod's, which is next in the queue
            return Stop.WRITE_FAILED
        return Stop.STALE if context.cache.problem() or context.tenure.number != self._tenure else None

    def _choose(self, queued: Queued) -> str | Stop | None:
        """None if the pod fits nowhere."""
        pod = queued.pod
        if not ((queued.untried or self._swamped) and can_judge_fully(pod, self._store)):
            return Stop.POD_AHEAD  # it changed while we waited
        if self._passing.is_tied_to(pod):
            return Stop.POD_AHEAD
        placement = Placement.of(pod, self._store, self._context.settings)
        node = self._best_for(queued, placement)
        if node and not isinstance(node, Stop) and placement.cycle.runtime.name:
            chosen = self._store.nodes[node]
            if any(rule.bind_refusal(chosen, reserved=False) for rule in placement.rules):
                return Stop.POD_AHEAD
        return node

    def _best_for(self, queued: Queued, placement: Placement) -> str | Stop | None:
        pod, parts = queued.pod, self._parts
        node = self._vouched_for(placement) if queued.untried else Stop.POD_AHEAD
        if isinstance(node, Stop) and self._swamped and self._now() - queued.since > STARVING_SECONDS:
            fitting = self._sample(placement, self._never_offered(pod.spec.scheduler))
            if not (fitting := [name for name in fitting if name not in self._passing]):
                return None
            if pod.nominated_node and placement.feasible([pod.nominated_node]):
                return pod.nominated_node
            return parts.picker.most_likely(placement, fitting, parts.trust.in_profile_of(pod))
        return node

    def _vouched_for(self, placement: Placement) -> str | Stop | None:
        pod, parts = placement.cycle.pod, self._parts
        pool, agreement = parts.offers.pool_of(pod), parts.trust.in_profile_of(pod)
        if not (fitting := self._sample(placement, *(pool.withheld, pool.sample_size) if pool else ())):
            return None
        if pool is None:
            return Stop.NOT_OFFERED
        if agreement.objection:
            return agreement.objection
        with_rival = not agreement.strategy_is_proven
        standings = parts.picker.scorer.standings(placement.cycle, fitting, with_rival=with_rival)
        return parts.picker.vouched_for(placement, standings, pool, agreement, self._passing)

    def _sample(
        self, placement: Placement, withheld: frozenset[str] = frozenset(), size: int = 0
    ) -> list[str]:
        pending = self._parts.pending
        if pending.entries and (kept := pending.places.kept_from(placement.cycle.pod)):
            withheld |= kept
        return self._parts.picker.sample(placement, withheld, size)

    def _place(self, pod: Pod, node: str) -> None:
        parts = self._parts
        parts.unseen.add(parts.bindings.send(pod, node), self._now())
        parts.trust.in_profile_of(pod).allowance -= 1
        self._placeless.clear()  # it may be the companion that one lacked
        self._passing.note_placed()
        self.placed += 1
