"""The `preempt` verb."""

import time
from collections.abc import Iterable, Iterator

from extender.cluster.store import Cluster
from extender.model.pod import Pod
from extender.runtime import metrics
from extender.scheduling.placement import warm_up
from extender.scheduling.preemption.budgets import settle_debits
from extender.scheduling.preemption.plan import Choice, Offer, choices, describe, grant, search
from extender.scheduling.preemption.victims import Eviction
from extender.server.service import Service
from extender.server.wire import PreemptRequest, Proposal
from extender.util.pacing import finish, paced


async def preempt(service: Service, request: PreemptRequest) -> object:
    service.end_hold(request.pod)
    await finish(warm_up(request.pod, service.cluster))
    async with service.waitlist.choosing_victims:
        outcome, evictions = await _decide(service, request)
        if evictions:
            service.waitlist.scheduler_preempts(request.pod)
    metrics.PREEMPTIONS.labels(outcome).inc()
    return {
        "NodeNameToMetaVictims": {
            node: {"Pods": [{"UID": victim.uid} for victim in victims], "NumPDBViolations": violations}
            for node, victims, violations in evictions
        }
    }


async def _decide(service: Service, request: PreemptRequest) -> tuple[str, list[Eviction]]:
    pod, cluster, settings, waitlist = request.pod, service.cluster, service.settings, service.waitlist
    refused = waitlist.refused_in_this_cycle(pod)
    if not pod.spec.may_preempt:
        return "never", []
    if pod.uid in cluster.reservations or waitlist.our_victims_are_leaving(pod):
        return "held_back", []
    if refused and waitlist.has_untried_node(refused):
        return "held_back", []
    now = time.time()
    settle_debits(cluster, now)
    offers = {node: _offer(node, proposal, cluster) for node, proposal in request.proposals.items()}
    made = await _gather(choices(pod, cluster, settings, now, offers.items()))
    if refused:
        # Stock would weigh these too: nodes with room, where only our rules keep the pod out.
        made += await _gather(search(pod, cluster, settings, now, _besides(offers, refused.offered)))
    if not any(choice.eviction for choice in made) and not pod.spec.unchecked:
        made += await _gather(search(pod, cluster, settings, now, _besides(offers, cluster.nodes)))
    evictions = grant(pod, cluster, settings, now, [choice.eviction for choice in made if choice.eviction])
    spared = [protection for choice in made for protection in choice.spared]
    if spared and service.live:
        reason = "VictimsSpared" if evictions else "PreemptionVetoed"
        service.live.events.record(pod, reason, describe(spared), warning=not evictions)
    return _outcome(offers, evictions, vetoed=bool(spared)), evictions


def _offer(node: str, proposal: Proposal, cluster: Cluster) -> Offer:
    residents = cluster.occupancy.residents(node)

    def known(victim: Pod | str) -> Pod | None:
        if isinstance(victim, str):
            # The scheduler counts a pod on its node from before `bind`.
            return residents.get(victim) or cluster.occupancy.pending.get(victim)
        return residents.get(victim.uid) or (victim if victim.node in ("", node) else None)

    return Offer([known(victim) for victim in proposal.victims], proposal.violations)


def _besides(offers: dict[str, Offer], names: Iterable[str]) -> list[str]:
    return [name for name in names if name not in offers]


async def _gather(steps: Iterator[list[Choice]]) -> list[Choice]:
    return [choice async for step in paced(steps) for choice in step]


def _outcome(offers: dict[str, Offer], evictions: list[Eviction], *, vetoed: bool) -> str:
    if not evictions:
        return "vetoed" if vetoed else "futile"
    if not any(eviction.node in offers for eviction in evictions):
        return "searched"
    kept = all(e.node not in offers or set(e.victims) == set(offers[e.node].victims) for e in evictions)
    return "kept" if kept else "swapped"
