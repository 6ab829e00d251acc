from extender.config import AffinitySettings, Settings
from extender.scheduling.rule import Cycle
from extender.scheduling.scores.pod_preferences import POD_AFFINITY, affinity_scores
from tests.lab.objects import ZONE, node, pod, preferred, term
from tests.lab.records import cluster_of, record

WEB, DB = {"app": "web"}, {"app": "db"}
NAMES = ["a1", "a2", "b1", "bare"]
CLUSTER = [
    *(node("a1", zone="a"), node("a2", zone="a"), node("b1", zone="b"), node("bare")),
    pod("db-0", DB, node="a1", apart=[preferred(term(WEB), 7)]),
    pod("db-1", DB, node="a1"),
    pod("sidekick", node="b1", near=[term(WEB, ZONE)]),
]


def affinity_totals(incoming, view, settings, names):
    return list(POD_AFFINITY.raw(Cycle(incoming, view, Settings(affinity=settings)), names))


def judged(function, incoming, names=NAMES, **settings):
    return function(record(incoming), cluster_of(*CLUSTER), AffinitySettings(**settings), names)


def test_both_sides_terms_add_up_for_each_matching_pod():
    incoming = pod("new", WEB, near=[preferred(term(DB, ZONE), 10)])
    assert judged(affinity_totals, incoming, hard_pod_affinity_weight=3) == [13, 20, 3, 0]


def test_scores_are_scaled_over_the_nodes_offered():
    incoming = pod("new", WEB)
    assert judged(affinity_scores, incoming) == [0, 9, 10, 9]
    assert judged(affinity_scores, incoming, ["a2", "bare"]) == [0, 0]
    assert judged(affinity_scores, incoming, []) == []


def test_ignoring_existing_pods_applies_only_to_a_pod_without_preferences():
    ignoring = {"ignore_preferred_terms_of_existing_pods": True}
    assert judged(affinity_totals, pod("new", WEB), **ignoring) == [0, 0, 0, 0]
    assert judged(affinity_totals, pod("new", WEB, near=[preferred(term(None))]), **ignoring) == [-7, 0, 1, 0]
