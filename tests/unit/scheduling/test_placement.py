import pytest

from extender.config import Settings
from extender.scheduling.placement import Placement
from tests.lab.objects import expression, node, node_affinity, pod, taint, toleration
from tests.lab.records import cluster_of, record


def broken_rules(incoming, *cluster):
    placement = Placement.of(record(incoming), cluster_of(*cluster), Settings())
    refusals = [refusal for refusal, names in placement.refused(["n1"]) if names]
    assert list(placement.feasible()) == ([] if refusals else ["n1"])
    return [refusal.rule for refusal in refusals]


def test_every_broken_rule_is_reported():
    incoming = pod(
        "p", cpu=9, nodeSelector={"pool": "a"}, affinity=node_affinity([expression("x", "Exists")])
    )
    unfit = node("n1", unschedulable=True, taints=[taint("gpu")])
    assert broken_rules(incoming, unfit) == [
        "unschedulable",
        "taints",
        "nodeSelector",
        "nodeAffinity",
        "resources",
    ]


def test_a_cordon_can_be_tolerated():
    incoming = pod("p", tolerations=[toleration("node.kubernetes.io/unschedulable")])
    assert broken_rules(incoming, node("n1", unschedulable=True)) == []


def test_one_node_affinity_term_is_enough():
    either = node_affinity([expression("x", "Exists")], [expression("y", "Exists")])
    assert broken_rules(pod("p", affinity=either), node("n1", {"y": ""})) == []


@pytest.mark.parametrize(("cpu", "broken"), [("1", []), ("1001m", ["resources"])])
def test_room_is_exact_and_counts_nominated_pods(cpu, broken):
    others = pod("old", node="n1", cpu=2), pod("next", cpu=1, status={"nominatedNodeName": "n1"})
    assert broken_rules(pod("p", cpu=cpu), node("n1", cpu=4), *others) == broken


def test_an_overcommitted_node_still_takes_a_pod_that_asks_for_nothing():
    old = pod("old", node="n1", cpu=9)
    assert broken_rules(pod("p", cpu="0"), node("n1"), old) == []
    assert broken_rules(pod("p"), node("n1", pods=1), old) == ["resources"]


@pytest.mark.parametrize(
    ("theirs", "broken"),
    [
        ({}, ["hostPorts"]),
        ({"hostIP": "10.0.0.1"}, ["hostPorts"]),
        ({"hostIP": "10.0.0.2"}, []),
        ({"protocol": "UDP"}, []),
    ],
)
def test_host_ports(theirs, broken):
    old = pod("old", node="n1", containers=[{"ports": [{"hostPort": 80, **theirs}]}])
    incoming = pod("p", containers=[{"ports": [{"hostPort": 80, "hostIP": "10.0.0.1"}]}])
    assert broken_rules(incoming, node("n1"), old) == broken
