"""Gets a pod that we refused onto a node that fits it.

The scheduler offers only a sample of nodes, and does not retry when our cache changes. So we find
the node ourselves, nominate it and wake the pod.
"""

import asyncio
import time
from math import inf

from extender.controllers.context import STANDBY_POLL, Context
from extender.controllers.pending.evictor import Evictor
from extender.controllers.pending.nominator import Nominator
from extender.controllers.pending.registry import Waitlist
from extender.controllers.pending.state import Attempt, Waiter, our_node
from extender.kube.errors import Conflict, KubeError, NotFound
from extender.model.pod import NOMINATION
from extender.scheduling.placement import Placement, warm_up
from extender.util.pacing import finish
from extender.util.workqueue import WorkQueue

SETTLE_SECONDS = 0.1
"""Lets the failed cycle end first, as it would erase a nomination; and gathers a burst of events."""
ATTEMPT_SECONDS = 30.0
"""Well past the scheduler's longest backoff."""
RETRY_SECONDS = 2.0
NODES_PER_STEP = 250
LOOKS_BY_PRIORITY = 3
"""A pod looked at in vain this often goes behind the others, so that it cannot starve them."""
MAX_REST = 0.5


class WaitingPods:
    def __init__(self, context: Context, waitlist: Waitlist) -> None:
        self._context = context
        self._cluster = context.cluster
        self._waitlist = waitlist
        self._nominator = Nominator(context)
        self._evictor = Evictor(context, waitlist, self._nominator)
        self._agenda = WorkQueue()
        self._leading = False
        waitlist.on_change = self._look_at

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._follow_leadership())
            while True:
                uid = await self._agenda.next()
                await self._context.until_writable()
                if waiter := self._waitlist.waiters.get(uid):
                    await self._serve(waiter)
                await asyncio.sleep(0)

    async def _follow_leadership(self) -> None:
        while True:
            was_leading, self._leading = self._leading, self._context.leads()
            if self._leading and not was_leading:
                for waiter in self._waitlist.waiters.values():
                    self._look_at(waiter)
            await asyncio.sleep(STANDBY_POLL)

    def _look_at(self, waiter: Waiter, delay: float = SETTLE_SECONDS) -> None:
        if self._leading:
            rank = -waiter.pod.spec.priority if waiter.looks_in_vain < LOOKS_BY_PRIORITY else inf
            self._agenda.add(waiter.pod.uid, delay=delay, rank=rank)

    async def _serve(self, waiter: Waiter) -> None:
        try:
            again_in = await self._advance(waiter)
        except NotFound:
            return
        except Conflict:
            again_in = SETTLE_SECONDS
        except KubeError:
            again_in = RETRY_SECONDS
        if again_in is not None:
            self._look_at(waiter, again_in)

    async def _advance(self, waiter: Waiter) -> float | None:
        """Take the next step. Returns when to look again, if no event will prompt it."""
        started = time.thread_time()
        await finish(warm_up(waiter.pod, self._cluster))
        if not self._is_current(waiter):
            return None
        if waiter.attempt and (left := self._time_left(waiter, waiter.attempt)):
            return left
        node = await self._find_node(waiter)
        if not self._is_current(waiter):
            return None
        pod = waiter.pod
        if node:
            token = await self._nominator.nominate(pod, node)
            waiter.attempt = Attempt(
                node, token, token.partition("/")[0] or pod.nominated_node, time.monotonic()
            )
            return ATTEMPT_SECONDS
        if self._waitlist.awaits_victims(pod):
            if our_node(pod) and not pod.nominated_node and self._waitlist.our_victims_are_leaving(pod):
                await self._nominator.nominate(pod, our_node(pod))  # the scheduler erased it
            return RETRY_SECONDS
        evicted, again_in = await self._evictor.make_room(waiter)
        if not evicted:
            waiter.looks_in_vain += 1
            if self._is_current(waiter) and our_node(waiter.pod):
                await self._nominator.withdraw(waiter.pod)
            # Hopeless pods on a busy cluster get at most half of our time.
            await asyncio.sleep(min(time.thread_time() - started, MAX_REST))
        return again_in

    def _is_current(self, waiter: Waiter) -> bool:
        """If not, the pod's next event brings it back."""
        pod = waiter.pod
        return self._cluster.current(pod.key, pod.uid) is pod and not pod.spec.gates

    def _time_left(self, waiter: Waiter, attempt: Attempt) -> float | None:
        """Ends the attempt, unless it may still succeed."""
        pod, now = waiter.pod, time.monotonic()
        left = attempt.at + ATTEMPT_SECONDS - now
        if left <= 0:
            waiter.strike(attempt.node, now, surely=True)
        elif (pod.nominated_node, pod.annotations.get(NOMINATION)) != (attempt.nomination, attempt.token):
            waiter.strike(attempt.node, now, surely=False)
        elif any(Placement(pod, self._cluster, self._context.settings).feasible([attempt.node])):
            return left
        waiter.attempt = None
        return None

    async def _find_node(self, waiter: Waiter) -> str | None:
        """The first untried node that fits. Failing that, notes where room is all that it lacks."""
        pod, cluster = waiter.pod, self._cluster
        names = waiter.untried(cluster, time.monotonic())
        # Until the answer is in, room freed anywhere must bring the pod back.
        self._waitlist.interests.wants_room_on(pod.uid, names)
        placement, revision = None, -1
        crowded = []
        for start in range(0, len(names), NODES_PER_STEP):
            if placement is None or revision != cluster.revision:
                placement, revision = Placement(pod, cluster, self._context.settings), cluster.revision
            for name in placement.passing(
                [n for n in names[start : start + NODES_PER_STEP] if n in cluster.nodes]
            ):
                node = cluster.nodes[name]
                if not any(placement.node_refusals(node)):
                    if not any(placement.room_shortfalls(node)):
                        return name
                    crowded.append(name)
            await asyncio.sleep(0)
        self._waitlist.interests.wants_room_on(pod.uid, crowded)
        return None
