"""The `filter` verb."""

from itertools import filterfalse

from extender.cluster.overlay import with_nodes
from extender.model.pod import Pod
from extender.scheduling.choice import SMALLEST_SAMPLE
from extender.scheduling.placement import Placement, unchecked, warm_up
from extender.scheduling.preemption.nomination import Prospect, prospect_on
from extender.scheduling.scheduler_message import signed
from extender.server.in_flight import Wait
from extender.server.sampling import (
    BEST_NOT_OFFERED,
    Failures,
    is_sample,
    misses_preferred_node,
    reasons_for_all_nodes,
)
from extender.server.service import VerbService
from extender.server.wire import NodesRequest
from extender.util import metrics
from extender.util.pacing import finish

UNDECIDED = signed("node(s) couldn't be checked until a related pod's node is known")
KEPT = signed("node(s) were kept for a pod that comes first")


async def filter_nodes(service: VerbService, request: NodesRequest) -> object:
    pod, names, batches = request.pod, request.names, service.batches
    if node := batches.node_given_to(pod):
        service.in_flight.passed(pod, Wait.BIND)
        return _reply(request, [node], Failures({}, {}))
    may_batch = batches.called(pod, names)
    if may_batch and not await service.in_flight.wait_for_all(pod):
        batches.could_not_begin()
        may_batch = False
    elif batches.unseen and pod.spec.spread:  # our count of its siblings is about to be used
        await service.in_flight.wait_for_all(pod)
    passing, failures = await _judge(service, request, may_batch=may_batch)
    if may_batch and not passing:
        await batches.behind_refused(pod)
    await batches.before_reply(pod, refused=not passing)
    return _reply(request, passing, failures)


async def _judge(
    service: VerbService, request: NodesRequest, *, may_batch: bool
) -> tuple[list[str], Failures]:
    pod, names, store = request.pod, request.names, service.store
    await finish(warm_up(pod, store, service.settings, enforced_only=True))
    # A late bind keeps other pods out for minutes, which a pod that does not exist must not do.
    made_up = service.late_binds.binds_late(pod) and await service.context.is_made_up(pod)
    service.late_binds.cycle_began(pod)
    await service.in_flight.wait_for_related(pod, service.settings)
    if service.pending.entries:
        await service.pending.victims.wait_for_nominations()
        await finish(service.pending.places.serve_those_ahead_of(pod))
    view = with_nodes(store, request.nodes) if request.nodes else store
    placement = Placement.enforced(pod, view, service.settings)
    failed: dict[str, str] = {}
    for refusal, nodes in placement.first_refused(names).items():
        metrics.REFUSALS.labels(refusal.rule).inc(len(nodes))
        failed |= dict.fromkeys(nodes, signed(refusal.message))
    if service.batches.unseen:
        for refusal, spoilt in service.batches.unseen.refused(pod, names, service.settings):
            failed = dict.fromkeys(spoilt, signed(refusal.message)) | failed
    if kept := _kept_for_others(service, pod):
        failed = dict.fromkeys(kept.intersection(names), KEPT) | failed
    passing = list(filterfalse(failed.__contains__, names)) if failed else names
    if passing and service.in_flight.awaits_related(pod, service.settings):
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
        earlier = store.reservations.get(pod.uid)
        if earlier and earlier.is_ours_alone(service.clock.now()) and earlier.pod.node in passing:
            passing = [earlier.pod.node]  # `bind` would refuse any other
        elif may_batch:
            passing = await service.batches.behind_passed(pod, len(names), passing)
        if not made_up:
            passing = service.late_binds.passed(placement, passing)
    elif names:
        if names != [pod.nominated_node] and not made_up:  # after its nominated node, the cycle goes on
            service.late_binds.cycle_failed(pod)
        failures = await _refuse_all(service, pod, names, failed)
    return passing, failures


def _kept_for_others(service: VerbService, pod: Pod) -> set[str]:
    """The nodes that have no place for the pod beside the pods that only we count there."""
    store, now = service.store, service.clock.now()
    kept = service.pending.places.kept_from(pod) if service.pending.entries else set()
    if doubtful := {each.pod.node for each in store.reservations.values() if each.is_ours_alone(now)}:
        kept |= doubtful.difference(Placement.of(pod, store, service.settings).feasible(list(doubtful)))
    return kept


async def _refuse_all(service: VerbService, pod: Pod, names: list[str], failed: dict[str, str]) -> Failures:
    probed = service.pending.probed_node(pod)
    entry = service.pending.refused(pod, names, full_mode=service.settings.full_mode)
    awaits_victims = entry is not None and service.pending.victims.awaited(entry) is not None
    clearing = pod.nominated_node in failed and (awaits_victims or _is_clearing(service, pod))
    if probed in failed or len(service.store.nodes) <= SMALLEST_SAMPLE:
        probed = ""  # the offer has answered it, or the scheduler tries every node anyway
    failures = Failures({}, failed)
    if probed or is_sample(service, names):
        short = entry is not None and entry.retries.idle and not (probed or unchecked(pod, service.store))
        failures = await reasons_for_all_nodes(
            service, pod, failed, probed=probed, short=short, awaits_victims=awaits_victims
        )
    if clearing and pod.nominated_node in failures.unresolvable:  # or the scheduler would evict elsewhere too
        failures.resolvable[pod.nominated_node] = failures.unresolvable.pop(pod.nominated_node)
    return failures


def _is_clearing(service: VerbService, pod: Pod) -> bool:
    """The pod fits its nominated node once the pods that are leaving it have gone, whoever deleted them."""
    placement = Placement.of(pod, service.store, service.settings)
    return prospect_on(pod.nominated_node, placement) is Prospect.FITS


def _named(node: str) -> object:
    return {"metadata": {"name": node}}


def _reply(request: NodesRequest, passing: list[str], failures: Failures) -> object:
    nodes = None
    if request.node_json is not None:
        by_name = dict(zip(request.names, request.node_json, strict=True))
        nodes = {"items": [by_name.get(name) or _named(name) for name in passing]}
    elif len(passing) == 1 and passing[0] not in request.names:
        nodes = {"items": [_named(*passing)]}  # the scheduler checks names against its offer, but not nodes
    return {
        "Nodes": nodes,
        "NodeNames": None if nodes else passing,
        "FailedNodes": failures.resolvable,
        "FailedAndUnresolvableNodes": failures.unresolvable,
        "Error": "",
    }
