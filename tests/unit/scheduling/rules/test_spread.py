import pytest

from extender.config import Settings
from extender.scheduling.placement import Placement
from tests.lab.objects import ZONE, node, pod, taint, term
from tests.lab.records import cluster_of, record

WEB = {"app": "web"}
ONE_EACH = [node("a", {"pool": "x"}, zone="a"), node("b", {"pool": "x"}, zone="b")]
ONE_EACH += [pod("in-a", WEB, node="a"), pod("in-b", WEB, node="b")]


def feasible(*more, labels=WEB, selects=WEB, spec=None, **constraint):
    spread = [term(selects, ZONE, **{"maxSkew": 1, **constraint})]
    incoming = record(pod("new", labels, topologySpreadConstraints=spread, **(spec or {})))
    return list(Placement.of(incoming, cluster_of(*ONE_EACH, *more), Settings()).feasible())


def test_the_emptiest_domain_sets_the_limit():
    empty = node("c", zone="c")
    assert feasible(empty, node("bare")) == ["c"]
    assert feasible(empty, maxSkew=2) == feasible(empty, labels={}) == ["a", "b", "c"]
    assert feasible(empty, whenUnsatisfiable="ScheduleAnyway") == ["a", "b", "c"]


def test_too_few_domains_count_as_an_empty_one():
    assert (feasible(minDomains=2), feasible(minDomains=3)) == (["a", "b"], [])


@pytest.mark.parametrize(("policy", "fits"), [(None, ["a", "b"]), ("Ignore", [])])
def test_node_affinity_policy(policy, fits):
    assert (
        feasible(node("c", zone="c"), spec={"nodeSelector": {"pool": "x"}}, nodeAffinityPolicy=policy) == fits
    )


@pytest.mark.parametrize(("policy", "fits"), [(None, []), ("Honor", ["a", "b"])])
def test_node_taints_policy(policy, fits):
    assert feasible(node("c", zone="c", taints=[taint("gpu")]), nodeTaintsPolicy=policy) == fits


def test_terminating_pods_and_other_namespaces_do_not_count_but_nominated_pods_do():
    leaving = pod("leaving", WEB, node="a")
    leaving["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    assert feasible(leaving, pod("stranger", WEB, namespace="ops", node="a")) == ["a", "b"]
    assert feasible(pod("next", WEB, status={"nominatedNodeName": "a"})) == ["b"]


def test_an_empty_selector_or_a_new_revision_counts_nobody():
    empty = node("c", zone="c")
    assert feasible(empty, selects={}) == ["a", "b", "c"]
    assert feasible(empty, labels=WEB | {"rev": "2"}, matchLabelKeys=["rev"]) == ["a", "b", "c"]
