"""The `prioritize` verb."""

from contextlib import nullcontext
from itertools import compress

from msgspec import Struct

from extender.scheduling.placement import warm_up_scores
from extender.scheduling.scores.pod_affinity import affinity_scores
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
    pod, cluster = request.pod, service.cluster
    await finish(warm_up_scores(pod, cluster))
    with cluster.with_nodes(request.nodes) if request.nodes else nullcontext(), cluster.without(pod):
        scores = affinity_scores(pod, cluster, service.settings.affinity, request.names)
    if len(scores) <= LIST_ALL_UP_TO:
        return list(map(_HostPriority, request.names, scores))
    return list(map(_HostPriority, compress(request.names, scores), filter(None, scores)))
