"""The `filter` verb."""

from itertools import filterfalse

from extender.cluster.overlay import with_nodes
from extender.cluster.reservations import Event
from extender.model.pod import Pod
from extender.runtime import metrics
from extender.scheduling.choice import SMALLEST_SAMPLE, rank
from extender.scheduling.placement import Placement, warm_up
from extender.scheduling.preemption.victims import suffices
from extender.scheduling.scheduler_message import signed
from extender.server.sampling import (
    BEST_NOT_OFFERED,
    Failures,
    is_sample,
    misses_preferred_node,
    whole_cluster,
)
from extender.server.service import Service
from extender.server.wire import NodesRequest
from extender.util.pacing import finish
from extender.util.steps import result_of


async def filter_nodes(service: Service, request: NodesRequest) -> object:
    pod, names, store = request.pod, request.names, service.store
    await finish(warm_up(pod, store, service.settings, enforced_only=True))
    await service.in_flight.wait_for_binds(pod)
    service.cycle_began(pod)
    view = with_nodes(store, request.nodes) if request.nodes else store
    placement = Placement.enforced(pod, view, service.settings)
    failed: dict[str, str] = {}
    for refusal, nodes in placement.first_refused(names).items():
        metrics.REFUSALS.labels(refusal.rule).inc(len(nodes))
        failed |= dict.fromkeys(nodes, signed(refusal.message))
    passing = list(filterfalse(failed.__contains__, names)) if failed else names
    clearing = pod.nominated_node in failed and _is_clearing(service, placement)
    # Its volume will be tied to the node before `bind`, when a refusal would strand it.
    if (
        passing
        and pod.spec.has_claims
        and placement.local_and_others()[1].rules
        and _is_unplaced(service, pod)
    ):
        passing = result_of(rank(pod, view, service.settings, passing))[:1]
        store.reserve(pod, passing[0], Event.CHOSEN, service.clock.now())
    elif (
        passing
        and failed
        and is_sample(service, names)
        and await misses_preferred_node(service, pod, passing)
    ):
        passing, failed = [], failed | dict.fromkeys(passing, BEST_NOT_OFFERED)
    failures = Failures({}, failed)
    if passing:
        service.pending.passed(pod)
        service.in_flight.passed(pod, binds_soon=not pod.spec.has_claims)
    elif names:
        failures = await _refuse_all(service, pod, names, failed)
    if clearing:  # or the scheduler would evict elsewhere too
        failures.resolvable[pod.nominated_node] = failures.unresolvable.pop(pod.nominated_node)
    return _reply(request, passing, failures)


async def _refuse_all(service: Service, pod: Pod, names: list[str], failed: dict[str, str]) -> Failures:
    probed = service.pending.probed_node(pod)
    entry = service.pending.refused(pod, names)
    if probed in failed or len(service.store.nodes) <= SMALLEST_SAMPLE:
        probed = ""  # the offer has answered it, or the scheduler tries every node anyway
    if not (probed or is_sample(service, names)):
        return Failures({}, failed)
    short = entry is not None and entry.retries.idle and not (probed or pod.spec.unchecked)
    return await whole_cluster(service, pod, failed, probed=probed, short=short)


def _is_clearing(service: Service, placement: Placement) -> bool:
    """Pods are leaving the pod's nominated node, and it may pass once they have gone."""
    pod, view = placement.cycle.pod, placement.cycle.view
    if placement.unresolvable([pod.nominated_node]):
        return False
    leaving = [other for other in view.residents(pod.nominated_node).values() if other.terminating]
    shortfalls = placement.shortfalls(view.nodes[pod.nominated_node])
    return service.pending.awaits_victims(pod) or suffices(shortfalls, leaving)


def _is_unplaced(service: Service, pod: Pod) -> bool:
    known = service.store.current(pod.key, pod.uid)
    return not (pod.node or (known and known.node))


def _reply(request: NodesRequest, passing: list[str], failures: Failures) -> object:
    nodes = None
    if request.node_json is not None:
        by_name = dict(zip(request.names, request.node_json, strict=True))
        nodes = {"items": [by_name[name] for name in passing]}
    return {
        "Nodes": nodes,
        "NodeNames": None if nodes else passing,
        "FailedNodes": failures.resolvable,
        "FailedAndUnresolvableNodes": failures.unresolvable,
        "Error": "",
    }
