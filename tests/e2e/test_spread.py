"""In full mode, spread holds as it would under the plugin."""

from collections import Counter

import pytest

from tests.lab import volumes
from tests.lab.objects import HOSTNAME, ZONE, deployment, node, pod, priority_class, spread, stateful_set
from tests.lab.waiting import wait_for

WEB = {"app": "web"}
EVENLY = {"topologySpreadConstraints": [spread(WEB)]}


def lopsided(api):
    """The scheduler would send every pod to zone a."""
    api.create_all(
        [node(f"{zone}{i}", zone=zone, cpu=640 if zone == "a" else 8) for zone in "abc" for i in range(2)]
    )


def by_zone(api, count):
    placed = wait_for(
        lambda: len(found := api.placements(labelSelector="app=web")) == count and found, timeout=60
    )
    return Counter(name[0] for name in placed.values())


@pytest.mark.parametrize("kubernetes_version", ["1.31", "1.34"])
def test_a_burst_never_exceeds_the_skew(lab, api):
    lopsided(api)
    lab.start("full")
    lab.controller_manager("deployment", "replicaset")
    api.create(deployment("web", 60, cpu="500m", **EVENLY))
    assert by_zone(api, 60) == {"a": 20, "b": 20, "c": 20}


def test_volumes_are_spread_too(lab, api):
    lopsided(api)
    api.create(volumes.storage_class("late"))
    lab.start("full")
    lab.controller_manager("statefulset")
    with volumes.provisioning(api):
        api.create(stateful_set("web", 9, cpu=1, templates=[volumes.claim("data", "late")], **EVENLY))
        assert by_zone(api, 9) == {"a": 3, "b": 3, "c": 3}


def test_a_deployment_with_no_constraints_gets_the_default_ones(lab, api):
    api.create_all([node(f"n{index}", zone="a", cpu=64 if index == 0 else 4) for index in range(6)])
    lab.start("full")
    lab.controller_manager("deployment", "replicaset")
    api.create(deployment("web", 6, cpu="500m"))
    assert len(set(wait_for(lambda: len(found := api.placements()) == 6 and found).values())) == 6


def test_a_default_constraint_may_be_a_hard_one(lab, api):
    lopsided(api)
    hard = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    lab.start("full", {"topologySpread": {"defaultingType": "List", "defaultConstraints": [hard]}})
    lab.controller_manager("deployment", "replicaset")
    api.create(deployment("web", 12, cpu=1))
    assert by_zone(api, 12) == {"a": 4, "b": 4, "c": 4}


def test_a_refused_pod_is_unschedulable_and_is_woken_for_the_one_domain_that_the_sample_misses(lab, api):
    names = [f"n{index:03}" for index in range(300)]
    api.create_all([node(name, unschedulable=name == "n217") for name in names])
    api.create_all([pod(f"web-{name}", WEB, node=name) for name in names if name != "n217"])
    lab.start("full", percentageOfNodesToScore=1)
    api.create(pod("last", WEB, topologySpreadConstraints=[spread(WEB, HOSTNAME)]))
    wait_for(lambda: "299 node(s) didn't match pod topology spread constraints" in api.why_pending("last"))
    assert api.condition("last")["reason"] == "Unschedulable"
    api.patch("Node", "n217", {"spec": {"unschedulable": False}})
    assert wait_for(lambda: api.node_of("last")) == "n217"


def test_preemption_cures_the_skew(lab, api):
    api.create_all(
        [priority_class("high", 1000), node("a0", zone="a"), node("b0", zone="b", unschedulable=True)]
    )
    api.create_all([pod("old", WEB, node="a0"), pod("bystander", node="a0")])
    lab.start("full")
    api.create(pod("urgent", WEB, priorityClassName="high", **EVENLY))
    wait_for(lambda: api.placements() == {"urgent": "a0", "bystander": "a0"})
