import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.config import Settings
from extender.model.kinds import NODES, PODS
from extender.scheduling.choice import NodeChooser, sample_size
from extender.scheduling.diagnosis import diagnose
from extender.scheduling.placement import Placement
from extender.scheduling.rules.resources import Resources
from extender.util.steps import result_of
from tests.lab.flavors import pool_node
from tests.lab.objects import expression, node, pod, preferred, preferred_nodes, taint, term
from tests.lab.records import cluster_of, put, record

NAMES = [f"n{index}" for index in range(7)]
WEB = {"app": "web"}


def chosen(manifest, *objects, **options):
    return result_of(NodeChooser(cluster_of(*objects), Settings()).choose(record(manifest), **options)).node


@pytest.fixture
def judged(monkeypatch):
    """The nodes whose room has been worked out."""
    names, refused = [], Resources.refused
    monkeypatch.setattr(Resources, "refused", lambda rule, some: names.extend(some) or refused(rule, some))
    return names


@pytest.mark.parametrize(
    ("spec", "others"),
    [
        (
            {"affinity": preferred_nodes(expression("disk", "Exists"))},
            [node("a"), node("b", {"disk": "ssd"})],
        ),
        ({}, [node("a", cpu=64, taints=[taint("spot", effect="PreferNoSchedule")]), node("b")]),
        ({"cpu": 1}, [node("a"), node("b"), pod("busy", node="a", cpu=2)]),
        ({"cpu": 1, "memory": "4Gi"}, [node("a", cpu=2, memory="400Gi"), node("b")]),
        ({"near": [preferred(term(WEB))]}, [node("a"), node("b"), pod("web", WEB, node="b", cpu=1)]),
    ],
    ids=["node affinity", "taints", "least allocated", "balanced", "pod affinity"],
)
def test_each_default_score_counts(spec, others):
    assert chosen(pod("p", **spec), *others) == "b"


def test_assumed_pods_count_in_the_scores():
    assert chosen(pod("p"), node("a"), node("b"), assumed=[record(pod("soon", node="a", cpu=1))]) == "b"


def test_a_big_cluster_is_sampled_as_stock_would_and_each_sample_follows_the_last(judged):
    assert list(map(sample_size, (50, 1000, 5000, 20_000))) == [100, 420, 500, 1000]
    chooser = NodeChooser(cluster_of(*(node(f"n{index:04}") for index in range(1000))), Settings())
    assert [result_of(chooser.choose(record(pod("p")))).node for _ in range(2)] == ["n0000", "n0420"]
    assert len(judged) < 1000


def test_full_nodes_are_not_judged_again_until_they_change(judged):
    cluster = cluster_of(*(pool_node(f"n{index}", "a", cpu=1) for index in range(300)))
    chooser, big = NodeChooser(cluster, Settings()), record(pod("big", cpu=2))
    assert len(list(chooser.choose(big))) > 1
    judged.clear()
    alike = record(pod("alike", cpu=2, namespace="other"))
    assert result_of(chooser.choose(alike))[:2] == (None, "node(s) had insufficient cpu")
    put(cluster, pool_node("n200", "a", cpu=2))
    assert (result_of(chooser.choose(big)).node, judged) == ("n200", ["n200"])


def test_a_node_that_fills_between_steps_is_not_returned():
    cluster = cluster_of(
        pool_node("first", "a"), *(pool_node(f"n{index}", "a", cpu=1) for index in range(300))
    )
    steps = NodeChooser(cluster, Settings()).choose(record(pod("p", WEB, cpu=2, apart=[term(WEB)])))
    next(steps)
    put(cluster, pod("rival", WEB, node="first"))
    assert result_of(steps).node is None


@given(
    st.lists(st.tuples(st.sampled_from("nNpPPq"), st.sampled_from(NAMES), st.integers(1, 3), st.booleans()))
)
def test_a_long_lived_chooser_agrees_with_judging_every_node(events):
    cluster = cluster_of(*(pool_node(name, "a", cpu=1) for name in NAMES))
    chooser = NodeChooser(cluster, Settings())
    for action, name, cpu, flag in events:
        asking = pod("p", WEB, cpu=cpu, nodeSelector={"pool": "a"}, apart=[term(WEB, "pool")] * flag)
        if action == "N":
            put(cluster, pool_node(name, "ab"[flag], cpu=cpu))
        elif action == "P":
            put(cluster, pod(name, WEB, node=name, cpu=cpu))
        elif action == "q":
            put(cluster, pod("p" if flag else "other", cpu=cpu, status={"nominatedNodeName": name}))
        else:
            cluster.delete(*((NODES, name) if action == "n" else (PODS, f"default/{name}")))
        for each in map(record, (asking, pod("twin", cpu=cpu, nodeSelector={"pool": "a"}))):
            placement = Placement.of(each, cluster, Settings())
            feasible, names = placement.feasible(), list(cluster.nodes)
            assert result_of(chooser.choose(each)).node in (feasible or [None])
            found = result_of(diagnose(each, cluster, Settings(), chooser.verdicts))
            assert (found.fitting, found.refused) == (set(feasible), placement.first_refused(names))
            assert found.resolvable == set(names) - set(feasible) - placement.unresolvable(names)
