"""Each promise about victims, kept under the real scheduler."""

from datetime import UTC, datetime

import pytest

from tests.lab import scheduler_config
from tests.lab.objects import disruption_budget, expression, node, node_affinity, pod, priority_class, term
from tests.lab.rest import wait_for_rest
from tests.lab.waiting import wait_for

TOLERATION = "preemption-toleration.scheduling.x-k8s.io/"
PROTECT_NEVER = {"preemption": {"protectNonPreempting": True}}
STRICT = {"preemption": {"disruptionBudgets": "strict"}}
BOTH_RELEASES = pytest.mark.parametrize("kubernetes_version", ["1.31", "1.34"])


@pytest.fixture(autouse=True)
def classes(api):
    api.create_all(
        [
            priority_class("batch", 1, preemptionPolicy="Never"),
            priority_class("low", 10),
            priority_class("high", 1000),
            priority_class("top", 5000),
        ]
    )


def resident(name, on, labels=None, *, cpu=2, priority="low", **spec):
    return pod(name, labels, node=on, cpu=cpu, priorityClassName=priority, **spec)


def preemptor(name="urgent", labels=None, *, cpu=2, priority="high", **spec):
    return pod(name, labels, cpu=cpu, priorityClassName=priority, **spec)


def running(api):
    return {p["metadata"]["name"] for p in api.list("Pod") if "deletionTimestamp" not in p["metadata"]}


def event(api, name, reason):
    return wait_for(lambda: next((e["message"] for e in api.events(name) if e["reason"] == reason), None))


def guarded(minimum, seconds):
    values = {"minimum-preemptable-priority": minimum, "toleration-seconds": seconds}
    return priority_class("guarded", 5, annotations={TOLERATION + k: str(v) for k, v in values.items()})


def test_a_protected_victim_is_swapped_for_another(lab, api):
    api.create_all([node("n1"), resident("job", "n1", priority="batch"), resident("web", "n1")])
    extender, _ = lab.start("offload", PROTECT_NEVER)
    api.create(preemptor())
    assert wait_for(lambda: api.node_of("urgent")) == "n1"
    assert running(api) == {"job", "urgent"}
    assert event(api, "urgent", "VictimsSpared") == "default/job is protected by its preemptionPolicy Never"
    assert extender.metric("kube_extender_preemptions_total", outcome="swapped") == 1


def test_a_veto_holds_against_all_but_a_system_critical_pod(lab, api):
    api.create_all([node("n1"), resident("job", "n1", cpu=4, priority="batch")])
    lab.start("offload", PROTECT_NEVER)
    api.create(preemptor())
    assert "default/job is protected" in event(api, "urgent", "PreemptionVetoed")
    assert running(api) == {"job", "urgent"}
    api.create(preemptor("network-agent", priority="system-node-critical"))
    assert wait_for(lambda: api.node_of("network-agent")) == "n1"


def test_a_class_protects_below_its_minimum_priority_and_not_at_it(lab, api):
    api.create(guarded(minimum=5000, seconds=-1))
    api.create_all([node("n1"), resident("db", "n1", cpu=4, priority="guarded")])
    lab.start()
    api.create(preemptor("below", cpu=4))
    assert "PriorityClass guarded from priorities below 5000" in event(api, "below", "PreemptionVetoed")
    assert "db" in running(api)
    api.create(preemptor("at", cpu=4, priority="top"))
    assert wait_for(lambda: api.node_of("at")) == "n1"


@pytest.mark.parametrize(
    ("config", "flags"),
    [
        (None, []),
        ({"preemption": {"evictForAffinity": "never"}}, ["--pod-max-in-unschedulable-pods-duration=5s"]),
    ],
    ids=["we try again", "the scheduler tries again"],
)
def test_a_timed_protection_ends(lab, api, config, flags):
    api.create(guarded(minimum=5000, seconds=8))
    api.create_all([node("n1"), resident("db", "n1", cpu=4, priority="guarded")])
    lab.start("offload", config, scheduler_flags=flags)
    scheduled = datetime.now(UTC).replace(microsecond=0)
    condition = {"type": "PodScheduled", "status": "True", "lastTransitionTime": scheduled.isoformat()}
    api.patch("Pod", "db", {"status": {"conditions": [condition]}}, subresource="status")
    api.create(preemptor())
    event(api, "urgent", "PreemptionVetoed")
    wait_for(lambda: "db" not in running(api), timeout=90)  # the scheduler looks every 30 s
    assert (datetime.now(UTC) - scheduled).total_seconds() >= 8
    assert wait_for(lambda: api.node_of("urgent")) == "n1"


def test_a_preemptor_that_came_while_we_were_down_is_not_stranded(lab, api):
    api.create_all([node("n1"), resident("web", "n1", cpu=4)])
    extender, _ = lab.start()
    extender.kill()
    api.create(preemptor())
    assert "connection refused" in wait_for(lambda: api.why_pending("urgent"))
    extender.start()
    assert wait_for(lambda: api.node_of("urgent")) == "n1"


def budgeted_replicas(lab, api, nodes, *, allowed):
    names = [f"web-{index}" for index in range(nodes)]
    api.create_all([node(f"n{index}") for index in range(nodes)])
    api.create_all([resident(name, f"n{i}", {"app": "web"}, cpu=4) for i, name in enumerate(names)])
    for name in names:
        api.mark_ready(name)
    api.create(disruption_budget("web", {"app": "web"}, minAvailable=nodes - allowed))
    lab.controller_manager("disruption")

    def counted():
        status = api.get("PodDisruptionBudget", "web")["status"]
        return (status["currentHealthy"], status["disruptionsAllowed"]) == (nodes, allowed)

    wait_for(counted)
    return set(names)


def test_best_effort_exceeds_a_budget_that_strict_respects(lab, api):
    replicas = budgeted_replicas(lab, api, 1, allowed=0)
    strict = lab.start("offload", STRICT)
    api.create(preemptor())
    assert "PodDisruptionBudget default/web" in event(api, "urgent", "PreemptionVetoed")
    assert replicas <= running(api)
    for process in strict:
        process.kill()
    lab.start("offload")
    assert wait_for(lambda: api.node_of("urgent")) == "n0"


def test_five_preemptors_against_a_budget_of_one_evict_one_pod(lab, api):
    replicas = budgeted_replicas(lab, api, 5, allowed=1)
    names = [f"urgent-{index}" for index in range(5)]
    api.create_all([preemptor(name, cpu=4) for name in names])
    lab.start("offload", STRICT)
    (winner,) = wait_for(lambda: api.placements().keys() & set(names))
    for name in set(names) - {winner}:
        event(api, name, "PreemptionVetoed")
    wait_for_rest(lab)
    assert len(replicas & running(api)) == 4


@BOTH_RELEASES
def test_affinity_alone_evicts_the_least_important_repelling_pod(lab, api):
    api.create(priority_class("lowest", 2))
    api.create_all([node("n1"), node("n2"), resident("bystander", "n2", cpu=1, priority="lowest")])
    api.create(resident("noisy-1", "n1", {"app": "noisy"}, cpu=1))
    api.create(resident("noisy-2", "n2", cpu=1, priority="lowest", apart=[term({"app": "quiet"})]))
    lab.start()
    api.create(preemptor("urgent", {"app": "quiet"}, apart=[term({"app": "noisy"})]))
    assert wait_for(lambda: api.node_of("urgent")) == "n2"
    assert running(api) == {"bystander", "noisy-1", "urgent"}
    assert "default/noisy-2 from node n2" in event(api, "urgent", "Preempting")
    assert "on node n2" in event(api, "noisy-2", "Preempted")


def test_affinity_and_room_together_evict_for_both(lab, api):
    api.create_all([node("n1"), resident("big", "n1", cpu=3), resident("small", "n1", cpu="100m")])
    api.create(resident("noisy", "n1", {"app": "noisy"}, cpu="100m"))
    lab.start()
    api.create(preemptor(apart=[term({"app": "noisy"})]))
    assert wait_for(lambda: api.node_of("urgent")) == "n1"
    assert running(api) == {"small", "urgent"}


def test_futile_and_forbidden_evictions_are_not_made(lab, api):
    api.create_all(
        [node("full", zone="a"), node("roomy", zone="a"), node("other", zone="a", unschedulable=True)]
    )
    residents = [
        resident("filler", "full", {"app": "noisy"}, cpu=4),
        resident("noisy", "roomy", {"app": "noisy"}, cpu=1),
        resident("far", "other", {"app": "noisy"}, cpu=1),
    ]
    api.create_all([*residents, priority_class("polite", 2000, preemptionPolicy="Never")])
    extender, _ = lab.start()
    # Victims come from one node, and the zone has a noisy pod on three.
    api.create(preemptor("by-zone", apart=[term({"app": "noisy"}, "topology.kubernetes.io/zone")]))
    api.create(preemptor("polite", priority="polite", apart=[term({"app": "noisy"})]))
    wait_for(lambda: api.why_pending("by-zone") and api.why_pending("polite"))
    assert extender.metric("kube_extender_preemptions_total", outcome="futile") >= 1
    wait_for_rest(lab)
    assert running(api) == {"filler", "noisy", "far", "by-zone", "polite"}


def test_evict_for_affinity_never_leaves_the_pod_waiting(lab, api):
    api.create_all([node("n1"), resident("noisy", "n1", {"app": "noisy"})])
    lab.start("offload", {"preemption": {"evictForAffinity": "never"}})
    api.create(preemptor(apart=[term({"app": "noisy"})]))
    assert "1 node(s) didn't match pod anti-affinity rules" in wait_for(lambda: api.why_pending("urgent"))
    wait_for_rest(lab)
    assert "noisy" in running(api)


@BOTH_RELEASES
@pytest.mark.parametrize("cpu", [1, 4], ids=["evicted by us", "evicted by the scheduler"])
def test_a_slow_victim_causes_no_second_eviction_even_across_a_restart(lab, api, cpu):
    slow = {"cpu": cpu, "terminationGracePeriodSeconds": 3600}
    api.create_all([node("n1"), node("n2")])
    api.create_all([resident(f"noisy-{name}", name, {"app": "noisy"}, **slow) for name in ("n1", "n2")])
    extender, scheduler = lab.start(podInitialBackoffSeconds=1, podMaxBackoffSeconds=1)
    api.create(preemptor(apart=[term({"app": "noisy"})]))
    (victim,) = wait_for(lambda: {"noisy-n1", "noisy-n2"} - running(api))
    conditions = api.get("Pod", victim)["status"]["conditions"]
    assert ("DisruptionTarget", "PreemptionByScheduler") in [(c["type"], c.get("reason")) for c in conditions]

    def attempts():
        return scheduler.metric("scheduler_schedule_attempts_total", result="unschedulable")

    for cycle in range(2):
        before = attempts()
        api.create(pod(f"passer-by-{cycle}", node="n1"))  # its deletion makes the scheduler try again
        api.delete("Pod", f"passer-by-{cycle}")
        wait_for(lambda before=before: attempts() > before)
        wait_for_rest(lab)
        assert len(running(api)) == 2
        if cycle == 0:
            extender.restart()
    api.delete("Pod", victim, gracePeriodSeconds=0)
    assert wait_for(lambda: api.node_of("urgent")) == victim.removeprefix("noisy-")
    assert len(running(api)) == 2


@pytest.mark.parametrize("cpu", [1, 4], ids=["in its way by affinity", "and by size"])
def test_nobody_is_evicted_from_a_node_that_the_profile_rules_out(lab, api, cpu, mode):
    api.create(priority_class("lowest", 2))
    api.create_all([node("allowed", {"pool": "ours"}), *(node(f"barred{index}") for index in range(4))])
    barred = [
        resident(f"noisy-{i}", f"barred{i}", {"app": "noisy"}, cpu=cpu, priority="lowest") for i in range(4)
    ]
    api.create_all([*barred, resident("noisy", "allowed", {"app": "noisy"}, cpu=cpu)])
    config = scheduler_config.ours(mode, lab.extender().url)
    unseen = node_affinity([expression("pool", "In", "ours")])["nodeAffinity"]
    config["profiles"][0]["pluginConfig"] = [{"name": "NodeAffinity", "args": {"addedAffinity": unseen}}]
    lab.scheduler(config)
    api.create(preemptor(apart=[term({"app": "noisy"})]))
    assert wait_for(lambda: api.node_of("urgent")) == "allowed"
    assert running(api) == {"urgent", *(f"noisy-{index}" for index in range(4))}


def test_a_preemptor_whose_place_was_taken_tries_again_beside_a_pod_that_never_ends(lab, api, mode):
    slow = {"terminationGracePeriodSeconds": 3600}
    api.create_all([node("n1"), resident("stuck", "n1", cpu="100m", **slow)])
    api.create(resident("noisy", "n1", {"app": "noisy"}, cpu=1, **slow))
    api.delete("Pod", "stuck")
    lab.start(mode)
    api.create(preemptor(apart=[term({"app": "noisy"})]))
    wait_for(lambda: "noisy" not in running(api))
    api.create(resident("intruder", "n1", {"app": "noisy"}, cpu=1))
    api.delete("Pod", "noisy", gracePeriodSeconds=0)
    assert wait_for(lambda: api.node_of("urgent")) == "n1"
    assert running(api) == {"urgent"}
