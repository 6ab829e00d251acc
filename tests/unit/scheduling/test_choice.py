from hypothesis import given
from hypothesis import strategies as st

from extender.config import Settings
from extender.model.kinds import NODES, PODS
from extender.scheduling.choice import NodeSearch, result_of
from extender.scheduling.placement import Placement
from tests.lab.flavors import pool_node
from tests.lab.objects import pod, term
from tests.lab.records import cluster_of, put, record

NAMES = [f"n{index}" for index in range(7)]
WEB = {"app": "web"}


def test_full_nodes_are_not_asked_again_until_reopened():
    cluster = cluster_of(*(pool_node(f"n{index}", "a", cpu=1) for index in range(300)))
    search, big = NodeSearch(cluster, Settings()), record(pod("big", cpu=2))
    assert len(list(search.find(big))) > 5
    assert list(search.find(record(pod("alike", cpu=2, namespace="other")))) == []
    assert result_of(search.find(big)) == (None, "node(s) had insufficient cpu")

    put(cluster, pool_node("n200", "a", cpu=2))
    search.reopen("n200")
    assert result_of(search.find(big)).node == "n200"


def test_a_node_that_fills_between_steps_is_not_returned():
    cluster = cluster_of(*(pool_node(name, "a", cpu=1) for name in NAMES), pool_node("last", "a"))
    steps = NodeSearch(cluster, Settings()).find(record(pod("p", WEB, cpu=2, apart=[term(WEB)])))
    next(steps)
    put(cluster, pod("rival", WEB, node="last"))
    assert result_of(steps).node is None


@given(
    st.lists(st.tuples(st.sampled_from("nNpPPf"), st.sampled_from(NAMES), st.integers(1, 3), st.booleans()))
)
def test_a_long_lived_search_agrees_with_judging_every_node(events):
    cluster = cluster_of(*(pool_node(name, "a", cpu=1) for name in NAMES))
    search = NodeSearch(cluster, Settings())
    for action, name, cpu, flag in events:
        before = cluster.nodes.get(name)
        if action in "nN":
            put(cluster, pool_node(name, "ab"[flag], cpu=cpu)) if action == "N" else cluster.delete(
                NODES, name
            )
            search.node_changed(name, before, cluster.nodes.get(name))
        elif action in "pP":
            put(cluster, pod(name, WEB, node=name, cpu=cpu)) if action == "P" else cluster.delete(
                PODS, f"default/{name}"
            )
            search.reopen(name)
        asking = record(pod("p", WEB, cpu=cpu, nodeSelector={"pool": "a"}, apart=[term(WEB, "pool")] * flag))
        feasible = list(Placement(asking, cluster, Settings()).feasible())
        assert result_of(search.find(asking)).node in (feasible or [None])
