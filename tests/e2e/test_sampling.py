"""Offload loses nothing on a cluster of which the scheduler offers only a sample."""

import random

import pytest

from tests.lab import volumes
from tests.lab.history import History
from tests.lab.loners import loner
from tests.lab.objects import HOSTNAME, ZONE, node, pod, priority_class, taint, term
from tests.lab.preemptors import evictions_beside_free_nodes
from tests.lab.rest import wait_for_rest
from tests.lab.waiting import wait_for

NODES = 2000
LOG_REFUSALS = ["--vmodule=schedule_one=2"]
BOTH_RELEASES = pytest.mark.parametrize("kubernetes_version", ["1.31", "1.34"])


def refusals(scheduler, name):
    return scheduler.log().count(f'"Unable to schedule pod; no fit; waiting" pod="default/{name}"')


def placed(api, role):
    return api.placements(labelSelector=f"role={role}")


@BOTH_RELEASES
def test_pods_reach_their_one_node_and_hopeless_ones_rest(lab, api):
    # Each needle's rack has a free node, and a full one where it could evict. The taints make the
    # scheduler's tallies differ from one sample to the next.
    racks = {str(rack): (f"n{rack * 97:04}", f"n{rack * 97 + 1:04}") for rack in range(20)}
    rack_of = {name: rack for rack, pair in racks.items() for name in pair}
    names = [f"n{index:04}" for index in range(NODES)]
    tainted = {name for index, name in enumerate(names) if index * index % 7 == 1} - rack_of.keys()
    api.create(priority_class("high", 1000))
    api.create_all(
        [node(n, {"rack": rack_of.get(n)}, taints=[taint("busy")] if n in tainted else []) for n in names]
    )
    api.create_all(
        [pod(f"anchor-{r}", {"role": "anchor", "rack": r}, node=racks[r][1], cpu=4) for r in racks]
    )
    extender, scheduler = lab.start(scheduler_flags=LOG_REFUSALS)

    needle = {"cpu": 1, "priorityClassName": "high"}
    api.create(priority_class("higher", 2000))
    api.create_all([pod(f"pin-{r}", {"pin": r}, node=racks[r][0], priorityClassName="higher") for r in racks])
    api.create_all(
        [pod(f"needle-{r}", {"role": "needle"}, near=[term({"pin": r}, "rack")], **needle) for r in racks]
    )
    wait_for(lambda: len(placed(api, "needle")) == len(racks), timeout=60)
    assert placed(api, "needle") == {f"needle-{rack}": free for rack, (free, _) in racks.items()}
    assert len(placed(api, "anchor")) == len(racks)

    wait_for_rest(lab)
    writes = extender.metric("kube_extender_controller_writes_total")
    api.create(pod("hopeless", near=[term({"app": "absent"})], **needle))
    wait_for(lambda: api.why_pending("hopeless"))
    turns = wait_for_rest(lab)
    assert 1 <= refusals(scheduler, "hopeless") <= 12
    assert extender.metric("kube_extender_controller_writes_total") - turns == writes

    api.create(pod("absent", {"app": "absent"}, node=racks["7"][0]))
    assert wait_for(lambda: api.node_of("hopeless")) == racks["7"][0]


@BOTH_RELEASES
def test_on_a_full_cluster_a_lone_preemptor_evicts_on_its_one_node(lab, api):
    names = [f"n{index:04}" for index in range(NODES)]
    api.create_all([priority_class("high", 1000), *map(node, names)])
    api.create_all([pod(f"filler-{name}", {"role": "filler"}, node=name, cpu=4) for name in names])
    api.create(pod("db", {"app": "db"}, node="n1234", priorityClassName="high"))
    api.create(volumes.claim("data"))
    volumes.provision(api, "data", HOSTNAME, "n0777")
    _, scheduler = lab.start()

    api.create(pod("by-affinity", cpu=1, near=[term({"app": "db"})], priorityClassName="high"))
    assert wait_for(lambda: api.node_of("by-affinity")) == "n1234"
    api.create(
        pod("by-volume", cpu=1, claims=["data"], apart=[term({"app": "db"})], priorityClassName="high")
    )
    assert wait_for(lambda: api.node_of("by-volume")) == "n0777"
    assert set(names) - set(placed(api, "filler").values()) == {"n1234", "n0777"}
    assert scheduler.metric("scheduler_preemption_attempts_total") <= 4


def test_a_pod_that_fits_nowhere_stays_visible_to_autoscalers_and_starts_on_the_new_node(lab, api, mode):
    names = [f"n{index:03}" for index in range(400)]
    tainted = set(random.Random(0).sample(names, 100))
    api.create_all([node(name, taints=[taint("busy")] if name in tainted else []) for name in names])
    api.create_all([loner(f"db-{name}", "db", node=name) for name in names if name not in tainted])
    _, scheduler = lab.start(mode, scheduler_flags=LOG_REFUSALS)
    with History(api).recording(lab.path("history.log")) as history:
        api.create(loner("one-more", "db"))
        wait_for(lambda: api.why_pending("one-more"))
        wait_for_rest(lab)
        history.catch_up()

    _, *statuses = (each["status"] for _, each in history.events if each["metadata"]["name"] == "one-more")
    seen = {(each["conditions"][0]["reason"], each.get("nominatedNodeName")) for each in statuses}
    assert seen == {("Unschedulable", None)}
    assert 1 <= refusals(scheduler, "one-more") <= 8
    api.create(node("new"))
    assert wait_for(lambda: api.node_of("one-more")) == "new"


def test_nobody_is_evicted_for_a_pod_that_a_free_node_fits(lab, mode):
    assert evictions_beside_free_nodes(lab, nodes=600, bursts=4, mode=mode) == 0


def test_a_preemptor_with_a_claim_evicts_on_the_one_node_of_its_affinity(lab, api):
    names = [f"n{index:03}" for index in range(600)]
    api.create_all([priority_class("high", 1000), *map(node, names), *volumes.bound("data")])
    api.create_all([pod(f"filler-{name}", {"role": "filler"}, node=name, cpu=4) for name in names])
    api.create(pod("cache", {"app": "cache"}, node="n432", priorityClassName="high"))
    lab.start()
    api.create(pod("db", cpu=1, claims=["data"], near=[term({"app": "cache"})], priorityClassName="high"))
    assert wait_for(lambda: api.node_of("db")) == "n432"
    assert set(names) - set(placed(api, "filler").values()) == {"n432"}


def test_a_preemptor_evicts_in_its_volumes_zone_although_another_is_empty(lab, api):
    crowded = [f"a{index:03}" for index in range(120)]
    api.create_all(
        [*(node(name, zone="a") for name in crowded), *(node(f"b{i}", zone="b") for i in range(120))]
    )
    api.create_all([priority_class("high", 1000), *volumes.bound("data", on=(ZONE, "a"))])
    api.create_all([pod(f"noisy-{name}", {"role": "noisy"}, node=name) for name in crowded])
    lab.start()
    api.create(pod("db", claims=["data"], apart=[term({"role": "noisy"})], priorityClassName="high"))
    chosen = wait_for(lambda: api.node_of("db"))
    assert set(crowded) - set(placed(api, "noisy").values()) == {chosen}
