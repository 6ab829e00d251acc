"""`capacity`. tests/e2e has the real scheduler do what it says."""

from itertools import combinations

import pytest

from extender.explain.capacity import replicas
from extender.model.staying import DO_NOT_DISRUPT
from extender.render.text.capacity import overview_text
from tests.lab import devices, volumes
from tests.lab.command_line import answer, first_line, run
from tests.lab.objects import (
    HOSTNAME,
    ZONE,
    daemon_set,
    deployment,
    disruption_budget,
    job,
    node,
    pod,
    preferred,
    priority_class,
    quota,
    revised,
    running,
    spread,
    stateful_set,
    taint,
    term,
    toleration,
    unreachable,
)
from tests.lab.pools import ARCH, GROUP, autoscaler_event, autoscaler_status, group, launched, node_pool, only
from tests.lab.random_headroom import RandomHeadroom
from tests.lab.scattered import Scattered, passes

NODES = [node("n1", zone="a"), node("n2", zone="a"), node("n3", zone="b")]
OWN = {"app": "web"}
WEB = deployment("web", 2, cpu=1)


def headroom(snapshot, cluster, manifest):
    found = answer("capacity", *snapshot(*cluster), manifests=[manifest])
    return found["headroom"][0] | {"exit": found["exit"], "unknown": found["unknown"]}


@pytest.mark.parametrize(
    ("more", "spec", "fit", "stop"),
    [
        ([], {}, 12, "3 node(s) had insufficient cpu"),
        ([], {"cpu": None}, 330, "3 node(s) had too many pods"),
        ([], {"cpu": 5}, 0, "3 node(s) had insufficient cpu"),
        ([], {"apart": [term(OWN, ZONE)]}, 2, "3 node(s) didn't match pod anti-affinity rules"),
        ([], {"topologySpreadConstraints": [spread(OWN)]}, 9, "didn't match pod topology spread"),
        ([pod("early", cpu=3)], {}, 9, "insufficient cpu"),
        (
            [quota("q", {"requests.cpu": "7500m"})],
            {},
            7,
            "default/q: requests.cpu is at 7 of 7.5, and it needs 1",
        ),
        ([*volumes.bound("disk")], {"claims": ["disk"]}, 1, "the ReadWriteOnce claim default/disk"),
        (
            [
                devices.device_class("gpu"),
                devices.claim_template(),
                devices.resource_slice("n1", devices.gpus(3)),
            ],
            devices.from_template(),
            3,
            "3 node(s)",
        ),
    ],
)
def test_a_new_workload_fits_so_many_times(snapshot, more, spec, fit, stop):
    found = headroom(snapshot, [*NODES, *more], deployment("web", 50, **{"cpu": 1} | spec))
    assert (found["workload"], found["more"], found["exit"]) == ("default/web", fit, int(not fit))
    assert stop in " ".join(found["stops"])


@pytest.mark.parametrize("made", [pod("web", cpu=1), job("web", 2, cpu=1), stateful_set("web", 2, cpu=1)])
def test_any_kind_has_replicas(snapshot, made):
    assert headroom(snapshot, NODES, made)["more"] == 12


def test_a_daemon_set_has_none_to_add(snapshot):
    found = answer("capacity", *snapshot(*NODES), manifests=[daemon_set("agent"), WEB])
    assert [each["workload"] for each in found["headroom"]] == ["default/web"]
    assert "DaemonSet default/agent has no replicas to add, and is left out" in found["warnings"]


def test_a_running_workload_gets_more_and_a_new_template_first_replaces_it(snapshot):
    cluster = [*NODES, WEB, *running(WEB, "n1", "n2")]
    assert first_line("capacity", "deploy/web", *snapshot(*cluster)) == (
        0,
        "Deployment default/web: 10 more replicas fit, beside the 2 that it has.",
    )
    assert headroom(snapshot, cluster, deployment("web", 9, cpu=1))["more"] == 10
    assert headroom(snapshot, cluster, revised(WEB, cpu=2))["more"] == 4
    assert headroom(snapshot, cluster, revised(WEB, cpu=5))["stops"][0].startswith("it is never made, as")


def test_new_replicas_count_with_their_own_revision(snapshot):
    apart = deployment("web", 2, apart=[term(OWN, matchLabelKeys=["pod-template-hash"])])
    found = answer("capacity", "deploy/web", *snapshot(*NODES, apart, *running(apart, "n1", "n2")))
    assert found["headroom"][0]["more"] == 1


def test_an_ordered_set_adds_none_behind_a_pod_that_is_not_ready(snapshot):
    ordered = stateful_set("web", 1)
    ordered["spec"]["podManagementPolicy"] = "OrderedReady"
    found = headroom(snapshot, [*NODES, ordered, *running(ordered, "n1", ready=False)], ordered)
    assert (found["more"], found["stops"]) == (
        0,
        ["it is never made, as its controller first waits for default/web-0"],
    )


def test_nobody_is_evicted_for_headroom(snapshot):
    cluster = [node("n1"), pod("low", node="n1", cpu=3), priority_class("high", 9)]
    assert headroom(snapshot, cluster, deployment("web", 1, cpu=1, priorityClassName="high"))["more"] == 1


def test_a_count_that_rests_on_the_first_pods_zone_is_close(snapshot):
    found = headroom(snapshot, NODES, deployment("web", 1, cpu=1, near=[term(OWN, ZONE)]))
    assert (found["exit"], found["more"], found["close"]) == (3, 4, True)
    assert "from 4 to 8 more fit" in found["unknown"][0]


def test_room_on_a_dead_node_is_not_sure(snapshot):
    hardy = deployment("web", 1, cpu=1, tolerations=[toleration(None)])
    assert headroom(snapshot, [node("n1", cpu=64), unreachable(node("n2"))], hardy)["exit"] == 3


@pytest.mark.parametrize("seed", range(60))
def test_counting_agrees_with_placing(snapshot, monkeypatch, seed):
    case = RandomHeadroom(seed)
    monkeypatch.setattr("extender.explain.capacity.headroom.MOST_REPLAYS", 8)
    counted = headroom(snapshot, [*case.surroundings, *case.quotas], case.workload(1))
    monkeypatch.setattr(replicas, "count_replicas", lambda *_: None)
    placed = headroom(snapshot, [*case.surroundings, *case.quotas], case.workload(1))
    assert placed["more"] >= counted["more"] if counted["close"] else placed["more"] == counted["more"]


@pytest.mark.parametrize(
    ("pool", "spec", "more", "at_least", "answered"),
    [
        (node_pool("general", limits={"cpu": 17}), {}, 12, False, "yes"),
        (node_pool("general", limits={"cpu": 17}), {"apart": [term(OWN)]}, 3, False, "yes"),
        (node_pool("general", limits={"cpu": 4}), {}, 0, False, "no"),
        (node_pool("general"), {}, 48, True, "yes"),
        (node_pool("general", taints=[taint("other")]), {}, 0, False, "no"),
        (node_pool("general", only(ARCH, "arm64")), {}, 0, False, "unknown"),
    ],
)
def test_the_pools_could_add_so_many(snapshot, pool, spec, more, at_least, answered):
    found = headroom(snapshot, [launched("n1"), pool], deployment("web", 1, cpu=1, **spec))
    assert (found["fromPools"], found["fromPoolsAtLeast"], found["pools"][0]["answer"]) == (
        more,
        at_least,
        answered,
    )


def test_no_pool_grows_past_a_quota_or_for_a_rule_of_ours(snapshot):
    cluster = [launched("n1"), node_pool("general")]
    found = headroom(snapshot, [*cluster, quota("q", {"pods": 10})], WEB)
    assert (found["more"], found["fromPools"], found["fromPoolsAtLeast"]) == (4, 6, False)
    capped = deployment("web", 1, cpu=1, apart=[preferred(term(OWN))])
    capped["spec"]["template"]["metadata"]["annotations"] = {"kube-extender.dev/max-per-domain": "2"}
    found = headroom(snapshot, cluster, capped)
    assert (found["more"], found["fromPools"]) == (2, 0)


def test_use_is_by_pool_and_zone_and_scattered_room_is_counted(snapshot):
    cluster = [
        launched("n1"),
        launched("n2"),
        launched("n3", zone="b"),
        *running(deployment("w", 3, cpu=3), "n1", "n2", "n3"),
    ]
    found = answer("capacity", *snapshot(*cluster))
    rows = [
        (each["pool"], each["zone"], each["requested"]["cpu"], each["allocatable"]["cpu"])
        for each in found["use"]
    ]
    assert rows == [("general", "a", "6", "8"), ("general", "b", "3", "4")]
    assert [(each["fit"], each["fitInOnePiece"]) for each in found["scattered"]] == [(0, 1)]


def test_bars_are_for_a_terminal(snapshot, monkeypatch):
    cluster = snapshot(node("n1"), pod("p", node="n1", cpu=1))
    assert "█" not in run("capacity", *cluster).stdout
    monkeypatch.setattr(
        "extender.cli.capacity.overview_text", lambda result, bars: overview_text(result, bars=True)
    )
    assert f"{'█' * 5}{'░' * 15}  25%  1 of 4" in run("capacity", *cluster).stdout


def test_nodes_that_could_each_go_do_not_all_go_together(snapshot):
    cluster = snapshot(*NODES, *running(deployment("web", 3, cpu=2), "n1", "n2", "n3"))
    assert all(passes([name], cluster) for name in ("n1", "n2", "n3"))
    found = answer("capacity", *cluster)
    assert (len(found["removable"]), found["removableAtMost"]) == (1, 1)
    reasons = [each["reasons"] for each in found["nodes"] if not each["removable"]]
    assert (
        reasons == [[{"cause": "the nodes that stay have too little cpu free for its pods", "pod": None}]] * 2
    )


def _annotated(made, annotations):
    return made | {"metadata": made["metadata"] | {"annotations": annotations}}


_ONCE = job("once", 1)
_ONCE["spec"]["backoffLimit"] = 0


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([pod("bare", node="n1")], "a pod has no controller"),
        (
            [*running(WEB, "n1"), disruption_budget("web", OWN, minAvailable=1)],
            "under the budget default/web",
        ),
        ([_ONCE, *running(_ONCE, "n1")], "would fail its Job"),
        (
            [*volumes.bound("d", on=(HOSTNAME, "n1")), *running(stateful_set("db", 1, claims=["d"]), "n1")],
            "no other node",
        ),
        (running(deployment("web", 1, tolerations=[toleration(None)]), "n1"), "tolerates the cordon"),
        (running(deployment("web", 2, apart=[term(OWN)]), "n1", "n2"), "anti-affinity"),
        (
            [*running(deployment("web", 1, cpu=4, priority=9), "n1"), pod("low", node="n2", cpu=1)],
            "too little cpu",
        ),
        ([node("n1", {"node-role.kubernetes.io/control-plane": ""})], "control plane"),
        (
            [launched("n1"), _annotated(*running(WEB, "n1"), {DO_NOT_DISRUPT: "true"})],
            "for Karpenter, a pod has",
        ),
        ([node("n1", {GROUP: "web"}), autoscaler_status(group("eks-web-1", 1, least=1))], "minSize of 1"),
    ],
)
def test_a_node_that_stays_has_its_reason(snapshot, objects, cause):
    found = answer("capacity", *snapshot(node("n1"), node("n2"), pod("keeper", node="n2"), *objects))
    assert found["removable"] == []
    assert cause in found["nodes"][0]["reasons"][0]["cause"]


def test_it_says_why_an_autoscaler_leaves_a_node_that_could_go(snapshot):
    pool = node_pool("general", disruption={"consolidationPolicy": "WhenEmpty"})
    said = autoscaler_event("karpenter", launched("n1"), "Unconsolidatable", "node is not empty")
    cluster = snapshot(launched("n1"), node("n2"), pod("keeper", node="n2"), *running(WEB, "n1"), pool, said)
    text = run("capacity", *cluster).stdout
    assert text.startswith("1 of 2 nodes could go.\n  n1\n")
    left = text.partition("Why an autoscaler leaves those that could go:")[2]
    assert "consolidationPolicy: WhenEmpty" in left
    assert "Karpenter last said: node is not empty" in left


@pytest.mark.parametrize("seed", range(3))
def test_the_set_drains_and_no_larger_one_than_the_bound_does(snapshot, seed):
    scattered = Scattered(seed, packed=3, spared=3)
    cluster = snapshot(*scattered.objects)
    found = answer("capacity", *cluster)
    assert passes(found["removable"], cluster)
    assert len(found["removable"]) >= len(scattered.emptiest_first(cluster))
    assert found["removableAtMost"] == 3
    assert not any(passes(names, cluster) for names in list(combinations(scattered.names, 4))[:3])


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["web"], "KIND/NAME"),
        (["deploy/absent"], "not found"),
        (["deploy/web", "-f", "x"], "either"),
        (["-n", "x"], "-n"),
    ],
)
def test_a_bad_question_is_refused(snapshot, arguments, problem):
    result = run("capacity", *arguments, *snapshot(*NODES))
    assert (result.exit_code, problem in result.stderr) == (2, True)
