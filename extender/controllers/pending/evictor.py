"""Evicts as the scheduler would have, for a pod that only our rules keep out.

The scheduler does not call `preempt` for nodes that only an extender refused, nor soon again for
a pod whose call we vetoed or missed.
"""

import asyncio
import time
from contextlib import suppress
from typing import NamedTuple

from extender.controllers.context import Context
from extender.controllers.pending.nominator import Nominator
from extender.controllers.pending.registry import Waitlist
from extender.controllers.pending.state import Waiter, has_foreign_nomination
from extender.kube.client import STRATEGIC_PATCH, pod_path
from extender.kube.errors import Conflict, NotFound
from extender.model.pod import PREEMPTED, Pod
from extender.runtime import metrics
from extender.scheduling.placement import Placement
from extender.scheduling.preemption.budgets import settle_debits
from extender.scheduling.preemption.plan import Choice, can_preempt, describe, grant, search
from extender.scheduling.preemption.victims import Eviction, best_eviction
from extender.util.pacing import paced

BUDGET_RETRY = 10.0
"""How long a pod can wait after a budget has freed up."""
VETO_RETRY = 300.0
UNSURE_RETRY = 1.0
ECHO_SECONDS, ECHO_POLL = 2.0, 0.01


class Outcome(NamedTuple):
    evicted: bool = False
    again_in: float | None = None


class Evictor:
    def __init__(self, context: Context, waitlist: Waitlist, nominator: Nominator) -> None:
        self._context = context
        self._cluster = context.cluster
        self._waitlist = waitlist
        self._nominator = nominator

    async def make_room(self, waiter: Waiter) -> Outcome:
        """For a pod that fits nowhere and awaits no victims."""
        pod, settings = waiter.pod, self._context.settings
        if settings.preemption.evict_for_affinity == "never" or not can_preempt(pod, self._cluster):
            return Outcome()
        if has_foreign_nomination(pod):
            return Outcome()  # the scheduler clears it at the end of its next failed cycle
        if pod.spec.unchecked and not waiter.offered:
            if not waiter.woken:
                await self._nominator.nominate(pod, "")  # to learn which nodes its volumes allow
                waiter.woken = True
            return Outcome()
        if not self._context.informers.unbroken:
            return Outcome(again_in=UNSURE_RETRY)
        choices = await self._search(pod, self._candidates(waiter))
        evictions = [choice.eviction for choice in choices if choice.eviction]
        if not evictions:
            return self._veto(pod, choices)
        if waiter.pod is not pod or self._waitlist.awaits_victims(pod):
            return Outcome(again_in=UNSURE_RETRY)
        node = best_eviction(evictions).node
        await self._nominator.nominate(pod, node)
        eviction = await self._confirm(waiter, node) if await self._watch_caught_up(waiter) else None
        if eviction is None:
            return Outcome(again_in=UNSURE_RETRY)
        await self._evict(pod, eviction)
        return Outcome(evicted=True, again_in=UNSURE_RETRY)

    def _candidates(self, waiter: Waiter) -> list[str]:
        """Nodes where we can be sure that nothing else keeps the pod out."""
        failed = waiter.failed_nodes(time.monotonic())
        names = dict.fromkeys(waiter.offered)
        if not (waiter.pod.spec.unchecked or failed or waiter.saw_all_nodes):
            names.update(dict.fromkeys(self._cluster.nodes))
        elif not (waiter.pod.spec.unchecked or failed):
            # A node that has room and was not offered was refused by something that we do not model.
            placement = Placement(waiter.pod, self._cluster, self._context.settings)
            names.update(
                {name: None for name in self._cluster.nodes if not placement.scheduler_accepts(name)}
            )
        return [name for name in names if name not in failed]

    async def _search(self, pod: Pod, names: list[str]) -> list[Choice]:
        settle_debits(self._cluster, time.time())
        steps = search(pod, self._cluster, self._context.settings, time.time(), names)
        return [choice async for step in paced(steps) for choice in step]

    def _veto(self, pod: Pod, choices: list[Choice]) -> Outcome:
        spared = [protection for choice in choices for protection in choice.spared]
        if not spared:
            return Outcome()
        metrics.PREEMPTIONS.labels("vetoed").inc()
        self._context.events.record(pod, "PreemptionVetoed", describe(spared), warning=True)
        waits = (p.until - time.time() if p.until else BUDGET_RETRY for p in spared)
        return Outcome(again_in=max(0, min(VETO_RETRY, *waits)))

    async def _watch_caught_up(self, waiter: Waiter) -> bool:
        """Once the watch has echoed our nomination, the cache holds everything that came before it."""
        written = waiter.pod
        with suppress(TimeoutError):
            async with asyncio.timeout(ECHO_SECONDS):
                while waiter.pod is written:  # noqa: ASYNC110 - rare and brief
                    await asyncio.sleep(ECHO_POLL)
                return True
        return False

    async def _confirm(self, waiter: Waiter, node: str) -> Eviction | None:
        """Choose again on the caught-up cache, and record the victims in the same step."""
        cluster, settings, waitlist = self._cluster, self._context.settings, self._waitlist
        async with waitlist.choosing_victims:
            pod, now = waiter.pod, time.time()
            if waitlist.waiters.get(pod.uid) is not waiter or has_foreign_nomination(pod):
                return None
            if not (self._context.leads() and self._context.informers.unbroken):
                return None
            if time.monotonic() < waiter.scheduler_preempts_until or waitlist.has_untried_node(waiter):
                return None
            found = [
                c.eviction for step in search(pod, cluster, settings, now, [node]) for c in step if c.eviction
            ]
            for eviction in grant(pod, cluster, settings, now, found):
                waiter.victims, waiter.evicted_at = eviction.victims, time.monotonic()
                return eviction
        return None

    async def _evict(self, pod: Pod, eviction: Eviction) -> None:
        writer, events = self._context.writer, self._context.events
        why = f"{pod.spec.scheduler}: preempting to accommodate a higher priority pod"
        condition = {"type": "DisruptionTarget", "status": "True", "reason": PREEMPTED, "message": why}
        condition["lastTransitionTime"] = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
        for victim in eviction.victims:
            mark = {"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}}
            with suppress(NotFound, Conflict):  # it has gone already
                await writer.send("evictions", "PATCH", pod_path(victim, "status"), mark, STRATEGIC_PATCH)
                await writer.send(
                    "evictions", "DELETE", pod_path(victim), {"preconditions": {"uid": victim.uid}}
                )
                events.record(victim, "Preempted", f"Preempted by pod {pod.uid} on node {eviction.node}")
        names = ", ".join(victim.key for victim in eviction.victims)
        events.record(pod, "Preempting", f"Evicted {names} from node {eviction.node} to make way")
        metrics.PREEMPTIONS.labels("evicted_for_affinity").inc()
