"""The `prioritize` verb."""

from collections.abc import Sequence
from itertools import compress, repeat
from math import gcd
from operator import add, mul

from msgspec import Struct

from extender.cluster.overlay import with_nodes, without
from extender.scheduling.choice import scored
from extender.scheduling.placement import served, warm_up_scores
from extender.scheduling.rule import Cycle
from extender.scheduling.scores.pod_preferences import affinity_scores
from extender.server.service import VerbService
from extender.server.wire import NodesRequest
from extender.util.lookup import look_up
from extender.util.pacing import finish
from extender.util.steps import result_of

LIST_ALL_UP_TO = 100
"""A longer reply leaves out the zeros, which add nothing and which the scheduler is slow to decode."""


class _HostPriority(Struct, rename="pascal", gc=False):
    """Much cheaper than a dict to build and to encode, and there is one for every node."""

    host: str
    score: int


async def prioritize(service: VerbService, request: NodesRequest) -> object:
    pod, store = request.pod, service.store
    service.batches.trust.scored_by_us(pod.uid)
    await finish(warm_up_scores(pod, store, service.settings))
    view = without(with_nodes(store, request.nodes) if request.nodes else store, pod)
    if service.settings.full_mode:
        scores = _weighted_sum(Cycle(pod, view, service.settings), request.names)
    else:
        scores = affinity_scores(pod, view, service.settings.affinity, request.names)
    if len(scores) <= LIST_ALL_UP_TO:
        return list(map(_HostPriority, request.names, scores))
    return list(map(_HostPriority, compress(request.names, scores), filter(None, scores)))


def _weighted_sum(cycle: Cycle, names: Sequence[str]) -> Sequence[int]:
    """In tens of points above the worst node. The scheduler does not enforce the range of 0 to 10."""
    scores = [
        each for each in served(cycle) if names and (each.applies is None or each.applies(cycle, names))
    ]
    unit = gcd(*(each.weight for each in scores))  # which spares a pass over the nodes for each
    totals: list[int] = []
    for score in scores:
        points = result_of(scored(score, cycle, names))
        if score.weight != unit:
            points = list(map(mul, points, repeat(score.weight // unit)))
        totals = list(map(add, totals, points)) if totals else points
    values = set(totals)
    if len(values) <= 1:
        return [0] * len(names)
    worst = min(values)
    return look_up({value: (unit * (value - worst) + 5) // 10 for value in values}, totals, 0)
