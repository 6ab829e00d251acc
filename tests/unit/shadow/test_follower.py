"""Decisions that a test writes into the store, with a clock that it moves."""

import pytest

from extender.config import parse_settings
from extender.model.kinds import NODES, PODS
from extender.shadow.case import FINDINGS
from extender.shadow.follower import Follower, ListedStore
from tests.lab import volumes
from tests.lab.clock import FakeClock
from tests.lab.devices import claim_template, device_class, from_template, gpus, resource_slice
from tests.lab.objects import (
    IMAGE,
    ZONE,
    disruption_budget,
    namespace,
    node,
    pod,
    preferred,
    priority_class,
    runtime_class,
    spread,
    taint,
    term,
    toleration,
)
from tests.lab.records import put

WEB, DB = {"app": "web"}, {"app": "db"}
NO_ROOM = "0/2 nodes are available: 2 Insufficient cpu."
MINIMUM = "preemption-toleration.scheduling.x-k8s.io/minimum-preemptable-priority"
FOR_EVER = {"preemption-toleration.scheduling.x-k8s.io/toleration-seconds": "-1"}


class Stage:
    def __init__(self, *objects, config=None, schedulers=()):
        self.store, self.clock, self._findings = ListedStore(), FakeClock(), []
        put(self.store, namespace("default"), node("n1", zone="a"), node("n2", zone="b"), *objects)
        self.follower = Follower(
            self.store, parse_settings(config or {}), self.clock, schedulers, self._findings.append
        )
        self.wait(5)

    def put(self, *objects):
        for each in objects:
            self.clock.seconds += 0.01
            put(self.store, each)

    def delete(self, name):
        self.clock.seconds += 0.01
        self.store.delete(PODS, f"default/{name}")

    def bind(self, made, to, *meanwhile):
        self.put(made, *meanwhile, made | {"spec": made["spec"] | {"nodeName": to}})

    def fail(self, made, message=NO_ROOM):
        self.put(made, with_condition(made, "PodScheduled", "False", "Unschedulable", message))

    def evict(self, made):
        self.put(with_condition(made, "DisruptionTarget", "True", "PreemptionByScheduler"))
        self.delete(made["metadata"]["name"])

    def wait(self, seconds=15, *, confirmed=True):
        for _ in range(seconds * 2):
            self.clock.seconds += 0.5
            self.follower.look_again()
            self.follower.close_cases(self.clock.seconds if confirmed else 0)

    def findings(self):
        self.wait()
        return [(FINDINGS[each.decision], each.pod.name, each.rule) for each in self._findings]

    def counted(self, outcome):
        return sum(count for (_, each), count in self.follower.counts.items() if each == outcome)


def with_condition(made, *values):
    return made | {
        "status": {"conditions": [dict(zip(("type", "status", "reason", "message"), values, strict=False))]}
    }


@pytest.mark.parametrize(
    ("spec", "rule"),
    [
        ({"apart": [term(WEB)]}, "podAntiAffinity"),
        ({"near": [term(DB)]}, "podAffinity"),
        ({"topologySpreadConstraints": [spread(WEB)]}, "topologySpread"),
        (
            {"annotations": {"kube-extender.dev/max-per-domain": "1"}, "apart": [preferred(term(WEB))]},
            "maxPerDomain",
        ),
        ({"cpu": 5}, "resources"),
        ({"claims": ["data"]}, "volumes"),
    ],
)
def test_a_broken_rule_is_reported_once(spec, rule):
    stage, made = Stage(), pod("new", WEB, **spec)
    stage.put(*volumes.bound("data", on=(ZONE, "b")), pod("old", WEB, node="n1"))
    stage.bind(made, "n1")
    stage.put(pod("new", WEB, node="n1", status={"phase": "Running"}, **spec))
    assert stage.findings() == [("wouldRefuse", "new", rule)]


def test_a_pod_created_on_its_node_answers_only_for_anti_affinity():
    stage = Stage(pod("old", WEB, node="n1"))
    stage.put(pod("large", node="n1", cpu=9), pod("near", node="n1", apart=[term(WEB)]))
    assert stage.findings() == [("wouldRefuse", "near", "podAntiAffinity")]


def test_it_follows_only_the_schedulers_named():
    stage = Stage(schedulers=["other"])
    stage.bind(pod("large", cpu=9), "n1")
    assert (stage.findings(), stage.follower.counts.total()) == ([], 0)


@pytest.mark.parametrize(
    ("spec", "meanwhile"),
    [
        ({}, node("n1", zone="a", taints=[taint("late")])),
        ({"cpu": 3}, pod("static", node="n1", cpu=3)),
        ({"apart": [term(DB)]}, pod("old", DB, node="n1")),
        ({"apart": [term({"app": "far"}, ZONE)]}, node("n2", zone="a")),
        ({"near": [term(DB)]}, pod("assumed", DB)),
        ({"topologySpreadConstraints": [spread(WEB)]}, pod("assumed", WEB)),
    ],
    ids=["tainted", "filled", "relabelled", "moved", "companion on its way", "replica on its way"],
)
def test_what_changed_after_the_decision_is_no_finding(spec, meanwhile):
    stage = Stage(pod("old", WEB, node="n1"), pod("far", {"app": "far"}, node="n2"))
    stage.bind(pod("new", WEB, **spec), "n1", meanwhile)
    assert (stage.findings(), stage.counted("raced")) == ([], 1)


def test_a_companion_that_left_after_the_decision_is_no_finding():
    stage, made = Stage(pod("db", DB, node="n1")), pod("new", near=[term(DB)])
    stage.put(made)
    stage.delete("db")
    stage.bind(made, "n1")
    assert (stage.findings(), stage.counted("raced")) == ([], 1)


def test_a_case_waits_for_a_watch_that_lags():
    stage = Stage(node("n1", taints=[taint("old")]))
    stage.bind(pod("new"), "n1")
    stage.wait(8, confirmed=False)
    stage.put(node("n1"))
    assert (stage.findings(), stage.counted("raced")) == ([], 1)


def test_gaps_are_counted():
    stage = Stage(pod("old", WEB, node="n1"))
    stage.store.begin_relist(PODS, 0)
    stage.bind(pod("listed", apart=[term(WEB)]), "n1")
    stage.store.observe(PODS, 0)
    stage.bind(pod("stale", cpu=9), "n2")
    stage.wait(40, confirmed=False)
    assert (stage.findings(), stage.counted("gap")) == ([], 2)


def test_a_binding_to_a_node_without_a_free_device_is_found():
    stage = Stage(device_class(), claim_template(), resource_slice("n1", gpus(1)))
    stage.wait(40)
    for name in ("n1", "n2"):
        stage.bind(pod(f"on-{name}", **from_template()), name)
    stage.wait(40)
    assert (len(stage.findings()), stage.counted("agreed")) == (1, 1)


def test_what_is_unchecked_is_counted():
    stage = Stage()
    stage.bind(pod("gang", schedulingGroup={"podGroupName": "g"}), "n1")
    stage.fail(
        pod("barred"), "0/2 nodes are available: 2 node(s) didn't match scheduler-enforced node affinity."
    )
    assert (stage.findings(), stage.counted("unchecked")) == ([], 2)


def test_a_pod_left_unschedulable_is_reported_once():
    stage = Stage()
    stage.fail(pod("large", cpu=9))
    stage.fail(pod("small", cpu=1))
    stage.wait()
    stage.fail(pod("small", cpu=1), NO_ROOM + " Again.")
    assert stage.findings() == [("wouldPlace", "small", None)]


@pytest.mark.parametrize("name", ["n1", "n2"])
def test_the_node_that_it_would_be_placed_on_is_the_one_with_its_image(name):
    having = node(name)
    having["status"]["images"] = [{"names": [IMAGE], "sizeBytes": 2**32}]
    stage = Stage(having)
    stage.fail(pod("small", cpu=1))
    assert stage.findings() == [("wouldPlace", "small", None)]
    assert [each.node for each in stage._findings] == [name]


def test_a_runtime_class_that_gains_a_toleration_would_place_its_pods():
    tainted = [node(name, taints=[taint("box")]) for name in ("n1", "n2")]
    stage = Stage(*tainted, runtime_class("box"))
    stage.fail(pod("boxed", runtimeClassName="box"))
    assert stage.findings() == []
    stage.put(runtime_class("box", tolerations=[toleration("box")]))
    assert stage.findings() == [("wouldPlace", "boxed", None)]


def test_the_scheduler_gets_its_backoff_to_use_room_that_has_just_opened():
    stage, made = Stage(pod("old", node="n1", cpu=4), pod("other", node="n2", cpu=4)), pod("new", cpu=1)
    stage.put(made)
    stage.wait(60)
    stage.delete("old")
    stage.fail(made)
    stage.wait(10)
    stage.put(pod("new", cpu=1, node="n1"))
    assert stage.findings() == []


@pytest.mark.parametrize("woken", [True, False])
def test_a_pod_that_comes_to_fit_is_reported_only_if_it_is_never_woken(woken):
    stage = Stage(pod("old", WEB, node="n1"), pod("other", WEB, node="n2"))
    stage.fail(pod("new", apart=[term(WEB)]))
    stage.wait(60)
    stage.delete("old")
    stage.wait(10)
    if woken:
        stage.put(pod("new", apart=[term(WEB)], node="n1"))
    stage.wait(60)
    assert stage.findings() == ([] if woken else [("wouldPlace", "new", None)])
    assert stage.follower.counts.total() == 2


def test_a_pod_that_waits_for_its_volume_holds_room_unseen():
    waiting = [volumes.storage_class("late"), volumes.claim("data", "late", selected="n1")]
    stage = Stage(*waiting, pod("other", node="n2", cpu=4), pod("db", cpu=4, claims=["data"]))
    stage.fail(pod("new", cpu=1))
    stage.wait(70)
    assert (stage.findings(), stage.counted("raced")) == ([], 1)


@pytest.mark.parametrize(("priority", "spared"), [(100, True), (500, False), (2_000_000_000, False)])
def test_a_victim_is_spared_only_from_those_that_it_is_protected_against(priority, spared):
    victim = pod("victim", node="n1", priority=1, priorityClassName="safe")
    stage = Stage(priority_class("safe", 1, annotations={MINIMUM: "500", **FOR_EVER}), victim)
    stage.put(pod("urgent", priority=priority), pod("bystander", priority=50), pod("elsewhere", priority=900))
    stage.evict(victim)
    stage.put(pod("urgent", priority=priority, status={"nominatedNodeName": "n1"}))
    assert stage.findings() == [("wouldSpare", "victim", "protection")] * spared


@pytest.mark.parametrize(
    ("allowed", "setting", "spared"),
    [(0, "bestEffort", ""), (0, "strict", "ab"), (1, "strict", "b"), (2, "strict", "")],
)
def test_victims_beyond_a_strict_budget(allowed, setting, spared):
    def budget(left):
        return disruption_budget("web", WEB, maxUnavailable=1, status={"disruptionsAllowed": left})

    victims = [pod(name, WEB, node="n1") for name in "ab"]
    stage = Stage(budget(allowed), *victims, config={"preemption": {"disruptionBudgets": setting}})
    stage.put(pod("urgent", priority=100))
    stage.evict(victims[0])
    stage.put(budget(0))  # its watch is ahead of that of the pods
    stage.evict(victims[1])
    assert stage.findings() == [("wouldSpare", name, "disruptionBudget") for name in spared]


@pytest.mark.parametrize(
    ("allowances", "policy", "spared"), [([0], "AlwaysAllow", False), ([0], None, True), ([5, 5], None, True)]
)
def test_an_unready_victim_is_judged_as_the_eviction_api_would(allowances, policy, spared):
    budgets = [
        disruption_budget(f"b{i}", WEB, unhealthyPodEvictionPolicy=policy, status={"disruptionsAllowed": n})
        for i, n in enumerate(allowances)
    ]
    victim = pod("victim", WEB, node="n1")
    stage = Stage(*budgets, victim, config={"preemption": {"disruptionBudgets": "strict"}})
    stage.put(pod("urgent", priority=100))
    stage.evict(victim)
    assert stage.findings() == [("wouldSpare", "victim", "disruptionBudget")] * spared


def test_a_node_that_is_not_known_yet_is_no_finding():
    stage = Stage()
    stage.store.delete(NODES, "n1")
    stage.bind(pod("new"), "n1")
    assert (stage.findings(), stage.counted("raced")) == ([], 1)


def test_a_companion_whose_node_changed_zone_meanwhile_explains_a_binding():
    stage = Stage(node("n3", zone="a"), pod("db", DB, node="n3"))
    stage.bind(pod("new", near=[term(DB, ZONE)]), "n1", node("n3", zone="b"))
    assert (stage.findings(), stage.counted("raced")) == ([], 1)


def test_a_pod_that_waits_for_its_volume_was_not_left_unschedulable():
    stage = Stage(volumes.storage_class("late"), claim := volumes.claim("data", "late"))
    stage.fail(pod("new", claims=["data"]))
    claim["metadata"]["annotations"] = {"volume.kubernetes.io/selected-node": "n1"}
    stage.put(claim)
    assert (stage.findings(), stage.counted("raced")) == ([], 1)


@pytest.mark.parametrize(("seconds", "found"), [("60", [("wouldSpare", "low", "delay")]), ("0", [])])
def test_a_patient_preemptor_would_have_spared_its_victim(seconds, found):
    patient = priority_class("patient", 9, annotations={"kube-extender.dev/preempt-after-seconds": seconds})
    stage = Stage(patient, low := pod("low", node="n1"))
    stage.put(pod("urgent", priority=9, priorityClassName="patient"))
    stage.evict(low)
    assert stage.findings() == found
