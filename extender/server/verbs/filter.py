"""The `filter` verb."""

from itertools import filterfalse

from extender.cluster.overlay import with_nodes
from extender.model.pod import Pod
from extender.runtime import metrics
from extender.scheduling.choice import SMALLEST_SAMPLE
from extender.scheduling.placement import Placement, unchecked, warm_up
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

UNDECIDED = signed("node(s) couldn't be checked until a related pod's node is known")


async def filter_nodes(service: Service, request: NodesRequest) -> object:
    pod, names, store = request.pod, request.names, service.store
    await finish(warm_up(pod, store, service.settings, enforced_only=True))
    service.late_binds.cycle_began(pod)
    await service.in_flight.wait_for_related(pod)
    view = with_nodes(store, request.nodes) if request.nodes else store
    placement = Placement.enforced(pod, view, service.settings)
    failed: dict[str, str] = {}
    for refusal, nodes in placement.first_refused(names).items():
        metrics.REFUSALS.labels(refusal.rule).inc(len(nodes))
        failed |= dict.fromkeys(nodes, signed(refusal.message))
    passing = list(filterfalse(failed.__contains__, names)) if failed else names
    clearing = pod.nominated_node in failed and _is_clearing(service, placement)
    if passing and service.in_flight.holds_back(pod):
        passing, failed = [], failed | dict.fromkeys(passing, UNDECIDED)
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
        passing = service.late_binds.passed(placement, passing)
    elif names:
        if names != [pod.nominated_node]:  # or the cycle goes on with the other nodes
            service.late_binds.cycle_failed(pod)
        failures = await _refuse_all(service, pod, names, failed)
    if clearing and pod.nominated_node in failures.unresolvable:  # or the scheduler would evict elsewhere too
        failures.resolvable[pod.nominated_node] = failures.unresolvable.pop(pod.nominated_node)
    return _reply(request, passing, failures)


async def _refuse_all(service: Service, pod: Pod, names: list[str], failed: dict[str, str]) -> Failures:
    probed = service.pending.probed_node(pod)
    entry = service.pending.refused(pod, names)
    if probed in failed or len(service.store.nodes) <= SMALLEST_SAMPLE:
        probed = ""  # the offer has answered it, or the scheduler tries every node anyway
    if not (probed or is_sample(service, names)):
        return Failures({}, failed)
    short = entry is not None and entry.retries.idle and not (probed or unchecked(pod, service.store))
    return await whole_cluster(service, pod, failed, probed=probed, short=short)


def _is_clearing(service: Service, placement: Placement) -> bool:
    """Pods are leaving the pod's nominated node, and it may pass once they have gone."""
    pod, view = placement.cycle.pod, placement.cycle.view
    if placement.unresolvable([pod.nominated_node]):
        return False
    leaving = [other for other in view.residents(pod.nominated_node).values() if other.terminating]
    shortfalls = placement.shortfalls(view.nodes[pod.nominated_node])
    return service.pending.awaits_victims(pod) or suffices(shortfalls, leaving)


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
