"""Nodes that stop answering, and the Jobs that lose pods."""

import pytest

from tests.lab.command_line import answer, run
from tests.lab.objects import (
    ZONE,
    daemon_set,
    deployment,
    disruption_budget,
    job,
    node,
    priority_class,
    running,
    spread,
    stateful_set,
    taint,
    toleration,
    unreachable,
)

WEB = {"app": "web"}
ZONES = [node(f"n{index}", zone=zone) for index, zone in enumerate("abc")]
GRACEFUL = {"terminationGracePeriodSeconds": 30}


def exits(*arguments):
    """As the nodes stop answering, and once they are deleted."""
    return tuple(answer("simulate", "outage", *arguments, *more)["exit"] for more in ((), ["--deleted"]))


@pytest.mark.parametrize(("policy", "while_there"), [("Ignore", 1), ("Honor", 0)])
def test_a_dead_zone_counts_for_spread_until_its_nodes_are_deleted(snapshot, policy, while_there):
    web = deployment("web", 3, topologySpreadConstraints=[spread(WEB, nodeTaintsPolicy=policy)], **GRACEFUL)
    assert exits("n0", *snapshot(*ZONES, *running(web, "n0", "n1", "n2"))) == (while_there, 0)


def test_a_stateful_sets_pod_is_not_replaced_and_the_answer_says_what_deleting_would_change(snapshot):
    cluster = snapshot(*ZONES, *running(stateful_set("db", 2, **GRACEFUL), "n0", "n1"))
    found = answer("simulate", "outage", "n0", *cluster)
    assert [each["pod"] for each in found["unreplaced"]] == ["default/db-0"]
    assert (found["exit"], found["ifDeleted"]) == (1, {"succeeds": True, "pending": []})
    assert "If the Nodes are deleted, all come back." in run("simulate", "outage", "n0", *cluster).stdout


def test_a_pod_without_a_grace_period_needs_no_kubelet_to_end(snapshot):
    assert exits("n0", *snapshot(*ZONES, *running(stateful_set("db", 1), "n0"))) == (0, 0)


@pytest.mark.parametrize(("seconds", "while_there"), [(None, 1), (600, 0)])
def test_a_pod_that_tolerates_it_for_ever_stays_on_the_dead_node(snapshot, seconds, while_there):
    stays = toleration("node.kubernetes.io/unreachable", effect="NoExecute", tolerationSeconds=seconds)
    pods = running(deployment("web", 1, tolerations=[stays]), "n0")
    assert exits("n0", *snapshot(*ZONES, *pods)) == (while_there, 0)


@pytest.mark.parametrize(
    ("lost", "size", "while_there"), [(2, 3, 0), (3, 4, 1), (3, 6, 0), (4, 4, 0), (40, 51, 0)]
)
def test_nothing_is_evicted_while_most_of_a_small_zone_is_down(snapshot, lost, size, while_there):
    nodes = [node("other", zone="b"), *(node(f"n{index}", zone="a") for index in range(size))]
    cluster = snapshot(*nodes, *running(deployment("web", 1), "n0"))
    assert exits(*(f"n{index}" for index in range(lost)), *cluster) == (while_there, 0)


def test_those_that_lose_everything_come_first_and_then_a_lost_quorum(snapshot):
    pods = [
        *running(deployment("api", 4), "n0", "n0", "n0", "n1"),
        *running(deployment("etcd", 3), "n0", "n0", "n1"),
        *running(deployment("solo", 1), "n0"),
    ]
    cluster = snapshot(*ZONES, *pods, disruption_budget("quorum", {"app": "etcd"}, minAvailable=2))
    found = answer("simulate", "outage", "-l", f"{ZONE}=a", *cluster)["workloads"]
    assert [(each["name"], each["belowBudget"]) for each in found] == [
        ("default/solo", None),
        ("default/etcd", "default/quorum"),
        ("default/api", None),
    ]


def test_a_low_pod_may_be_replaced_before_an_important_one_takes_its_place(snapshot):
    low = running(deployment("low", 1, cpu=3, nodeSelector={ZONE: "b"}), "n3")
    high = running(deployment("high", 1, cpu=2, priority=9), "n3")
    cluster = snapshot(node("n1", zone="b"), node("n2", cpu=2), node("n3", zone="b", cpu=5), *low, *high)
    assert exits("n3", *cluster) == (3, 3)


def test_a_drain_of_a_dead_node_hangs_and_of_an_unready_one_may(snapshot):
    pods = running(deployment("web", 1, **GRACEFUL), "n3")
    found = answer("simulate", "drain", "n3", *snapshot(*ZONES, unreachable(node("n3")), *pods))
    assert (found["exit"], found["unending"]) == (1, ["default/web-5d8-0"])
    unready = node("n3", taints=[taint("node.kubernetes.io/not-ready")])
    assert answer("simulate", "drain", "n3", *snapshot(*ZONES, unready, *pods))["exit"] == 3


@pytest.mark.parametrize(("unavailable", "status"), [(1, 1), (2, 0)])
def test_a_daemon_on_a_dead_node_counts_against_max_unavailable(snapshot, unavailable, status):
    old = daemon_set("agent", **GRACEFUL)
    pods = [*running(old, "n0", "n1", "n2"), running(old, *["n3"] * 4, ready=False)[3]]
    new = daemon_set("agent", cpu=1, unavailable=unavailable, **GRACEFUL)
    found = answer(
        "simulate", "apply", *snapshot(*ZONES, unreachable(node("n3")), old, *pods), manifests=[new]
    )
    assert (found["exit"], found["workloads"][0]["waitsFor"]) == (status, ["default/agent-3"] * status)
    assert any("maxUnavailable: 2" in each for each in found["fixes"]) == bool(status)


def on_disruption(action):
    return {
        "podFailurePolicy": {"rules": [{"action": action, "onPodConditions": [{"type": "DisruptionTarget"}]}]}
    }


def on_exit(*codes):
    rule = {"action": "FailJob", "onExitCodes": {"operator": "In", "values": codes}}
    return {"podFailurePolicy": {"rules": [rule]}}


JOBS = {
    "no retries": ({"backoffLimit": 0}, 0, 1),
    "one retry, and two pods": ({"backoffLimit": 1}, 0, 1),
    "two retries": ({"backoffLimit": 2}, 0, 0),
    "the default, nearly used up": ({"backoffLimit": None}, 5, 1),
    "the default": ({"backoffLimit": None}, 4, 0),
    "disruptions are ignored": ({"backoffLimit": 0, **on_disruption("Ignore")}, 0, 0),
    "disruptions are fatal": (on_disruption("FailJob"), 0, 1),
    "an exit code of its own is fatal": (on_exit(42), 0, 0),
    "being killed is fatal": (on_exit(137), 0, 3),
    "no retries for an index": ({"backoffLimit": None, "backoffLimitPerIndex": 0}, 0, 1),
    "one retry for each index": ({"backoffLimit": None, "backoffLimitPerIndex": 1}, 0, 0),
}


@pytest.mark.parametrize("case", JOBS)
def test_whether_an_eviction_fails_a_job_for_good(snapshot, case):
    limits, failed, status = JOBS[case]
    made = job("train", 2) | {"status": {"failed": failed}}
    made["spec"] |= limits
    found = answer("simulate", "drain", "n0", *snapshot(*ZONES, made, *running(made, "n0", "n0")))
    assert (found["exit"], [each["job"] for each in found["failedJobs"]]) == (
        status,
        ["default/train"] * (status == 1),
    )


def test_a_job_that_the_dump_lacks_may_fail(snapshot):
    found = answer("simulate", "drain", "n0", *snapshot(*ZONES, *running(job("train", 1), "n0")))
    assert (found["exit"], "backoffLimit" in found["unknown"][0]) == (3, True)


def test_a_release_that_preempts_a_jobs_last_chance_is_a_no(snapshot):
    made = job("train", 1, cpu=3)
    made["spec"]["backoffLimit"] = 0
    urgent = deployment("urgent", 1, cpu=3, priorityClassName="high", nodeSelector={ZONE: "a"})
    cluster = snapshot(*ZONES, made, *running(made, "n0"), priority_class("high", 9))
    found = answer("simulate", "apply", *cluster, manifests=[urgent])
    assert (found["exit"], found["failedJobs"][0]["cause"]) == (
        1,
        "its backoffLimit is 0, and this is failure 1",
    )


def test_a_job_that_waits_for_its_pods_end_waits_for_ever_on_a_dead_node(snapshot):
    made = job("train", 1)
    made["spec"] |= on_disruption("Ignore")
    assert exits("n0", *snapshot(*ZONES, made, *running(made, "n0"))) == (1, 0)
