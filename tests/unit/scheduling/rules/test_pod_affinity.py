import pytest

from extender.config import Settings
from extender.model.node import Namespace
from extender.scheduling.placement import UNKNOWN_NODE, Placement
from extender.scheduling.rules.pod_affinity import (
    NO_COMPANION,
    REPELLED,
    REPELS,
    UNKNOWN_NAMESPACE,
)
from tests.lab.objects import ZONE, expression, namespace, node, pod, selector, term
from tests.lab.records import cluster_of, record, refused_by_filter

NODES = [node("a1", zone="a"), node("a2", zone="a"), node("blank", zone=""), node("bare")]
NAMES = ["a1", "a2", "blank", "bare"]
WEB, DB = {"app": "web"}, {"app": "db"}


def refusals(incoming, *others, names=NAMES):
    return refused_by_filter(incoming, cluster_of(*NODES, *others), names)


def test_anti_affinity_holds_both_ways_across_a_domain():
    apart = [term(WEB, ZONE)]
    assert refusals(pod("new", apart=apart), pod("old", WEB, node="a1")) == {"a1": REPELS, "a2": REPELS}
    assert refusals(pod("new", WEB), pod("old", node="a1", apart=apart)) == {"a1": REPELLED, "a2": REPELLED}


def test_an_empty_label_is_a_domain_and_a_missing_one_is_not():
    others = pod("x", WEB, node="blank"), pod("y", WEB, node="bare")
    assert refusals(pod("new", apart=[term(WEB, ZONE)]), *others) == {"blank": REPELS}


def test_affinity_needs_one_pod_that_matches_every_term():
    incoming = pod("new", near=[term(DB, ZONE), term({"tier": "back"}, ZONE)])
    halves = pod("x", DB, node="a1"), pod("y", {"tier": "back"}, node="a1")
    whole = pod("z", DB | {"tier": "back"}, node="blank")
    assert refusals(incoming, *halves, whole) == dict.fromkeys(["a1", "a2", "bare"], NO_COMPANION)


def test_only_the_first_of_a_group_may_go_anywhere():
    incoming = pod("new", WEB, near=[term(WEB, ZONE)])
    assert refusals(incoming).keys() == {"bare"}
    assert refusals(incoming, pod("old", WEB, node="a1")).keys() == {"bare", "blank"}


@pytest.mark.parametrize(("priority", "refused"), [(0, {"a1": REPELS}), (1, {})])
def test_a_nominated_pod_counts_on_its_node_against_equals_and_lessers(priority, refused):
    nominee = pod("next", WEB, status={"nominatedNodeName": "a1"})
    assert refusals(pod("new", priority=priority, apart=[term(WEB, ZONE)]), nominee) == refused


def test_a_nominated_pod_is_no_companion():
    nominee = pod("next", DB, status={"nominatedNodeName": "a1"})
    assert refusals(pod("new", near=[term(DB)]), nominee).keys() == set(NAMES)


def test_a_negative_namespace_selector_means_what_it_says():
    outside_prod = term(WEB, namespaceSelector={"matchExpressions": [expression("env", "NotIn", "prod")]})
    spaces = namespace("live", {"env": "prod"}), namespace("test")
    pods = pod("x", WEB, namespace="live", node="a1"), pod("y", WEB, namespace="test", node="a2")
    assert refusals(pod("new", apart=[outside_prod]), *spaces, *pods) == {"a2": REPELS}


def test_what_is_not_known_cannot_pass_a_required_rule():
    in_prod = term(WEB, namespaceSelector={"matchLabels": {"env": "prod"}})
    stranger = pod("x", WEB, namespace="unseen", node="a1")
    assert refusals(pod("new", apart=[in_prod]), stranger) == dict.fromkeys(NAMES, UNKNOWN_NAMESPACE)
    assert refusals(pod("new", apart=[term(WEB)]), names=["new-node"]) == {"new-node": UNKNOWN_NODE}
    assert refusals(pod("new"), names=["new-node"]) == {}


def test_a_lagging_namespace_cannot_pass_required_affinity_either():
    known, stranger = namespace("default", {"env": "prod"}), pod("x", WEB, namespace="unseen", node="a1")
    in_prod = term(WEB, ZONE, namespaceSelector=selector({"env": "prod"}))
    outside_test = term(WEB, ZONE, namespaceSelector=selector(None, expression("env", "NotIn", "test")))
    unknown = dict.fromkeys(NAMES, UNKNOWN_NAMESPACE)
    assert refusals(pod("seems-first", WEB, near=[in_prod]), known, stranger) == unknown
    assert refusals(pod("new", near=[outside_test]), known, stranger) == unknown
    sure = pod("y", WEB, node="blank")
    assert refusals(pod("new", near=[in_prod]), known, stranger, sure).keys() == {"a1", "a2", "bare"}


def test_a_gone_namespace_has_no_labels_but_only_for_the_pods_that_it_left():
    in_prod = term(WEB, namespaceSelector=selector({"env": "prod"}))
    left = pod("left", WEB, namespace="gone", uid="old")
    cluster = cluster_of(*NODES, left, pod("loner", node="a1", apart=[in_prod]))
    cluster.put(Namespace.gone("gone"))
    assert refused_by_filter(left, cluster, NAMES) == {}
    recreated = pod("left", WEB, namespace="gone", uid="new")
    assert refused_by_filter(recreated, cluster, NAMES) == dict.fromkeys(NAMES, UNKNOWN_NAMESPACE)


def test_evicting_the_only_companion_breaks_affinity():
    cluster = cluster_of(*NODES, pod("db", DB, node="a1"))
    affinity = Placement.of(record(pod("new", near=[term(DB, ZONE)])), cluster, Settings())
    assert affinity.survives(cluster.nodes["a1"], [])
    assert not affinity.survives(cluster.nodes["a1"], [cluster.pods["default/db"]])
