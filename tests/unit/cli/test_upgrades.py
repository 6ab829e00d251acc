"""Managed upgrades, and what stops an autoscaler from draining a node."""

import time

import pytest

from extender.model.staying import DO_NOT_DISRUPT, SAFE_TO_EVICT, SAFE_VOLUMES, SCALE_DOWN_DISABLED
from extender.util.text import timestamp
from tests.lab import volumes
from tests.lab.command_line import answer, run
from tests.lab.objects import (
    HOSTNAME,
    ZONE,
    daemon_set,
    deployment,
    disruption_budget,
    node,
    running,
    stateful_set,
)
from tests.lab.pools import GROUP, autoscaler_status, group, launched, node_claim, node_pool

BUDGET = disruption_budget("web", {"app": "web"}, maxUnavailable=1)
SCRATCH = [{"name": "scratch", "emptyDir": {}}]
STATUS = autoscaler_status(group("eks-web-1", 2))


def drain(snapshot, cluster, *arguments):
    return answer("simulate", "drain", *arguments, *snapshot(*cluster))


def annotated(obj, annotations):
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


def test_a_surge_gives_a_full_pool_room_in_each_zone(snapshot):
    apps = [
        running(deployment(f"web-{z}", 2, {"app": "web"}, cpu=2, nodeSelector={ZONE: z}), f"n{z}", f"n{z}")
        for z in "ab"
    ]
    cluster = [node("na", zone="a"), node("nb", zone="b"), *apps[0], *apps[1], BUDGET]
    statuses = [drain(snapshot, cluster, "na", "nb", "--batch", 1, "--surge", n)["exit"] for n in range(3)]
    assert statuses == [1, 1, 0]


def test_a_surge_node_has_its_daemons(snapshot):
    cluster = [
        node("n1"),
        *running(daemon_set("agent", cpu=1), "n1"),
        *running(deployment("web", 1, cpu=3), "n1"),
    ]
    assert drain(snapshot, cluster, "n1", "--surge", 1)["exit"] == 0
    cluster[-1]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "3500m"
    assert drain(snapshot, cluster, "n1", "--surge", 1)["exit"] == 1


@pytest.mark.parametrize(("place", "status"), [((HOSTNAME, "n1"), 1), ((ZONE, "a"), 0)])
def test_a_replaced_node_comes_back_without_its_local_volumes(snapshot, place, status):
    database = running(stateful_set("db", 1, claims=["data"]), "n1")
    cluster = [node("n1", zone="a"), node("n2", zone="b"), *volumes.bound("data", on=place), *database]
    assert drain(snapshot, cluster, "n1", "n2", "--batch", 1)["exit"] == 0
    found = drain(snapshot, cluster, "n1", "n2", "--batch", 1, "--replace")
    assert (found["exit"], [each["to"] for each in found["moves"]]) == (status, ["(new n1)"] * (not status))


def stops(snapshot, cluster, *arguments):
    found = drain(snapshot, cluster, "n1", *arguments)
    return found["exit"], " | ".join(each["cause"] for each in found["stopsAutoscaler"])


def web(annotations=None, **spec):
    [made] = running(deployment("web", 1, **spec), "n1")
    made["status"]["startTime"] = timestamp(time.time() - 3600)
    return annotated(made, annotations or {})


@pytest.mark.parametrize(("value", "holds"), [("true", 1), ("1h30m", 1), ("30m", 0), ("false", 0), ("0s", 0)])
def test_do_not_disrupt_stops_karpenter_and_not_kubectl(snapshot, value, holds):
    cluster = [launched("n1"), launched("n2"), web({DO_NOT_DISRUPT: value})]
    cause = f"a pod has {DO_NOT_DISRUPT}" * holds
    assert stops(snapshot, cluster) == (0, cause)
    assert stops(snapshot, cluster, "--replace") == (3 * holds, cause)
    text = run("simulate", "drain", "n1", *snapshot(*cluster)).stdout
    assert (
        text.count(f"This stops Karpenter, though not kubectl: {cause}\n  default/web-5d8-0 on n1") == holds
    )


def test_a_grace_period_lets_an_upgrade_through(snapshot):
    claim = node_claim(first := launched("n1"), terminationGracePeriod="1h")
    status, cause = stops(
        snapshot, [first, claim, launched("n2"), web({DO_NOT_DISRUPT: "true"})], "--replace"
    )
    assert (status, "only for the terminationGracePeriod" in cause) == (0, True)


@pytest.mark.parametrize(
    ("budget", "status", "cause"),
    [
        ({"nodes": "0"}, 3, "allows no disruption"),
        ({"nodes": "0%", "reasons": ["Empty"]}, 0, "allows no disruption of Empty nodes"),
        (
            {"nodes": "0", "schedule": "@daily", "duration": "8h"},
            0,
            "allows no disruption for 8h from each @daily (UTC)",
        ),
    ],
)
def test_a_pools_own_budget_is_named(snapshot, budget, status, cause):
    cluster = [launched("n1"), launched("n2"), web(), node_pool("general", disruption={"budgets": [budget]})]
    assert stops(snapshot, cluster, "--replace") == (status, f"a budget of the pool general {cause}")


def test_the_default_budget_is_slower_than_the_batch(snapshot):
    cluster = [launched("n1"), launched("n2"), launched("n3"), web(), node_pool("general")]
    slower = "A budget of the pool general lets Karpenter take only 1 node at a time"
    assert slower in drain(snapshot, cluster, "n1", "n2", "--batch", 2)["warnings"]
    assert slower not in drain(snapshot, cluster, "n1", "n2", "--batch", 1)["warnings"]


@pytest.mark.parametrize(
    ("resident", "cause"),
    [
        (web(), ""),
        (web({SAFE_TO_EVICT: "false"}), 'safe-to-evict: "false"'),
        (web(volumes=SCRATCH), "local storage"),
        (web(volumes=[{"name": "logs", "hostPath": {"path": "/var/log"}}]), "local storage"),
        (web(volumes=[{"name": "fast", "emptyDir": {"medium": "Memory"}}]), ""),
        (web({SAFE_VOLUMES: "other,scratch"}, volumes=SCRATCH), ""),
        (web({SAFE_TO_EVICT: "true"}, volumes=SCRATCH), ""),
        (web(volumes=SCRATCH, priority=-11), ""),
        (web(namespace="kube-system"), "kube-system"),
        (web({DO_NOT_DISRUPT: "true"}), ""),
        (*running(daemon_set("agent", volumes=SCRATCH), "n1"), ""),
    ],
)
def test_what_stops_cluster_autoscaler_is_named(snapshot, resident, cause):
    status, found = stops(
        snapshot, [node("n1", {GROUP: "web"}), node("n2", {GROUP: "web"}), STATUS, resident]
    )
    assert (status, bool(found), cause in found) == (0, bool(cause), True)


def test_local_storage_stops_nothing_where_no_autoscaler_runs(snapshot):
    assert stops(snapshot, [node("n1"), node("n2"), web(volumes=SCRATCH)]) == (0, "")


@pytest.mark.parametrize("mark", [DO_NOT_DISRUPT, SCALE_DOWN_DISABLED])
def test_a_marked_node_is_named(snapshot, mark):
    assert stops(snapshot, [annotated(node("n1"), {mark: "true"}), node("n2"), web()]) == (
        0,
        f"the node has {mark}",
    )
