"""The sums kept for a pod that many terms select follow every change."""

from extender.cluster.index.terms import REMEMBER_FROM
from extender.model.kinds import PODS
from tests.lab.objects import ZONE, expression, namespace, node, pod, term
from tests.lab.records import cluster_of, record


def tenant_pod(name, tenant, where=None):
    others = term(
        {},
        ZONE,
        expressions=[expression("tenant", "NotIn", tenant)],
        namespaceSelector={"matchLabels": {"env": "prod"}},
    )
    return pod(name, {"tenant": tenant}, node=where, apart=[others])


def test_sums_follow_pods_terms_and_namespaces():
    placed = [tenant_pod(f"p{i}", f"t{i}", "n1") for i in range(REMEMBER_FROM + 1)]
    cluster = cluster_of(
        namespace("default", {"env": "prod"}), node("n1", zone="a"), node("n2", zone="b"), *placed
    )

    def against(tenant):
        return cluster.repelling.domains_selecting(record(tenant_pod("asking", tenant)))

    assert against("t0") == [(ZONE, {"a": REMEMBER_FROM})]
    cluster.put(record(tenant_pod("own", "t0", "n2")))
    cluster.put(record(tenant_pod("known-term", "t1", "n2")))
    assert against("t0") == [(ZONE, {"a": REMEMBER_FROM, "b": 1})]
    cluster.delete(PODS, "default/known-term")
    assert against("t0") == [(ZONE, {"a": REMEMBER_FROM})]
    cluster.put(record(tenant_pod("new-term", "new", "n2")))
    assert against("t0") == [(ZONE, {"a": REMEMBER_FROM, "b": 1})]
    assert against("t1") == [(ZONE, {"a": REMEMBER_FROM, "b": 2})]
    cluster.put(record(namespace("default", {"env": "test"})))
    assert against("t1") == []
