"""Pods that are valid but unusual, against the stock scheduler's verdicts."""

import pytest

from extender.config import Settings
from extender.explain.verdict import judge
from tests.lab.objects import HOSTNAME, node, pod, spread, term
from tests.lab.oracle import Oracle
from tests.lab.records import admitted, cluster_in, record

WEB = {"app": "web"}
QUANTITIES = ["1e102", "1e19", "1e16", "10E", "99Ei", str(2**63 - 1), str(2**63), "1e-500", "1e4294967297"]
QUANTITIES += ["Mi", ".", "+", "-0", "e3", "0e999", "1.G", "0." + "0" * 60 + "1"]


def feasible(read, cluster):
    return sorted(judge(read, cluster, Settings()).scores)


def test_every_quantity_that_the_api_server_accepts_counts_as_in_stock(lab, api):
    api.create_all([node("small"), node("overflowing", cpu="1e102", memory="1e30"), node("taken")])
    loner = pod("loner", node="taken", apart=[term(WEB)])
    loner["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1"}, "limits": {"cpu": "1e102"}}
    api.create(loner)
    reported = {"name": "main", "resources": {"requests": {"cpu": "-1"}}}
    api.patch("Pod", "loner", {"status": {"containerStatuses": [reported]}}, subresource="status")
    manifests = [
        pod(f"{resource}-{index}", WEB, **{resource: quantity})
        for resource in ("cpu", "memory")
        for index, quantity in enumerate(QUANTITIES)
    ]
    with Oracle(lab) as oracle:
        cluster = cluster_in(api)
        for manifest, stored in zip(manifests, api.create_all(manifests), strict=True):
            expected = oracle.feasible(stored)
            assert feasible(record(stored), cluster) == expected, manifest
            assert feasible(admitted(manifest, cluster), cluster) == expected, manifest


@pytest.mark.parametrize("kubernetes_version", ["1.31", "1.34"])
def test_labels_that_change_after_creation_count_for_spread_and_not_for_affinity(lab, api):
    def create(name, labels, later, **spec):
        api.create(pod(name, labels, **spec))
        return api.patch("Pod", name, {"metadata": {"labels": later}})

    api.create_all([node("a"), node("b"), node("c")])
    by_revision = {"apart": [term(WEB, matchLabelKeys=["rev"])]}
    create("loner", {}, {"rev": "9"}, node="a", **by_revision)
    api.create_all([pod("first", WEB | {"rev": "1"}, node="b"), pod("second", WEB | {"rev": "2"}, node="c")])
    spreading = {"topologySpreadConstraints": [spread(WEB, HOSTNAME, matchLabelKeys=["rev"])]}
    cluster = cluster_in(api)
    probes = [
        create("repelled", WEB | {"rev": "1"}, {}),
        create("repelling", {}, {"rev": "1"}, **by_revision),
        create("gains", WEB, {"rev": "1"}, **spreading),
        create("changes", WEB | {"rev": "1"}, {"rev": "2"}, **spreading),
    ]
    with Oracle(lab) as oracle:
        expected = list(map(oracle.feasible, probes))
    assert expected[:3] == [["b", "c"], ["a"], ["c"]]
    assert [feasible(record(each), cluster) for each in probes] == expected
