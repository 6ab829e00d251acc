"""Evicts as the scheduler would have, for a pod that fits nowhere because of us.

The scheduler does not call `preempt` for nodes that only an extender refused, nor soon again for
a pod whose call we vetoed or missed.
"""

import asyncio
from collections.abc import Collection

from extender.controllers.context import Context
from extender.controllers.pending.evidence import freshly_offered, lacking_only_room
from extender.controllers.pending.nominator import Nominator
from extender.controllers.pending.registry import PendingPods
from extender.controllers.pending.state import MAX_NODES_TRIED, Event, PendingPod, State
from extender.model.pod import Pod
from extender.scheduling.placement import Placement
from extender.scheduling.preemption.plan import Plan, can_preempt, plan_preemption
from extender.scheduling.preemption.victims import Eviction
from extender.scheduling.scheduler_message import left_to_us, refused_by_us
from extender.util import metrics
from extender.util.pacing import finish
from extender.util.steps import Steps, result_of

BUDGET_RETRY = 10.0
"""How long a pod can wait after a budget has freed up."""
VETO_RETRY = 300.0
UNSURE_RETRY = 1.0
ECHO_SECONDS = 2.0


class Evictor:
    def __init__(self, context: Context, pending: PendingPods, nominator: Nominator) -> None:
        self._context = context
        self._store, self._clock = context.store, context.clock
        self._pending = pending
        self._nominator = nominator

    async def make_room(self, entry: PendingPod) -> float | None:
        """For a pod that fits nowhere and awaits no victims. Returns when to look again, if ever."""
        pod, phase, evidence = entry.pod, entry.phase, entry.evidence
        if entry.state is not State.WAITING:
            return UNSURE_RETRY  # `filter` has passed it since the search
        switched_off = self._context.settings.preemption.evict_for_affinity == "never"
        if switched_off or not can_preempt(pod, self._store):
            return None
        if pod.spec.gang:
            return None  # room for one member is of no use unless there is room for all
        if evidence.evicted_on in evidence.misfits.failed(self._clock.now()):
            return None  # the last eviction did not help
        if not self._context.cache.unbroken:
            return UNSURE_RETRY
        proven = self._proven(entry)
        plan = await finish(self._plan(pod, *self._candidates(entry, proven)))
        if entry.pod is not pod or entry.phase is not phase or self._pending.victims.awaited(entry):
            return UNSURE_RETRY
        if plan.best is None:
            return self._give_up(entry, plan)
        node = plan.best.node
        if node not in proven:
            placement = Placement.of(pod, self._store, self._pending.settings_of(entry))
            _, schedulers = placement.ours_and_schedulers()
            await self._nominator.attempt(
                entry, Event.PROBE, node, nominate=bool(schedulers.feasible([node]))
            )
            return UNSURE_RETRY
        version = await self._nominator.nominate(pod, node)
        # Once the watch has brought our own write, the cache shows everything that came before it.
        if await self._context.observed(version, ECHO_SECONDS) and (
            eviction := await self._confirm(entry, node)
        ):
            preemption = entry.preemption
            try:
                await self._evict(pod, eviction)
            finally:
                preemption.granted_at = self._clock.now()
        return UNSURE_RETRY

    def _proven(self, entry: PendingPod) -> set[str]:
        if refused_by_us(entry.pod.scheduling_failure):
            return set(freshly_offered(entry, self._clock.now()))
        return set(lacking_only_room(entry, self._store))

    def _candidates(self, entry: PendingPod, proven: set[str]) -> tuple[list[str], list[str]]:
        """The nodes to search, and those to search if none of them will do."""
        evidence, now = entry.evidence, self._clock.now()
        misprobed = evidence.misprobes.failed(now)
        failed = misprobed | evidence.misfits.failed(now)
        scope = [name for name in entry.changed_nodes(self._store) if name not in failed]
        if not refused_by_us(entry.pod.scheduling_failure):
            return [name for name in scope if name in proven], []  # it cannot be woken for a probe
        offered = set(evidence.offer.nodes)
        return [name for name in scope if name in offered], scope if len(misprobed) < MAX_NODES_TRIED else []

    def _plan(self, pod: Pod, nodes: Collection[str], fallback: Collection[str] = ()) -> Steps[Plan]:
        self._context.settle_debits()
        return plan_preemption(
            pod, self._store, self._context.settings, self._clock.wall(), nodes, fallback=fallback
        )

    def _give_up(self, entry: PendingPod, plan: Plan) -> float | None:
        waits = [each.until - self._clock.wall() if each.until else BUDGET_RETRY for each in plan.spared]
        if plan.spared:
            metrics.PREEMPTIONS.labels("vetoed").inc()
            self._context.events.record(entry.pod, "PreemptionVetoed", plan.describe_spared(), warning=True)
        misprobes = entry.evidence.misprobes
        if misprobes.failed(self._clock.now()):
            waits.append(misprobes.forgiven_at - self._clock.now())
        return max(0, min(VETO_RETRY, *waits)) if waits else None

    async def _confirm(self, entry: PendingPod, node: str) -> Eviction | None:
        """Choose again on the caught-up cache, and record the victims in the same step."""
        pending = self._pending
        await finish(pending.places.serve_those_ahead_of(entry.pod))
        if await finish(pending.places.find(entry, sample=1)):
            return None
        async with pending.victims.choosing:
            await pending.victims.wait_for_nominations()
            pod = entry.pod
            if pending.entries.get(pod.uid) is not entry or entry.state is not State.WAITING:
                return None
            if pending.victims.awaited(entry) or pending.places.waits_its_turn(pod):
                return None
            if not (self._context.leads() and self._context.cache.unbroken):
                return None
            if not left_to_us(pod.scheduling_failure):
                return None  # a later cycle failed for another reason
            plan = result_of(self._plan(pod, [node]))
            if eviction := plan.best:
                self._store.debits.add(plan.debits)
                pending.victims.record(entry, [eviction], ours=True)
                entry.evidence.evicted_on = node
            return eviction

    async def _evict(self, pod: Pod, eviction: Eviction) -> None:
        events, writes = self._context.events, self._context.writes

        async def evict(victim: Pod) -> None:
            if await writes.delete_victim(victim, pod):
                events.record(victim, "Preempted", f"Preempted by pod {pod.uid} on node {eviction.node}")

        # Together, as the scheduler does: each may wait for an admission webhook.
        for failure in await asyncio.gather(*map(evict, eviction.victims), return_exceptions=True):
            if failure:
                raise failure
        names = ", ".join(victim.key for victim in eviction.victims)
        events.record(pod, "Preempting", f"Evicted {names} from node {eviction.node} to make way")
        metrics.PREEMPTIONS.labels("evicted_for_affinity").inc()
