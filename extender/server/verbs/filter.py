"""The `filter` verb."""

import time
from contextlib import nullcontext
from itertools import filterfalse

from extender.cluster.reservations import State
from extender.controllers.pending.state import SMALLEST_SAMPLE
from extender.model.pod import Pod
from extender.runtime import metrics
from extender.scheduling.placement import OwnRules, warm_up
from extender.scheduling.refusal import SIGNATURE, Refusal
from extender.scheduling.scores.pod_affinity import best_node
from extender.server.service import Service, VerbError
from extender.server.wire import NodesRequest
from extender.util.pacing import finish
from extender.util.text import printable


async def filter_nodes(service: Service, request: NodesRequest) -> object:
    pod, names, cluster = request.pod, request.names, service.cluster
    await finish(warm_up(pod, cluster))
    await service.in_flight.wait_for_binds(pod)
    service.end_hold(pod)
    with cluster.with_nodes(request.nodes) if request.nodes else nullcontext(), cluster.without(pod):
        rules = OwnRules(pod, cluster, service.settings)
        refusals = rules.first_refused(names)
        failed = _messages(refusals)
        passing = list(filterfalse(failed.__contains__, names)) if failed else names
        # Its volume will be tied to the node before `bind`, when a refusal would strand it.
        holds = (
            bool(passing) and pod.spec.has_claims and rules.affinity.applies and _is_unplaced(service, pod)
        )
        if holds:
            passing = [best_node(pod, cluster, service.settings.affinity, passing)]
    if holds:
        cluster.reserve(pod, passing[0], State.HELD, time.monotonic())
    if passing:
        service.waitlist.forget(pod.uid)
        service.in_flight.passed(pod, binds_soon=not pod.spec.has_claims)
    elif names:
        service.waitlist.refused(pod, names)
        _brake(service, pod, names)
    resolvable = any(refusal.resolvable and pod.nominated_node in nodes for refusal, nodes in refusals)
    return _reply(service, request, passing, failed, nominated_is_curable=resolvable)


def _is_unplaced(service: Service, pod: Pod) -> bool:
    known = service.cluster.current(pod.key, pod.uid)
    return not (pod.node or (known and known.node))


def _messages(refusals: list[tuple[Refusal, set[str]]]) -> dict[str, str]:
    """By node."""
    messages: dict[str, str] = {}
    for refusal, nodes in refusals:
        metrics.REFUSALS.labels(refusal.rule).inc(len(nodes))
        messages |= dict.fromkeys(nodes, printable(refusal.message) + SIGNATURE)
    return messages


def _brake(service: Service, pod: Pod, names: list[str]) -> None:
    # An Error makes the scheduler drop the nomination, and then it would evict a second time.
    if len(names) < SMALLEST_SAMPLE or service.waitlist.awaits_victims(pod):
        return
    if service.brake.applies(pod, time.monotonic()):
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
    nominated_is_curable: bool,
) -> object:
    # The scheduler cannot preempt on a node that only we refused, and errs if invited to. But the
    # nominated node must not be called unresolvable while victims leave it, or it evicts elsewhere too.
    nominated, resolvable = request.pod.nominated_node, {}
    if nominated_is_curable and service.waitlist.awaits_victims(request.pod):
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
