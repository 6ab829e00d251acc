import pytest

from extender.scheduling.rules.max_per_domain import AT_CAP, MAX_PER_DOMAIN
from tests.lab.objects import ZONE, node, pod, preferred, term
from tests.lab.records import cluster_of, refused_by_filter

NAMES = ["a1", "a2", "blank", "bare"]
WEB, DB = {"app": "web"}, {"app": "db"}


def refusals(incoming, *others):
    nodes = [node(name, zone=zone) for name, zone in zip(NAMES, ["a", "a", "", None], strict=True)]
    return refused_by_filter(incoming, cluster_of(*nodes, *others), NAMES)


@pytest.mark.parametrize(("labels", "cap", "full"), [(WEB, "2", True), (WEB, "3", False), (DB, "2", False)])
def test_max_per_domain_counts_the_pod_itself_if_it_matches(labels, cap, full):
    incoming = pod("new", labels, annotations={MAX_PER_DOMAIN: cap}, apart=[preferred(term(WEB, ZONE))])
    others = pod("x", WEB, node="a1"), pod("y", WEB, node="a2")
    assert refusals(incoming, *others) == ({"a1": AT_CAP, "a2": AT_CAP} if full else {})


@pytest.mark.parametrize(
    ("cap", "apart", "words"),
    [("0", [preferred(term(WEB))], "not a positive integer"), ("2", [term(WEB)], "no preferred")],
)
def test_a_max_per_domain_that_cannot_apply_refuses_every_node(cap, apart, words):
    found = refusals(pod("new", annotations={MAX_PER_DOMAIN: cap}, apart=apart))
    assert [words in found[name].message for name in NAMES] == [True] * 4
