"""Manifests as charts really write them."""

import pytest

from tests.lab import volumes
from tests.lab.command_line import answer, first_line, run
from tests.lab.objects import (
    HOSTNAME,
    daemon_set,
    deployment,
    job,
    limit_range,
    manifest,
    node,
    pod,
    quota,
    running,
    spread,
    stateful_set,
    taint,
    term,
)

WEB = {"app": "web"}
NODES = [node(f"n{number}") for number in (1, 2, 3)]
ON_PORT_80 = {
    "hostNetwork": True,
    "containers": [{"name": "main", "ports": [{"containerPort": 80, "hostPort": 80}]}],
}


def autoscaler(least, most=9):
    spec = {
        "scaleTargetRef": {"kind": "Deployment", "name": "web"},
        "minReplicas": least,
        "maxReplicas": most,
    }
    return manifest("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)


@pytest.mark.parametrize(
    ("in_cluster", "in_input", "replicas"),
    [
        ([], [], 1),
        ([], [autoscaler(4)], 4),
        ([autoscaler(4)], [], 4),
        ([autoscaler(4)], [autoscaler(2)], 2),
        (running(deployment("web", 3), "n1", "n2", None), [autoscaler(2)], 3),
        ([deployment("web", 2), *running(deployment("web", 2), "n1", "n2", "n3")], [], 2),
        ([deployment("web", 0)], [autoscaler(2)], 0),
        ([deployment("web", 7)], [autoscaler(2, 5)], 5),
    ],
)
def test_without_replicas(snapshot, in_cluster, in_input, replicas):
    found = answer("explain", *snapshot(*NODES, *in_cluster), manifests=[deployment("web", None), *in_input])
    assert found["workloads"][0]["replicas"] == replicas


def test_a_stateful_set_without_replicas_keeps_those_that_have_no_pod_yet(snapshot):
    cluster = snapshot(*NODES, stateful_set("db", 3), *running(stateful_set("db", 3), "n1"))
    assert answer("explain", *cluster, manifests=[stateful_set("db", None)])["workloads"][0]["replicas"] == 3


def test_a_daemon_set_gets_a_pod_on_each_node_that_its_tolerations_open(snapshot):
    cordoned = node("cordoned", unschedulable=True, taints=[taint("node.kubernetes.io/unschedulable")])
    offline = node("offline", taints=[taint("node.kubernetes.io/network-unavailable")])
    cluster = snapshot(node("full", cpu=0), cordoned, offline, node("gpu", taints=[taint("gpu")]))

    def placed(**spec):
        return [
            each["placedOn"]
            for each in answer("explain", *cluster, manifests=[daemon_set("agent", **spec)])["pods"]
        ]

    assert placed() == ["cordoned", "full"]
    assert placed(hostNetwork=True) == ["cordoned", "full", "offline"]
    assert placed(cpu=1) == ["cordoned", None]
    assert (
        "does not fit its node, full"
        in run("explain", *cluster, manifests=[daemon_set("agent", cpu=1)]).stdout
    )
    assert (
        "so it has no pods"
        in run("explain", *cluster, manifests=[daemon_set("agent", nodeSelector=WEB)]).stdout
    )


def test_a_surging_daemon_set_deadlocks_on_its_own_host_port(snapshot):
    surging = daemon_set("edge", surge=1, unavailable=0, **ON_PORT_80)
    cluster = snapshot(*NODES, *running(surging, "n1", "n2", "n3"))
    result = run("explain", *cluster, manifests=[surging])
    assert (result.exit_code, result.stdout.splitlines()[0]) == (
        1,
        "DaemonSet default/edge: the rollout deadlocks at step 1.",
    )
    assert "Set maxSurge: 0 and maxUnavailable: 1" in result.stdout
    assert first_line("explain", *cluster, manifests=[daemon_set("edge", **ON_PORT_80)]) == (
        0,
        "DaemonSet default/edge: the rollout finishes in 3 steps.",
    )
    assert (
        "maxUnavailable must be set to 0"
        in first_line("explain", *cluster, manifests=[daemon_set("edge", surge=1)])[1]
    )


def test_cron_jobs_and_replication_controllers_are_judged(snapshot):
    nightly = manifest(
        "batch/v1",
        "CronJob",
        "nightly",
        spec={"schedule": "@daily", "jobTemplate": {"spec": job("x", 4, cpu=3)["spec"]}},
    )
    template = deployment("legacy", 1, cpu=3)["spec"]["template"]
    legacy = manifest("v1", "ReplicationController", "legacy", spec={"replicas": 5, "template": template})
    found = answer("explain", *snapshot(*NODES), manifests=[nightly, legacy])
    assert [
        (each["kind"], each["replicas"], each["placed"], each["warnings"]) for each in found["workloads"]
    ] == [
        ("CronJob", 4, 3, []),
        ("ReplicationController", 5, 3, []),
    ]


def test_other_kinds_that_make_pods_are_named(snapshot):
    others = [
        manifest("kyverno.io/v1", "Policy", "limits", spec={"pattern": {"containers": [{"name": "*"}]}}),
        deployment("ancient", 1) | {"apiVersion": "extensions/v1beta1"},
        manifest("postgresql.cnpg.io/v1", "Cluster", "pg", spec={"instances": 3}),
        manifest("v1", "ConfigMap", "settings", data={"replicas": "3"}),
    ]
    found = answer("explain", *snapshot(*NODES), manifests=[pod("p"), *others])
    named = [cause.split()[:2] for cause in found["unknown"]]
    assert (found["exit"], named) == (3, [["Deployment", "ancient"], ["Cluster", "pg"]])


def test_a_limit_range_supplies_requests_and_refuses_what_is_out_of_bounds(snapshot):
    cluster = snapshot(*NODES, limit_range("usual", {"type": "Container", "default": {"cpu": "3"}}))
    assert first_line("explain", *cluster, manifests=[deployment("web", 5)]) == (
        1,
        "Deployment default/web: 3 of 5 replicas can be placed.",
    )
    assert first_line("explain", *cluster, manifests=[deployment("web", 5, namespace="ops")])[0] == 0
    assert first_line("explain", *cluster, manifests=[pod("p", cpu=4)]) == (
        1,
        "default/p is refused by LimitRange default/usual: "
        "container main requests 4 cpu, above the default limit of 3.",
    )


@pytest.mark.parametrize("used", [None, {"requests.cpu": "2"}])
def test_a_quota_with_no_room_for_the_surge_is_named(snapshot, used):
    web = deployment("web", 2, cpu=1)
    cluster = snapshot(*NODES, *running(web, "n1", "n2"), quota("team", {"requests.cpu": "2"}, used=used))
    lines = run("explain", *cluster, manifests=[web]).stdout.splitlines()
    assert (
        lines[0]
        == "Deployment default/web: the rollout deadlocks at step 1, because of ResourceQuota default/team."
    )
    assert "requests.cpu is at 2 of 2, and it needs 1" in lines[2]
    assert lines[-3:-1] == [
        "In ResourceQuota default/team, raise requests.cpu to 3.",
        "Set maxUnavailable: 1, so that old pods make way first.",
    ]
    assert first_line("explain", *cluster, manifests=[web, quota("team", {"requests.cpu": "3"})])[0] == 0


def test_a_quota_counts_the_claims_of_a_stateful_set(snapshot):
    cluster = snapshot(*NODES, volumes.storage_class("late"), quota("disks", {"requests.storage": "2Gi"}))
    found = answer(
        "explain", *cluster, manifests=[stateful_set("db", 3, templates=[volumes.claim("data", "late")])]
    )
    assert [each["cause"] for each in found["pods"]][1:] == [
        None,
        "is refused by ResourceQuota default/disks: requests.storage is at 2Gi of 2Gi, and it needs 1Gi",
    ]


@pytest.mark.parametrize(
    ("mode", "spec", "stalls"),
    [
        ("ReadWriteOnce", {}, True),
        ("ReadWriteMany", {}, False),
        ("ReadWriteOnce", {"unavailable": 1}, False),
        ("ReadWriteOnce", {"nodeSelector": {HOSTNAME: "n1"}}, False),
    ],
)
def test_a_rollout_stalls_if_the_new_pod_can_land_away_from_the_disk(snapshot, mode, spec, stalls):
    web = deployment("web", 1, claims=["disk"], **spec)
    result = run(
        "explain", *snapshot(*NODES, *volumes.bound("disk", mode=mode), *running(web, "n1")), manifests=[web]
    )
    assert result.exit_code == stalls
    assert ("stalls at step 1, because of the ReadWriteOnce claim default/disk" in result.stdout) == stalls
    assert ("Set strategy.type: Recreate" in result.stdout) == stalls


def test_honoring_taints_is_offered_only_if_it_helps(snapshot):
    web = deployment("web", 7, cpu=1, topologySpreadConstraints=[spread(WEB, HOSTNAME)])
    tainted = node("control", taints=[taint("control-plane")])
    helped = answer("explain", *snapshot(*NODES, tainted), manifests=[web])["workloads"][0]
    assert (helped["placed"], "nodeTaintsPolicy: Honor" in helped["fixes"][0]) == (3, True)
    assert (
        answer("explain", *snapshot(*NODES, tainted, node("full", cpu=0)), manifests=[web])["workloads"][0][
            "fixes"
        ]
        == []
    )


def test_a_stateful_sets_update_stops_at_the_first_pod_that_is_stuck(snapshot):
    # Were the other old pods gone too, both new ones would fit.
    cluster = snapshot(node("n1", cpu=4), *running(stateful_set("db", 2, cpu=2), "n1", "n1"))
    assert (
        first_line("explain", *cluster, manifests=[stateful_set("db", 2, cpu=2, apart=[term(WEB)])])[0] == 0
    )
    shrinking = (
        running(stateful_set("db", 1, cpu=3), "n1") + running(stateful_set("db", 2, cpu=1), "n1", "n1")[1:]
    )
    assert (
        first_line(
            "explain", *snapshot(node("n1", cpu=4), *shrinking), manifests=[stateful_set("db", 2, cpu=2)]
        )[0]
        == 1
    )


def test_stray_fields_and_unknown_schedulers_draw_warnings(snapshot):
    web = deployment("web", 1, nodeselector=WEB, schedulerName="batch")
    [warned, unserved] = answer("explain", *snapshot(*NODES), manifests=[web])["workloads"][0]["warnings"]
    assert warned == "spec.template.spec: 'nodeselector' is ignored; did you mean nodeSelector?"
    assert "no running pod names batch" in unserved
