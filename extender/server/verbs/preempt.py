"""The `preempt` verb."""

from collections.abc import Collection, Mapping

from extender.cluster.store import Store
from extender.controllers.pending.state import PendingPod
from extender.model.pod import Pod
from extender.scheduling.choice import SMALLEST_SAMPLE
from extender.scheduling.placement import unchecked
from extender.scheduling.preemption.candidate import Proposal
from extender.scheduling.preemption.patience import delay_of
from extender.scheduling.preemption.plan import Plan, plan_preemption
from extender.scheduling.scheduler_message import unmodelled_reasons
from extender.server.service import VerbService
from extender.server.wire import PreemptRequest, ProposedVictims
from extender.util import metrics
from extender.util.pacing import finish


async def preempt(service: VerbService, request: PreemptRequest) -> object:
    service.late_binds.cycle_began(request.pod)
    async with service.pending.victims.choosing:
        full_mode = service.settings.full_mode
        entry, refused = service.pending.preempt_called(request.pod, request.victims, full_mode=full_mode)
        outcome, plan = await _decide(service, request, entry, refused=refused)
        if plan.evictions:
            service.store.debits.add(plan.debits)
            if entry:
                service.pending.victims.record(entry, plan.evictions)
    metrics.PREEMPTIONS.labels(outcome).inc()
    return {
        "NodeNameToMetaVictims": {
            node: {"Pods": [{"UID": victim.uid} for victim in victims], "NumPDBViolations": violations}
            for node, victims, violations in plan.evictions
        }
    }


async def _decide(
    service: VerbService, request: PreemptRequest, entry: PendingPod | None, *, refused: bool
) -> tuple[str, Plan]:
    """`refused`: by `filter`, in this cycle."""
    pod, store, now = request.pod, service.store, service.clock.wall()
    if not pod.spec.may_preempt:
        return "never", Plan()
    if entry.delay(store, now) if entry else delay_of(pod, store, now):
        return "delayed", Plan()
    is_placed = pod.uid in store.reservations or service.batches.node_given_to(pod)
    if is_placed or (entry and await _needs_no_victims(service, entry, refused=refused)):
        return "held_back", Plan()
    service.context.settle_debits()
    proposals = {node: _proposal(node, victims, store) for node, victims in request.victims.items()}
    # Stock would weigh these too: nodes with room, where only our rules keep the pod out.
    offered = entry.evidence.offer.nodes if entry and refused else ()
    others = _unproposed(service, request)
    plan = await finish(
        plan_preemption(pod, store, service.settings, now, offered, proposals=proposals, fallback=others)
    )
    if plan.spared:
        reason = "VictimsSpared" if plan.evictions else "PreemptionVetoed"
        service.context.events.record(pod, reason, plan.describe_spared(), warning=not plan.evictions)
    return _outcome(proposals, plan), plan


async def _needs_no_victims(service: VerbService, entry: PendingPod, *, refused: bool) -> bool:
    places, victims = service.pending.places, service.pending.victims
    await victims.wait_for_nominations()
    await finish(places.serve_those_ahead_of(entry.pod))
    if places.keep_victims_room(entry):
        return True
    if not (refused or victims.just_left(entry)):
        return False
    return await finish(places.find(entry, sample=1)) is not None or places.waits_its_turn(entry.pod)


def _unproposed(service: VerbService, request: PreemptRequest) -> Collection[str]:
    """The nodes to search although the scheduler has not said that it would take the pod there."""
    pod, settings = request.pod, service.settings
    if unchecked(pod, service.store) or unmodelled_reasons(pod.scheduling_failure):
        return ()
    if service.context.leads():
        if len(request.victims) < SMALLEST_SAMPLE:
            return ()  # no sample: it turned down every other node
        if settings.preemption.evict_for_affinity != "never":
            return ()  # the evictor can wait for evidence, which this call cannot
    return service.store.nodes.keys()


def _proposal(node: str, victims: ProposedVictims, store: Store) -> Proposal:
    residents = store.residents(node)

    def known(victim: Pod | str) -> Pod | None:
        if isinstance(victim, str):
            # The scheduler counts a pod on its node from before `bind`.
            return residents.get(victim) or store.pending_pod(victim)
        return residents.get(victim.uid) or (victim if victim.node in ("", node) else None)

    return Proposal([known(victim) for victim in victims.pods], victims.violations)


def _outcome(proposals: Mapping[str, Proposal], plan: Plan) -> str:
    if not plan.evictions:
        return "vetoed" if plan.spared else "futile"
    on_proposed = [eviction for eviction in plan.evictions if eviction.node in proposals]
    if not on_proposed:
        return "searched"
    return "kept" if all(set(e.victims) == set(proposals[e.node].victims) for e in on_proposed) else "swapped"
