"""The nodes that a remedy adds have the daemons and the CSINode of the node that they copy."""

import pytest

from tests.lab import volumes
from tests.lab.command_line import answer
from tests.lab.objects import IMAGE, daemon_set, deployment, expression, node, pod, running, term

WEB, AGENT = {"app": "web"}, {"app": "agent"}
PORT = {
    "containers": [{"name": "main", "image": IMAGE, "ports": [{"containerPort": 9100, "hostPort": 9100}]}]
}
FILLER = running(deployment("filler", 1, cpu=3), "n1")


def nodes_added(snapshot, cluster, *manifests):
    found = answer("simulate", "apply", *snapshot(*cluster), manifests=manifests)
    assert found["exit"] == 1
    if found["remedy"] is None:
        return None
    [change] = found["remedy"]["changes"]
    return int(change.split()[1])


@pytest.mark.parametrize(
    ("daemon", "replicas", "added"),
    [
        (PORT, deployment("web", 1, **PORT), None),
        ({"apart": [term(WEB)]}, deployment("web", 1), None),
        ({}, deployment("web", 1, apart=[term(AGENT)]), None),
        ({"cpu": 1}, deployment("web", 1, cpu=4), None),
        ({"cpu": 1}, deployment("web", 2, cpu=2), 2),
        ({}, deployment("web", 5), 2),
        ({}, deployment("web", 1, cpu=2, near=[term(AGENT)]), 1),
    ],
    ids=["port", "it repels", "it is repelled", "all room", "some room", "pod count", "it attracts"],
)
def test_a_new_node_gets_the_running_daemons(snapshot, daemon, replicas, added):
    cluster = node("n1", pods=3), *FILLER, *running(daemon_set("agent", **daemon), "n1")
    assert nodes_added(snapshot, cluster, replicas) == added


def test_a_new_node_gets_the_static_pods(snapshot):
    mirror = pod("exporter-n1", node="n1", annotations={"kubernetes.io/config.mirror": "x"}, **PORT)
    assert nodes_added(snapshot, [node("n1"), mirror], deployment("web", 1, **PORT)) is None


def test_a_new_node_gets_one_pod_of_a_daemon_set_that_is_surging(snapshot):
    daemons = running(daemon_set("agent", cpu=1), "n1", "n1")
    assert nodes_added(snapshot, [node("n1"), *daemons], deployment("web", 1, cpu=3)) == 1


@pytest.mark.parametrize(("cpu", "added"), [(2, None), (9, 1)], ids=["it fits there", "it fits nowhere"])
def test_a_new_node_gets_a_daemon_that_is_pending_on_the_full_one(snapshot, cpu, added):
    pinned = {"nodeSelectorTerms": [{"matchFields": [expression("metadata.name", "In", "n1")]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": pinned}}
    cluster = node("n1"), *FILLER, *running(daemon_set("agent", cpu=cpu, affinity=affinity), None)
    assert nodes_added(snapshot, cluster, deployment("web", 1, cpu=3)) == added


@pytest.mark.parametrize("cpu", [1, 2], ids=["it runs on the old node", "it is stuck there"])
def test_a_new_node_gets_a_daemon_that_is_applied_with_the_workload(snapshot, cpu):
    manifests = daemon_set("agent", cpu=cpu), deployment("web", 1, cpu=4)
    assert nodes_added(snapshot, [node("n1"), *FILLER], *manifests) is None


def test_a_new_node_attaches_no_more_volumes_than_the_one_that_it_copies(snapshot):
    disks = [each for name in "abc" for each in volumes.bound(name)]
    pods = [pod(name, claims=[name]) for name in "abc"]
    assert nodes_added(snapshot, [node("n1"), volumes.csi_node("n1", 1), *disks], *pods) == 2
