"""Variations on the synthetic cluster, each hard on a different index."""

from extender.bench.origins import MAX_PROBES, with_probes
from extender.bench.synthetic import (
    PROBE_REPLICAS,
    ZONE,
    cluster_objects,
    namespace_manifests,
    node_manifest,
    probe_manifest,
    running_manifest,
    stored,
)
from extender.model.spec import PREFERRED, REQUIRED
from tests.lab.objects import HOSTNAME, expression, preferred, term

TENANTS = 100
POOL = "example.com/pool"


def with_unique_labels(pod):
    """As a StatefulSet labels its pods."""
    name = pod["metadata"]["name"]
    pod["metadata"]["labels"] |= {
        "statefulset.kubernetes.io/pod-name": name,
        "apps.kubernetes.io/pod-index": name.rpartition("-")[2],
    }
    return pod


def wide_probes():
    """Both verbs count every pod of every namespace."""
    affinity = {
        "podAffinity": {REQUIRED: [term({}, ZONE, namespaceSelector={})]},
        "podAntiAffinity": {PREFERRED: [preferred(term({}, HOSTNAME, namespaceSelector={}))]},
    }
    pods = [probe_manifest(index) for index in range(MAX_PROBES)]
    return [stored(pod | {"spec": pod["spec"] | {"affinity": affinity}}) for pod in pods]


def typical(nodes, pods):
    return _loaded(cluster_objects(nodes, pods), probe_manifest)


def unique(nodes, pods):
    running = (with_unique_labels(running_manifest(index, nodes)) for index in range(pods))
    documents = _stored(map(node_manifest, range(nodes)), running)
    return _loaded(documents, lambda index: with_unique_labels(probe_manifest(index)))


def tenants(nodes, pods):
    """Each tenant has a pool of nodes, from which every one of its pods repels all other tenants."""

    def pooled(index):
        node = node_manifest(index)
        node["metadata"]["labels"][POOL] = f"pool-{index % TENANTS}"
        return node

    def running(index):
        pod = running_manifest(index, nodes)
        return _of_tenant(pod, int(pod["spec"]["nodeName"].rpartition("-")[2]))

    documents = _stored(map(pooled, range(nodes)), map(running, range(pods)))
    return _loaded(documents, lambda index: _of_tenant(probe_manifest(index), index // PROBE_REPLICAS))


def _of_tenant(pod, number):
    pod["metadata"]["labels"]["tenant"] = f"tenant-{number % TENANTS}"
    others = term(
        None,
        POOL,
        expressions=[expression("tenant", "Exists")],
        mismatchLabelKeys=["tenant"],
        namespaceSelector={},
    )
    pod["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [others]}}
    return pod


def _stored(nodes, pods):
    for manifests in (namespace_manifests(), nodes, pods):
        yield from map(stored, manifests)


def _loaded(documents, probe):
    return with_probes(documents, [stored(probe(index)) for index in range(MAX_PROBES)])
