"""StatefulSets and their volumes under the real scheduler."""

import pytest

from extender.config import MODES
from extender.model.claim import SELECTED_NODE
from tests.lab import volumes
from tests.lab.loners import loner
from tests.lab.objects import (
    HOSTNAME,
    ZONE,
    expression,
    node,
    pod,
    preferred_nodes,
    priority_class,
    spread,
    stateful_set,
    taint,
    term,
)
from tests.lab.rest import wait_for_rest
from tests.lab.volumes import claim, provision, provisioning, selected_node, storage_class
from tests.lab.waiting import wait_for

DB = {"app": "db"}
NAMES = ["db-0", "db-1", "db-2"]
ZONES = {f"{zone}{index}": zone for zone in "abc" for index in range(2)}


@pytest.mark.parametrize("mode", MODES)
def test_the_schedulers_preferences_decide_where_the_volumes_go(lab, api, mode):
    spot = [taint("spot", effect="PreferNoSchedule")]
    for zone in "abc":  # the nodes to avoid are the roomier ones, and zone a is the roomiest
        api.create_all(
            [node(f"{zone}-ssd{i}", {"disk": "ssd"}, zone=zone, cpu=8 if zone == "a" else 4) for i in (1, 2)]
        )
        api.create_all(
            [
                node(f"{zone}-hdd", zone=zone, cpu=64),
                node(f"{zone}-spot", {"disk": "ssd"}, zone=zone, cpu=64, taints=spot),
            ]
        )
    api.create(storage_class("late"))
    wishes = {
        "affinity": preferred_nodes(expression("disk", "In", "ssd")),
        "topologySpreadConstraints": [spread(DB, hard=False)],
    }
    lab.start(mode)
    lab.controller_manager("statefulset")
    with provisioning(api):
        api.create(
            stateful_set("db", 3, cpu="500m", apart=[term(DB)], templates=[claim("data", "late")], **wishes)
        )
        placed = wait_for(lambda: len(api.placements()) == 3 and api.placements())
    assert sorted(name[:-1] for name in placed.values()) == ["a-ssd", "b-ssd", "c-ssd"]


def zonal_databases(api, names=NAMES):
    # One zone is by far the most attractive.
    api.create_all([node(name, zone=zone, cpu=64 if zone == "a" else 2) for name, zone in ZONES.items()])
    api.create_all([storage_class("late"), *(claim(name, "late") for name in names)])
    api.create_all([loner(name, "db", topology=ZONE, cpu=1, claims=[name]) for name in names])


@pytest.mark.parametrize("kubernetes_version", ["1.31", "1.34"])
def test_pods_that_repel_each_other_get_three_zones_through_a_failure_and_a_restart(lab, api):
    zonal_databases(api)
    extender, _ = lab.start()

    def chosen():
        nodes = {name: wait_for(lambda name=name: selected_node(api, name)) for name in NAMES}
        assert sorted(ZONES[name] for name in nodes.values()) == ["a", "b", "c"]
        return nodes

    chosen()
    api.create(pod("unrelated"))
    wait_for(lambda: api.node_of("unrelated"))
    api.patch("PersistentVolumeClaim", "db-1", {"metadata": {"annotations": {SELECTED_NODE: None}}})
    nodes = chosen()
    extender.restart()
    api.create(claim("db-3", "late"))
    api.create(loner("db-3", "db", topology=ZONE, claims=["db-3"]))
    wait_for(lambda: "anti-affinity" in api.why_pending("db-3"))
    for name in NAMES:
        provision(api, name, ZONE, ZONES[nodes[name]])
    wait_for(lambda: api.placements(labelSelector="app=db") == nodes)
    assert not selected_node(api, "db-3")


@pytest.mark.parametrize("key", [HOSTNAME, ZONE])
def test_pods_that_repel_each_other_take_existing_volumes_in_three_zones(lab, api, key):
    api.create_all([node(name, zone=zone, cpu=64 if zone == "a" else 2) for name, zone in ZONES.items()])
    api.create(storage_class("local", volumes.NO_PROVISIONER))
    disks = [
        volumes.volume(name, "local", on=(key, name if key == HOSTNAME else zone))
        for name, zone in ZONES.items()
    ]
    api.create_all(disks)
    lab.controller_manager("statefulset", "persistentvolume-binder")
    wait_for(lambda: {each["status"]["phase"] for each in api.list("PersistentVolume")} == {"Available"})
    lab.start()
    api.create(stateful_set("db", 3, cpu=1, apart=[term(DB, ZONE)], templates=[claim("data", "local")]))
    placed = wait_for(lambda: len(api.placements()) == 3 and api.placements(), timeout=60)
    assert sorted(map(ZONES.get, placed.values())) == ["a", "b", "c"]


def waiting_for_its_volume(lab, api, **start):
    api.create_all([node("n1"), storage_class("late"), claim("data", "late")])
    lab.start(**start)
    api.create(loner("db", "db", claims=["data"], cpu=3))
    wait_for(lambda: selected_node(api, "data"))


def test_a_pod_whose_claim_is_deleted_gives_up_its_place(lab, api, mode):
    waiting_for_its_volume(lab, api, mode=mode)
    api.create(loner("rival", "db"))
    wait_for(lambda: "anti-affinity" in api.why_pending("rival"))
    api.delete("PersistentVolumeClaim", "data")
    assert wait_for(lambda: api.node_of("rival")) == "n1"


@pytest.mark.parametrize("needs", [{"cpu": 3}, {"apart": [term(DB)]}], ids=["room", "anti-affinity"])
def test_a_critical_pod_preempts_one_that_waits_for_its_volume(lab, api, needs, mode):
    waiting_for_its_volume(lab, api, mode=mode)
    api.create(pod("agent", priorityClassName="system-node-critical", **needs))
    assert wait_for(lambda: api.node_of("agent")) == "n1"


def test_nobody_is_evicted_for_a_pod_whose_claim_has_been_deleted(lab, api, mode):
    api.create_all([*map(node, "abc"), priority_class("high", 1000), *volumes.bound("data")])
    noisy = [pod(f"noisy-{n}", {"app": "noisy"}, node=n, priorityClassName="high") for n in "abc"]
    api.create_all(noisy)
    lab.start(mode)
    api.create(pod("db", claims=["data"], apart=[term({"app": "noisy"})], priorityClassName="high"))
    wait_for(lambda: "anti-affinity" in api.why_pending("db"))
    api.delete("PersistentVolumeClaim", "data")
    api.create(pod("low", {"app": "noisy"}, node="a"))
    api.delete("Pod", "noisy-a")
    wait_for(lambda: "not found" in api.why_pending("db"))
    wait_for_rest(lab)
    assert api.find("Pod", "low")
