"""The `prioritize` verb."""

from itertools import compress

from msgspec import Struct

from extender.cluster.overlay import with_nodes, without
from extender.scheduling.placement import warm_up_scores
from extender.scheduling.scores.pod_preferences import affinity_scores
from extender.server.service import Service
from extender.server.wire import NodesRequest
from extender.util.pacing import finish

LIST_ALL_UP_TO = 100
"""A longer reply leaves out the zeros, which add nothing and which the scheduler is slow to decode."""


class _HostPriority(Struct, rename="pascal", gc=False):
    """Much cheaper than a dict to build and to encode, and there is one for every node."""

    host: str
    score: int


async def prioritize(service: Service, request: NodesRequest) -> object:
    pod, store = request.pod, service.store
    await finish(warm_up_scores(pod, store, service.settings))
    view = without(with_nodes(store, request.nodes) if request.nodes else store, pod)
    scores = affinity_scores(pod, view, service.settings.affinity, request.names)
    if len(scores) <= LIST_ALL_UP_TO:
        return list(map(_HostPriority, request.names, scores))
    return list(map(_HostPriority, compress(request.names, scores), filter(None, scores)))
