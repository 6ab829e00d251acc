"""Every rule holds in a batch. Each burst has more pods than places, so any slip shows in the counts."""

from collections import Counter
from typing import NamedTuple

import pytest

from extender.config import MODES
from tests.lab import story_checks, volumes
from tests.lab.burst_rig import NODES, SLOT, SLOTS, WEB, replicas, small_cluster
from tests.lab.history import is_victim
from tests.lab.modes import STOCK, WITH_BATCHES, WITH_PLUGINS_ON
from tests.lab.objects import (
    HOSTNAME,
    ZONE,
    deployment,
    expression,
    job,
    node,
    node_affinity,
    pod,
    preferred,
    priority_class,
    requesting,
    service,
    size_of,
    spread,
    stateful_set,
    taint,
    term,
    toleration,
)
from tests.lab.story_checks import node_of
from tests.lab.waiting import wait_for

CLOSED, OPEN = NODES[:4], NODES[4:]
FULL = dict.fromkeys(OPEN, SLOTS)
GPU = "example.com/gpu"
CONTROLLERS = ("deployment", "replicaset", "statefulset", "job")


class Case(NamedTuple):
    workloads: list
    expected: dict
    """How many pods with the label app=web each domain ends with."""
    given: tuple = ()
    node_patches: dict = {}  # noqa: RUF012 - never changed
    """Made after the scheduler has offered those nodes."""
    topology: str = HOSTNAME


def web(count=70, **spec):
    return [deployment("web", count, WEB, **SLOT | spec)]


def sets(count):
    return {f"set{index}": WEB | {"set": str(index)} for index in range(count)}


def resources():
    """Each kind of resource is the one that runs out on three of the nodes."""
    limits = [({"cpu": "3"}, 6), ({"memory": "10Gi"}, 5), ({GPU: "7"}, 7), ({"pods": "4"}, 4)] * 3
    patches, expected = {}, {}
    for name, (limit, fitting) in zip(NODES, limits, strict=True):
        patches[name], expected[name] = {"status": {"allocatable": {GPU: "99"} | limit}}, fitting
    return Case(web(75, containers=requesting(SLOT | {GPU: "1"})), expected, node_patches=patches)


def host_ports():
    jobs = [
        job(name, 14, own, containers=requesting({}, ports=[{"containerPort": 80, "hostPort": 8000 + index}]))
        for index, (name, own) in enumerate(sets(5).items())
    ]
    return Case(jobs, dict.fromkeys(NODES, 5))


def taints():
    guests = deployment("guest", 20, tolerations=[toleration("busy")])
    patches = {name: {"spec": {"taints": [taint("busy")]}} for name in CLOSED}
    return Case([guests, *web()], FULL, node_patches=patches)


def cordons():
    return Case(web(), FULL, node_patches={name: {"spec": {"unschedulable": True}} for name in CLOSED})


def node_selectors():
    in_b = deployment("in-b", 40, WEB | {"in": "b"}, nodeSelector={"pool": "b"}, cpu=1)
    in_a = deployment(
        "in-a", 55, WEB | {"in": "a"}, affinity=node_affinity([expression("pool", "NotIn", "b")]), **SLOT
    )
    return Case([in_a, in_b], dict.fromkeys(NODES[:6], SLOTS) | dict.fromkeys(NODES[6:], 4))


def affinity():
    anchors = [pod(f"anchor-{name}", {"app": "anchor"}, node=name) for name in OPEN]
    return Case(web(near=[term({"app": "anchor"})]), FULL, anchors)


def anti_affinity():
    workloads = [deployment(name, 14, own, apart=[term(own)]) for name, own in sets(5).items()]
    return Case(workloads, dict.fromkeys(NODES, 5))


def anti_affinity_of_others():
    return Case(web(), FULL, [pod(f"hermit-{name}", node=name, apart=[term(WEB)]) for name in CLOSED])


def hard_spread():
    """Zone c has room for 16."""
    fillers = [pod(f"filler-{name}", node=name, cpu=2, memory="8Gi") for name in NODES[2::3]]
    workloads = web(60, topologySpreadConstraints=[spread(WEB)])
    return Case(workloads, {"a": 17, "b": 17, "c": 16}, fillers, topology=ZONE)


def max_per_domain():
    (workload,) = web(60, apart=[preferred(term(WEB, ZONE))])
    workload["spec"]["template"]["metadata"]["annotations"] = {"kube-extender.dev/max-per-domain": "17"}
    return Case([workload], dict.fromkeys("abc", 17), topology=ZONE)


def with_volumes(zones, **spec):
    """A StatefulSet, and its bound claims."""
    claims = [
        each
        for i, zone in enumerate(zones)
        for each in volumes.bound(f"data-web-{i}", on=zone and (ZONE, zone))
    ]
    return [stateful_set("web", len(zones), WEB, templates=[volumes.claim("data")], **spec)], claims


def volume_zones():
    workloads, claims = with_volumes("aab" * 20, **SLOT)
    return Case(workloads, {"a": 4 * SLOTS, "b": 20}, claims, topology=ZONE)


def attach_limits():
    workloads, claims = with_volumes([None] * 60)
    limits = dict(zip(NODES, [2, 4, 6] * 4, strict=True))
    return Case(workloads, limits, [*claims, *(volumes.csi_node(*each) for each in limits.items())])


CENTRAL = [resources, anti_affinity, hard_spread]
OTHERS = [host_ports, taints, cordons, node_selectors, affinity, anti_affinity_of_others]
OTHERS += [volume_zones, attach_limits]


@pytest.mark.parametrize(
    ("rule", "mode"),
    [
        *((rule, mode) for rule in CENTRAL for mode in [*STOCK, *MODES]),
        *((rule, mode) for rule in OTHERS for mode in [*STOCK, "alongside"]),
        (max_per_domain, "alongside"),
    ],
)
def test_a_rule_holds_when_room_is_tight(lab, api, bursts, rule, mode):
    case, nodes = rule(), small_cluster()
    controllers = lab.controller_manager(*CONTROLLERS, wait=False)
    api.create_all([*nodes, service("web", WEB), *case.given])
    bursts.start(mode)
    bursts.warm_up()
    for name, patch in case.node_patches.items():
        api.patch("Node", name, patch, subresource="status" if "status" in patch else None)
    controllers.wait_ready()

    with bursts.expecting_batches():
        with bursts.queueing(sum(map(size_of, case.workloads))):
            api.create_all(case.workloads)
        placed = bursts.settle(sum(case.expected.values()))

    domain = {each["metadata"]["name"]: each["metadata"]["labels"][case.topology] for each in nodes}
    assert Counter(domain[node_of(each)] for each in placed) == case.expected
    bursts.assert_all_is_well()


@WITH_PLUGINS_ON
def test_a_read_write_once_pod_claim_has_one_user(api, bursts, mode):
    claims = [f"data-{index:02}" for index in range(45)]
    api.create_all(small_cluster())
    api.create_all(each for name in claims for each in volumes.bound(name, mode="ReadWriteOncePod"))
    bursts.start(mode)
    users = [
        pod(f"{name}-{turn}", WEB, claims=[name]) for name in claims for turn in "ab"[: 1 + (name > "data-2")]
    ]

    with bursts.expecting_batches():
        bursts.burst(users)
        placed = bursts.settle(len(claims))

    assert sorted(map(story_checks.name, placed)) == [f"{name}-a" for name in claims]
    bursts.assert_all_is_well()


@WITH_BATCHES
def test_a_nominated_pod_keeps_its_room(api, bursts, mode):
    kept, *others = NODES
    api.create_all([*small_cluster(), priority_class("high", 1000)])
    api.create(pod("victim", node=kept, cpu="500m", terminationGracePeriodSeconds=600))
    bursts.start(mode)
    bursts.warm_up()

    with bursts.history.slow_terminations():
        api.create(pod("urgent", cpu=4, priorityClassName="high", nodeSelector={HOSTNAME: kept}))
        wait_for(lambda: is_victim(api.get("Pod", "victim")))
        wait_for(lambda: api.get("Pod", "urgent")["status"].get("nominatedNodeName"))
        with bursts.expecting_batches():
            bursts.burst(replicas(SLOTS * len(NODES), **SLOT))
            placed = bursts.settle(SLOTS * len(others))

    assert set(map(node_of, placed)) == set(others)
    assert wait_for(lambda: api.node_of("urgent")) == kept
    bursts.assert_all_is_well()


class TestOnASampledCluster:
    @WITH_BATCHES
    def test_the_rules_hold_and_every_place_is_found(self, lab, api, bursts, mode):
        controllers = lab.controller_manager(*CONTROLLERS, wait=False)
        api.create_all(node(f"n{index:03}", zone="abc"[index % 3]) for index in range(300))
        api.create(service("web", WEB))
        bursts.start(mode)
        controllers.wait_ready()
        even = {"app": "even"}
        workloads = [
            deployment("web", 305, WEB, cpu=2, apart=[term(WEB)]),
            job("even", 60, even, cpu=2, topologySpreadConstraints=[spread(even)]),
        ]

        with bursts.expecting_batches():
            with bursts.queueing(sum(map(size_of, workloads))):
                api.create_all(workloads)
            bursts.settle(60, "app=even")
            taken = Counter(api.placements(labelSelector="app=even").values())
            bursts.settle(300 - sum(count == 2 for count in taken.values()))

        zones = Counter(int(name[1:]) % 3 for name in taken.elements())
        assert list(zones.values()) == [20, 20, 20]
        bursts.assert_all_is_well()
