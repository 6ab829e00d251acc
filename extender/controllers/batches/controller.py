"""What the verbs ask of batches: when one begins, and when the scheduler may go on."""

import asyncio
from collections.abc import Sequence
from math import inf
from random import Random
from typing import Protocol

from extender.config import PROBE_SCHEDULER
from extender.controllers.batches.batch import STARVING_SECONDS, Batch, Parts
from extender.controllers.batches.bindings import Bindings
from extender.controllers.batches.events import ScheduledEvents
from extender.controllers.batches.trust import Trust
from extender.controllers.context import Context
from extender.controllers.pending.registry import PendingPods
from extender.model.pod import Pod
from extender.scheduling.batches.eligibility import can_judge_fully, is_untried
from extender.scheduling.batches.offers import Offers
from extender.scheduling.batches.picker import Picker
from extender.scheduling.batches.queue import Queue, Queued
from extender.scheduling.batches.stops import Stop
from extender.scheduling.batches.unseen import LAG_SECONDS, Unseen
from extender.scheduling.placement import Placement, warm_up
from extender.util import metrics
from extender.util.pacing import finish
from extender.util.time_share import TimeShare

PLACING_SECONDS, CONFIRMING_SECONDS, REPLY_SECONDS = 0.39, 0.43, 0.46
"""From the start of the call: the last binding should land, we stop waiting for it, and we answer."""
WORTH_A_BATCH, WORTH_A_BATCH_AFTER = 8, 0.025
"""Pods in the queue, or seconds that one of them has waited. Fewer are placed as soon by their own cycles."""
SHORTEST_MARGIN, LONGEST_MARGIN = 0.005, 0.04
"""Our reply waits this long after our watch shows the last binding, as the scheduler's may lag ours."""
SHORTEST_CYCLE, LONGEST_CYCLE = 0.005, 0.5
RESTART_SECONDS = 0.2
WASTE_SHARE, WASTE_AT_ONCE = 0.1, 0.5
"""The part of our time, and the seconds at once, that batches may cost more than they save."""


class Cycles(Protocol):
    def reserve(self, pod: Pod, node: str) -> None:
        """Count the pod as placed until its cycle ends."""

    def end(self, uid: str) -> None: ...


class Batches:
    def __init__(self, context: Context, pending: PendingPods, cycles: Cycles) -> None:
        self._cycles = cycles
        self._context, self._store, self._clock = context, context.store, context.clock
        store, now = context.store, context.clock.now
        self.enabled = context.live and context.settings.batching
        self.events, self.trust, self.unseen = ScheduledEvents(context), Trust(context), Unseen(store)
        self._queue, self._offers = Queue(store, now), Offers(store, now)
        self._picker = Picker(store, pending.chooser, now, Random())
        self._bindings = Bindings(context, self._bound)
        self._parts = Parts(
            context, pending, self._queue, self._offers, self._picker, self.trust, self._bindings, self.unseen
        )
        self._waste = TimeShare(now, WASTE_SHARE, WASTE_AT_ONCE)
        self._margin = SHORTEST_MARGIN
        self._called_at = self._answered_at = self._looked_at = -inf
        self._cycle_seconds = SHORTEST_CYCLE
        self._refusing_since = inf
        self._noted_uid = ""
        """The pod of the `filter` call that was noted last."""
        self._connection: asyncio.Transport | None = None
        self._running = self._adopted = False

    def node_given_to(self, pod: Pod) -> str:
        """The node on which a batch has placed the pod, if the scheduler has yet to learn of that."""
        if not self._adopted:
            self._adopt()
        placed = self._store.current(pod.key, pod.uid) if pod.uid in self.unseen else None
        if placed is None or not placed.node or pod.node:
            return ""
        metrics.BATCH_OVERTAKEN.inc()
        self.events.postpone()
        self._margin = min(2 * self._margin, LONGEST_MARGIN)
        return placed.node

    async def take_over(self, uid: str) -> None:
        """For a `bind` call: waits for any binding that a batch is writing for the same pod."""
        await self._bindings.join(uid)

    def leave_event_to_scheduler(self, uid: str) -> bool:
        """The scheduler writes a `Scheduled` Event if `bind` succeeds. False if we have written ours."""
        self._bindings.handed_over(uid)
        return self.events.cancel(uid)

    def called(self, pod: Pod, offered: Sequence[str]) -> bool:
        """Notes a `filter` call, and returns whether enough pods wait behind it."""
        if not self._is_queued(pod):
            return False
        self._noted_uid = pod.uid
        self._called_at = now = self._clock.now()
        if now - self._answered_at > LONGEST_CYCLE:
            self._refusing_since = inf
        elif self._looked_at > self._answered_at - REPLY_SECONDS:  # so the scheduler was not idle
            self._cycle_seconds += (max(now - self._answered_at, SHORTEST_CYCLE) - self._cycle_seconds) / 4
        self._queue.had_its_turn(pod.uid)
        self.trust.withdraw(pod.uid)
        if self.unseen and not self._bindings.busy:
            self.unseen.scheduler_has(pod, now)
        if not pod.spec.outsized:
            self._offers.note(pod, offered)
        waiting, since = self._queue.candidates(self._context.schedulers)
        worth_it = waiting >= WORTH_A_BATCH or now - since > WORTH_A_BATCH_AFTER or self._is_swamped()
        if not worth_it or self._running or not self._waste.has_time():
            return False
        return pod.unschedulable or self._is_swamped() or self._can_choose_for(pod)

    def called_over(self, connection: asyncio.Transport | None, pod: Pod) -> None:
        """After a closed connection and a pause, the scheduler may have a new configuration."""
        if not self._is_queued(pod):
            return
        last, self._connection = self._connection, connection
        if last and last.is_closing() and self._clock.now() - self._answered_at > RESTART_SECONDS:
            self.trust.start_over()
            self._offers.clear()

    def could_not_begin(self) -> None:
        """Counts a batch that did not begin, because the node of an earlier pod is not known yet."""
        self._account(Stop.POD_AHEAD, 0)

    async def before_reply(self, pod: Pod, *, refused: bool) -> None:
        """The pod's binding waits for its turn here. If `bind` waited, the scheduler would run ahead."""
        was_noted = pod.uid == self._noted_uid
        if self.enabled and not refused and pod.spec.scheduler != PROBE_SCHEDULER:
            spent = self._clock.now() - self._called_at if was_noted else 0
            await self._context.write_rate.take_turn(pause_at_most=max(REPLY_SECONDS - spent, 0))
        if was_noted:
            self._answered_at = now = self._clock.now()
            self._refusing_since = min(self._refusing_since, now) if refused else inf

    async def behind_refused(self, pod: Pod) -> None:
        """Runs a batch behind a refused pod, except at its first refusal, when it may be about to preempt."""
        if (current := self._queue.get(pod.uid)) and (pod.unschedulable or self._is_swamped()):
            self._prepare()
            await self._run(current, swamped=self._is_swamped())

    async def behind_passed(self, pod: Pod, offered: int, passing: list[str]) -> list[str]:
        """The nodes to answer with. The current pod comes first, so a batch begins by choosing its node."""
        store, settings = self._store, self._context.settings
        if len(passing) == 1 or not self._can_choose_for(pod):
            return passing
        deadline = self._called_at + PLACING_SECONDS
        try:
            await finish(warm_up(pod, store, settings), is_late=lambda: self._clock.now() > deadline)
        except TimeoutError:
            self._account(Stop.TIME, 0)
            return passing
        current, pool = self._queue.get(pod.uid), self._offers.pool_of(pod)
        if current is None or pool is None or not current.listed:
            return passing
        self._prepare()
        placement, agreement = Placement.of(pod, store, settings), self.trust.in_profile_of(pod)
        if pool.lacked_offer:
            pool.find_withheld(placement, offered, self._clock.now())
        if not (fitting := placement.feasible(passing)):
            return passing
        standings = self._picker.scorer.standings(placement.cycle, fitting, with_rival=True)
        node = agreement.objection or self._picker.vouched_for(placement, standings, pool, agreement, ())
        if isinstance(node, Stop):
            self._account(node, 0)
        else:
            self._cycles.reserve(pod, node)
            if await self._run(current, swamped=False):
                return [node]
            self._cycles.end(pod.uid)
        self.trust.expect(pod, standings, pool)
        return passing

    def sweep(self) -> None:
        now = self._clock.now()
        self.unseen.drop_older_than(now - LAG_SECONDS)
        self.events.sweep()
        self._offers.sweep()
        if now - self._looked_at > LAG_SECONDS:
            self._picker.scorer.clear()

    def _is_queued(self, pod: Pod) -> bool:
        """Whether the pod waits for our scheduler. A call about any other pod may be from anyone."""
        queued, name = self._queue.get(pod.uid), pod.spec.scheduler
        is_ours = name in self._context.schedulers
        return self.enabled and is_ours and queued is not None and queued.pod.spec.scheduler == name

    def _can_choose_for(self, pod: Pod) -> bool:
        return is_untried(pod) and can_judge_fully(pod, self._store)

    def _bound(self, pod: Pod) -> None:
        self.events.owe(pod)
        self.unseen.confirmed(pod)

    def _is_swamped(self) -> bool:
        return self._called_at - self._refusing_since > STARVING_SECONDS and self._context.leads()

    def _prepare(self) -> None:
        self._looked_at = self._clock.now()
        self._offers.read()
        self._picker.scorer.refresh()

    async def _run(self, current: Queued, *, swamped: bool) -> int:
        """Returns how many pods it placed."""
        if self._running:
            return 0
        if self._bindings.busy or self.events.overdue:
            self._account(Stop.SLOW_WRITES if self._bindings.busy else Stop.EVENTS_OWED, 0)
            return 0
        began = self._called_at
        batch, self._running = Batch(self._parts, current, began + PLACING_SECONDS, swamped=swamped), True
        try:
            stop = await batch.run()
            if batch.placed:
                stop = stop if await self._let_scheduler_catch_up(began) else Stop.SLOW_WRITES
        finally:
            self._running = False
        self._account(stop, batch.placed, rescued=swamped)
        return batch.placed

    async def _let_scheduler_catch_up(self, began: float) -> bool:
        """Waits so that the scheduler does not try a pod that is bound. False if the writes were too slow."""
        if confirmed := await self._bindings.confirmed_by(began + CONFIRMING_SECONDS):
            await self._clock.sleep(max(0, min(self._margin, began + REPLY_SECONDS - self._clock.now())))
            self._margin = max(0.9 * self._margin, SHORTEST_MARGIN)
        return confirmed

    def _account(self, stop: Stop, placed: int, *, rescued: bool = False) -> None:
        (metrics.BATCHES if placed else metrics.BATCHES_NOT_BEGUN).labels(stop).inc()
        if not (placed and rescued):
            self._waste.spend(self._clock.now() - self._called_at - placed * self._cycle_seconds)

    def _adopt(self) -> None:
        """Counts recently bound pods as a batch's, since we may have been restarted in the middle of one."""
        self._adopted, context = True, self._context
        if self.enabled:
            since, now = self._clock.wall() - LAG_SECONDS, self._clock.now()
            for pod in [each for each in self._store.pods.values() if (each.scheduled_at or 0) > since]:
                if pod.node and pod.spec.scheduler in context.schedulers:
                    self.unseen.add(pod, now)
                    self.unseen.confirmed(pod)
