"""The `prioritize` verb."""

from contextlib import nullcontext

from msgspec import Struct

from extender.kube.pacing import finish
from extender.rules.placement import warm_up_scores
from extender.rules.score import affinity_scores
from extender.server.service import Service
from extender.server.wire import NodesRequest


class _HostPriority(Struct, rename="pascal", gc=False):
    """Much cheaper than a dict to build and to encode, and there is one for every node."""

    host: str
    score: int


async def prioritize(service: Service, request: NodesRequest) -> object:
    pod, cluster = request.pod, service.cluster
    await finish(warm_up_scores(pod, cluster))
    with cluster.with_nodes(request.nodes) if request.nodes else nullcontext(), cluster.without(pod):
        scores = affinity_scores(pod, cluster, service.settings.affinity, request.names)
    return list(map(_HostPriority, request.names, scores))
