"""Which tallies are kept, and for how long. test_indexes.py checks the answers at large."""

import pytest

from extender.cluster.index import match_counts
from extender.model.kinds import PODS
from tests.lab.objects import ZONE, expression, namespace, node, pod, term
from tests.lab.records import cluster_of, record

MANY = 2 * match_counts.WARM_SLICE + 1


def query_of(affinity_term):
    return (record(pod("asking", apart=[affinity_term])).spec.anti_affinity[0].selector,)


@pytest.fixture
def cluster():
    pods = (pod(f"p{i}", {"tenant": f"t{i % 100}"}, node="n1") for i in range(MANY))
    return cluster_of(namespace("default", {"env": "prod"}), node("n1", zone="a"), *pods)


def test_a_wide_query_is_counted_in_slices_while_pods_come_and_go(cluster):
    matches, everyone = cluster.matches, query_of(term({}))
    slices = matches.warm(everyone)
    next(slices)
    cluster.delete(PODS, "default/p0")  # not counted yet
    cluster.delete(PODS, f"default/p{MANY - 1}")  # counted already
    cluster.put(record(pod("late", node="n1")))
    assert len(list(slices)) == 2
    assert matches.count(everyone, ZONE) == {"a": MANY - 1}
    assert list(matches.warm(everyone)) == []


def test_a_namespace_emptied_and_relabelled_during_a_warm_up_leaves_no_trace(cluster):
    matches = cluster.matches
    prod = query_of(term({}, namespaceSelector={"matchLabels": {"env": "prod"}}))
    others = [record(pod(f"q{i}", namespace="other", node="n1")) for i in range(MANY)]
    for each in others:
        cluster.put(each)
    next(matches.warm(prod))
    for each in others:
        cluster.delete(PODS, each.key)
    cluster.put(record(namespace("other", {"env": "prod"})))
    assert matches.count(prod, ZONE) == {"a": MANY}


def test_tenants_that_each_exclude_themselves_share_one_tally(cluster):
    matches = cluster.matches
    for tenant in range(1, 50):
        others = query_of(term({}, expressions=[expression("tenant", "NotIn", f"t{tenant}")]))
        assert matches.count(others, ZONE) == {"a": MANY - MANY // 100}
    assert len(matches._tallies) == 1


def test_a_tally_goes_after_a_whole_period_unused(cluster):
    matches = cluster.matches
    matches.count(query_of(term({})), ZONE)
    matches.drop_unused()
    assert len(matches._tallies) == 1
    matches.drop_unused()
    assert not matches._tallies


def test_a_narrow_query_looks_only_at_pods_with_its_label(cluster):
    assert cluster.matches.at_most(query_of(term({"tenant": "t7"}))) == MANY // 100
    assert cluster.matches.at_most(query_of(term(None))) == 0


def test_large_tenants_share_the_wide_tally_unless_they_span_many_nodes(monkeypatch):
    monkeypatch.setattr(match_counts, "SUBTRACT_UP_TO", 2)
    nodes = [node(f"n{i}", zone="a") for i in range(3)]
    pooled = [pod(f"p{i}", {"tenant": "pooled"}, node="n0") for i in range(MANY)]
    spread = [pod(f"s{i}", {"tenant": "spread"}, node=f"n{i % 3}") for i in range(30)]
    matches = cluster_of(*nodes, *pooled, *spread).matches
    for tenant, others, has_own_tally in (("pooled", 30, False), ("spread", MANY, True)):
        query = query_of(term({}, expressions=[expression("tenant", "NotIn", tenant)]))
        list(matches.warm(query))
        assert matches.count(query, ZONE) == {"a": others}
        assert (query in matches._tallies) == has_own_tally
