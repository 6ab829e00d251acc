"""The `prioritize` verb."""

from contextlib import nullcontext

from extender.kube.pacing import finish
from extender.rules.placement import warm_up
from extender.rules.score import affinity_scores
from extender.server.service import Service
from extender.server.wire import NodesRequest


async def prioritize(service: Service, request: NodesRequest) -> object:
    pod, cluster = request.pod, service.cluster
    await finish(warm_up(pod, cluster))
    with cluster.with_nodes(request.nodes) if request.nodes else nullcontext(), cluster.without(pod):
        scores = affinity_scores(pod, cluster, service.settings.affinity, request.names)
    return [{"Host": name, "Score": score} for name, score in zip(request.names, scores, strict=True)]
