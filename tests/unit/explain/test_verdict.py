"""The reasons given for each node, and what a pod would evict."""

import pytest

from extender.config import Settings, parse_settings
from extender.explain.verdict import judge
from extender.scheduling.neighbours import MAX_NAMED
from extender.scheduling.rules.max_per_domain import MAX_PER_DOMAIN
from extender.simulate.scheduler import Simulation
from tests.lab.objects import ZONE, disruption_budget, node, pod, preferred, taint, term
from tests.lab.records import cluster_of, record

WEB = {"app": "web"}
NOMINATED = {"nominatedNodeName": "n1"}
PORT_80 = [{"ports": [{"hostPort": 80}]}]


def verdict(incoming, *others, **settings):
    cluster = cluster_of(node("n1", zone="a"), node("n2", zone="a"), node("n3", zone="b"), *others)
    asking, settings = record(incoming), parse_settings(settings)
    return judge(asking, cluster, settings, Simulation(cluster, settings, now=0).place(asking).plan)


@pytest.mark.parametrize(
    ("incoming", "blocker", "summary"),
    [
        (
            pod("p", apart=[term(WEB, ZONE)]),
            pod("x", WEB, node="n2"),
            "its own anti-affinity to pods with app=web",
        ),
        (pod("p", WEB), pod("x", node="n2", apart=[term(WEB, ZONE)]), "other pods' anti-affinity"),
        (pod("p", apart=[term(WEB)]), pod("x", WEB, status=NOMINATED), "its own anti-affinity"),
        (pod("p", WEB), pod("x", status=NOMINATED, apart=[term(WEB)]), "other pods' anti-affinity"),
        (pod("p", cpu=1), pod("x", cpu=4, status=NOMINATED), "insufficient cpu: it needs 1"),
        (pod("p", containers=PORT_80), pod("x", node="n1", containers=PORT_80), "host port 80/TCP is taken"),
        (
            pod("p", WEB, annotations={MAX_PER_DOMAIN: "1"}, apart=[preferred(term(WEB, ZONE))]),
            pod("x", WEB, node="n2"),
            "its max-per-domain of 1",
        ),
        (
            pod("p", WEB, topologySpreadConstraints=[term(WEB, ZONE, maxSkew=1)]),
            pod("x", WEB, node="n2"),
            "its spread of pods with app=web",
        ),
    ],
)
def test_the_blocking_pod_is_named_with_whose_term_it_is(incoming, blocker, summary):
    found = verdict(incoming, blocker, pod("bystander", node="n1"))
    [reason] = found.rejected["n1"]
    assert reason.summary.startswith(summary)
    assert [each.name for each in reason.pods] == ["x"]
    assert "n3" in found.scores


def test_a_crowd_of_blockers_is_cut_short():
    crowd = [pod(f"x{i}", WEB, node=f"n{i % 3 + 1}") for i in range(90)]
    [reason] = verdict(pod("p", apart=[term(WEB, ZONE)]), *crowd).rejected["n3"]
    assert [each.node for each in reason.pods] == ["n3"] * MAX_NAMED


def test_affinity_says_whether_the_label_or_the_companion_is_missing():
    rejected = verdict(pod("p", near=[term(WEB, ZONE)]), node("bare")).rejected
    assert rejected["bare"][0].summary.startswith(f"no label {ZONE}")
    assert rejected["n1"][0].summary.endswith("none runs anywhere")


def test_the_best_node_comes_first():
    found = verdict(pod("p", near=[preferred(term(WEB))]), pod("x", WEB, node="n2"))
    assert list(found.scores.items()) == [("n2", 10), ("n1", 0), ("n3", 0)]


FULL = [
    pod(f"on-n{i}", WEB, node=f"n{i}", cpu=4, priority=priority) for i, priority in ((1, 5), (2, 1), (3, 9))
]


def test_a_pod_that_fits_nowhere_would_evict_the_least_important():
    eviction = verdict(pod("p", cpu=1, priority=7), *FULL).prospect.eviction
    assert (eviction.node, [victim.name for victim in eviction.victims]) == ("n2", ["on-n2"])


@pytest.mark.parametrize(
    ("spec", "obstacle"),
    [
        ({"cpu": 1, "priority": 7, "preemptionPolicy": "Never"}, "preemptionPolicy is Never"),
        ({"cpu": 1, "priority": 1}, "no running pod has a priority below its 1"),
        ({"cpu": 5, "priority": 7}, "on no node"),
        ({"cpu": 1, "priority": 7}, "default/on-n1 is protected by PodDisruptionBudget default/web"),
    ],
)
def test_or_is_told_why_it_may_not(spec, obstacle):
    strict = {"disruptionBudgets": "strict"}
    prospect = verdict(pod("p", **spec), *FULL, disruption_budget("web", WEB), preemption=strict).prospect
    assert prospect.eviction is None
    assert obstacle in prospect.obstacle


@pytest.mark.parametrize(
    ("effect", "cpu", "rules"), [("NoSchedule", 1, []), ("NoExecute", 9, ["taints", "resources"])]
)
def test_a_named_node_is_judged_as_its_kubelet_would(effect, cpu, rules):
    cluster = cluster_of(node("n1", taints=[taint("k", effect=effect)]), node("n2"), pod("x", WEB, node="n1"))
    rejected = judge(record(pod("p", node="n1", cpu=cpu, apart=[term(WEB)])), cluster, Settings()).rejected
    assert [reason.rule for reason in rejected.get("n1", [])] == rules
    assert [reason.rule for reason in rejected["n2"]] == ["nodeName"]
