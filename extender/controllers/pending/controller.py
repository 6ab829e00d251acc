"""Gets a pod that we refused onto a node that fits it.

The scheduler offers only a sample of nodes, and does not retry when our cache changes. So we find
the node ourselves and wake the pod.
"""

import asyncio

from extender.controllers.context import STANDBY_POLL, Context
from extender.controllers.pending.evictor import Evictor
from extender.controllers.pending.nominator import Nominator
from extender.controllers.pending.patience import wait_out_delay
from extender.controllers.pending.registry import PendingPods
from extender.controllers.pending.state import Event, PendingPod, State, our_node
from extender.kube.errors import KubeError
from extender.model.pod import NOMINATION
from extender.scheduling.diagnosis import diagnose
from extender.scheduling.placement import fits, warm_up
from extender.scheduling.preemption.plan import can_preempt
from extender.scheduling.scheduler_message import left_to_us
from extender.util.pacing import finish
from extender.util.workqueue import WorkQueue

SETTLE_SECONDS = 0.1
"""Lets the failed cycle end first, as it would erase a nomination; and gathers a burst of events."""
ATTEMPT_SECONDS = 30.0
"""Well past the scheduler's longest backoff."""
GRANT_POLL, NOMINEE_POLL = 1.0, 10.0
"""A grant lapses with time alone. Most of what else ends a nomination prompts a look by itself."""
TURN_POLL = 0.25
MAX_REST = 0.5


class PendingController:
    def __init__(self, context: Context, pending: PendingPods) -> None:
        self._context = context
        self._store, self._clock = context.store, context.clock
        self._pending, self._places = pending, pending.places
        self._nominator = Nominator(context, pending.victims)
        self._evictor = Evictor(context, pending, self._nominator)
        self._queue = WorkQueue(context.clock)
        self._leading = False
        pending.on_change = self._look_at

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run(self._look))
            while True:
                was_leading, self._leading = self._leading, self._context.leads()
                if self._leading and not was_leading:
                    for entry in self._pending.entries.values():
                        self._look_at(entry)
                await self._clock.sleep(STANDBY_POLL)

    def _look_at(self, entry: PendingPod, delay: float = SETTLE_SECONDS) -> None:
        if self._leading:
            self._queue.add(entry.pod.uid, delay=delay, rank=entry.rank)

    async def _look(self, uid: str) -> None:
        await self._context.until_writable()
        if entry := self._pending.entries.get(uid):
            try:
                if (again_in := await self._advance(entry)) is not None:
                    self._look_at(entry, again_in)
            except KubeError as error:
                self._queue.retry(uid, asked=error.retry_after, rank=entry.rank)
                return
        self._queue.forget(uid)

    async def _advance(self, entry: PendingPod) -> float | None:
        """Take the next step. Returns when to look again, if no event will prompt it."""
        await finish(warm_up(entry.pod, self._store, self._context.settings))
        if not self._is_current(entry):
            return None
        if entry.state is not State.WAITING and (left := self._time_left(entry)):
            return left
        again_in = None
        if self._pending.awaits_related(entry.pod, self._pending.settings_of(entry)):
            entry.searched_at, again_in = None, TURN_POLL
        elif left_to_us(entry.pod.scheduling_failure):  # if not, the scheduler itself will follow up
            again_in = await self._search(entry)
        if entry.state is not State.WAITING or not self._is_current(entry):
            return again_in
        await self._nominator.settle(entry)
        self._places.nomination_settled(entry.pod.uid)
        if entry.pod.nominated_node or self._pending.victims.awaited(entry):
            return _sooner(
                again_in, GRANT_POLL if self._pending.victims.may_yet_show(entry) else NOMINEE_POLL
            )
        return again_in

    async def _search(self, entry: PendingPod) -> float | None:
        """Wake the pod for a node that fits, even while its victims leave another. If none does, evict."""
        await finish(self._places.serve_those_ahead_of(entry.pod))
        started, revision, phase = self._clock.now(), self._store.revision, entry.phase
        misfits, searches_all = entry.evidence.misfits, entry.searched_at is None
        # A node that has filled up since explains its own failure.
        misfits.forgive([node for node in misfits.failed(started) if not self._fits(entry, node)])
        node = await finish(self._places.find(entry))
        if not self._is_current(entry) or entry.phase is not phase or entry.state is not State.WAITING:
            return SETTLE_SECONDS
        if node:
            await self._nominator.attempt(entry, Event.WAKE, node)
            return ATTEMPT_SECONDS
        if self._places.waits_its_turn(entry.pod):
            entry.searched_at = None
            return TURN_POLL
        if searches_all:
            await self._note_room_wanted(entry, revision)
        searching = self._clock.now() - started
        awaits_victims = self._pending.victims.awaited(entry) is not None
        if not (awaits_victims or entry.searched_for_victims):
            entry.searched_at = None
        entry.searched_for_victims = not awaits_victims
        again_in = None if awaits_victims else await self._preempt(entry)
        if entry.state is not State.WAITING or not self._is_current(entry):
            return again_in
        entry.fruitless_looks += not awaits_victims
        if misfits.failed(self._clock.now()):
            again_in = _sooner(again_in, misfits.forgiven_at - self._clock.now())
        done = again_in is None and entry.triggered_at <= revision
        done = done and not entry.trusts_only_offer(self._store, self._clock.now())
        entry.searched_at = revision if done else None
        if searching:  # hopeless pods on a busy cluster get at most half of our time
            await self._clock.sleep(min(searching, MAX_REST))
        return again_in

    async def _preempt(self, entry: PendingPod) -> float | None:
        again_in = await wait_out_delay(self._context, entry)
        return await self._evictor.make_room(entry) if again_in is None else again_in

    async def _note_room_wanted(self, entry: PendingPod, since: int) -> None:
        pod, store = entry.pod, self._store
        found = await finish(diagnose(pod, store, self._context.settings, self._pending.chooser.verdicts))
        wanted = found.resolvable if can_preempt(pod, store) else found.crowded
        self._pending.wake_index.wants_room_on(pod.uid, wanted)
        if not (wanted | found.fitting).isdisjoint(store.changed_nodes(since)):
            self._look_at(entry)  # room may have come free during the search

    def _is_current(self, entry: PendingPod) -> bool:
        """Whether the entry has the pod as the watch shows it. If not, its next event prompts a look."""
        pod = entry.pod
        known = self._pending.entries.get(pod.uid) is entry and self._store.watched(pod.key, pod.uid) is pod
        return known and not (pod.spec.gates or pod.terminating)

    def _fits(self, entry: PendingPod, node: str) -> bool:
        return fits(entry.pod, node, self._store, self._context.settings)

    def _time_left(self, entry: PendingPod) -> float | None:
        """The seconds in which the attempt may still succeed. If there are none, this ends it."""
        pod, phase, now = entry.pod, entry.phase, self._clock.now()
        left = phase.since + ATTEMPT_SECONDS - now
        erased = pod.annotations.get(NOMINATION) != phase.token or (our_node(pod) and not pod.nominated_node)
        if entry.state is State.PASSED:
            if left > 0:
                return left
        elif left <= 0 or erased:
            entry.strike(now, surely=left <= 0)
        elif entry.state is State.PROBING or self._fits(entry, phase.node):
            return left
        entry.step(Event.LAPSED, now)
        return None


def _sooner(seconds: float | None, other: float) -> float:
    return other if seconds is None else min(seconds, other)
