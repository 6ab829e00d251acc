"""The `filter` verb."""

from itertools import filterfalse

from extender.cluster.overlay import with_nodes
from extender.cluster.reservations import Event
from extender.model.pod import Pod
from extender.runtime import metrics
from extender.scheduling.choice import SMALLEST_SAMPLE, rank
from extender.scheduling.placement import Placement, warm_up
from extender.scheduling.preemption.victims import suffices
from extender.scheduling.rule import Refusal
from extender.scheduling.scheduler_message import SIGNATURE
from extender.server.service import Service, VerbError
from extender.server.wire import NodesRequest
from extender.util.pacing import finish
from extender.util.steps import result_of
from extender.util.text import printable


async def filter_nodes(service: Service, request: NodesRequest) -> object:
    pod, names, store = request.pod, request.names, service.store
    await finish(warm_up(pod, store))
    await service.in_flight.wait_for_binds(pod)
    service.cycle_began(pod)
    view = with_nodes(store, request.nodes) if request.nodes else store
    placement = Placement.enforced(pod, view, service.settings)
    refusals = placement.first_refused(names)
    failed = _messages(refusals)
    passing = list(filterfalse(failed.__contains__, names)) if failed else names
    # Its volume will be tied to the node before `bind`, when a refusal would strand it.
    if (
        passing
        and pod.spec.has_claims
        and placement.local_and_others()[1].rules
        and _is_unplaced(service, pod)
    ):
        passing = result_of(rank(pod, view, service.settings, passing))[:1]
        store.reserve(pod, passing[0], Event.CHOSEN, service.clock.now())
    if passing:
        service.pending.passed(pod)
        service.in_flight.passed(pod, binds_soon=not pod.spec.has_claims)
    elif names:
        service.pending.refused(pod, names)
        _brake(service, pod, names)
    resolvable = pod.nominated_node in failed and _is_clearing(service, placement)
    return _reply(service, request, passing, failed, nominated_is_clearing=resolvable)


def _is_clearing(service: Service, placement: Placement) -> bool:
    """Pods are leaving the pod's nominated node, and it may pass once they have gone."""
    pod, view = placement.cycle.pod, placement.cycle.view
    if placement.unresolvable([pod.nominated_node]):
        return False
    leaving = [other for other in view.residents(pod.nominated_node).values() if other.terminating]
    return service.pending.awaits_victims(pod) or suffices(
        placement.shortfalls(view.nodes[pod.nominated_node]), leaving
    )


def _is_unplaced(service: Service, pod: Pod) -> bool:
    known = service.store.current(pod.key, pod.uid)
    return not (pod.node or (known and known.node))


def _messages(refusals: dict[Refusal, set[str]]) -> dict[str, str]:
    """By node."""
    messages: dict[str, str] = {}
    for refusal, nodes in refusals.items():
        metrics.REFUSALS.labels(refusal.rule).inc(len(nodes))
        messages |= dict.fromkeys(nodes, printable(refusal.message) + SIGNATURE)
    return messages


def _brake(service: Service, pod: Pod, names: list[str]) -> None:
    # An Error makes the scheduler drop the nomination, and then it would evict a second time.
    if len(names) < SMALLEST_SAMPLE or service.pending.awaits_victims(pod):
        return
    if service.brake.applies(pod, service.clock.now()):
        raise VerbError(
            "no node offered passes the pod's affinity, anti-affinity, max-per-domain and RuntimeClass "
            f"rules, so it backs off; `kube-extender explain` says why{SIGNATURE}"
        )


def _reply(
    service: Service,
    request: NodesRequest,
    passing: list[str],
    failed: dict[str, str],
    *,
    nominated_is_clearing: bool,
) -> object:
    # The scheduler cannot preempt on a node that only we refused, and errs if invited to. But the
    # nominated node must not be called unresolvable while victims leave it, or it evicts elsewhere too.
    nominated, resolvable = request.pod.nominated_node, {}
    if nominated_is_clearing:
        resolvable[nominated] = failed.pop(nominated)
    nodes = None
    if request.node_json is not None:
        by_name = dict(zip(request.names, request.node_json, strict=True))
        nodes = {"items": [by_name[name] for name in passing]}
    return {
        "Nodes": nodes,
        "NodeNames": None if nodes else passing,
        "FailedNodes": resolvable,
        "FailedAndUnresolvableNodes": failed,
        "Error": "",
    }
