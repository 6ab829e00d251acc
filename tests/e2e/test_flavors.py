"""Gated pods get their flavors on a real control plane."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.lab.binaries import binary
from tests.lab.flavors import (
    GATE,
    GROUP,
    choices,
    flavor,
    gated,
    gates_of,
    install_resource_flavors,
    pool_node,
    resource_flavor,
    told,
)
from tests.lab.objects import (
    expression,
    node_affinity,
    pod,
    priority_class,
    runtime_class,
    taint,
    toleration,
)
from tests.lab.waiting import wait_for

RESERVED_THEN_SPOT = {"flavors": [flavor("reserved"), flavor("spot")]}
WRITES = "kube_extender_controller_writes_total"


def test_a_copied_annotation_takes_no_room_and_a_release_does_across_a_restart(lab, api):
    api.create_all([pool_node("r", "reserved", cpu=1), pool_node("s", "spot")])
    never, copied = (
        ["example.com/never"],
        {"annotations": {GATE: "reserved"}, "nodeSelector": {"pool": "reserved"}},
    )
    api.create_all([pod("copy", cpu=1, gates=never, **copied), gated("first", cpu=1, other_gates=never)])
    extender = lab.extender(RESERVED_THEN_SPOT)
    assert wait_for(lambda: choices(api).get("first")) == "reserved"
    extender.restart()
    api.create(gated("second", cpu=1))
    assert wait_for(lambda: choices(api).get("second")) == "spot"


def test_a_burst_fills_the_first_flavor_exactly_and_is_scheduled(lab, api):
    reserved = [pool_node(f"r{index}", "reserved", cpu=1) for index in range(4)]
    api.create_all([*reserved, pool_node("s", "spot", cpu=16)])
    lab.start(config=RESERVED_THEN_SPOT)

    api.create_all([gated(f"job-{index}", cpu=1) for index in range(10)])

    wait_for(lambda: len(api.placements()) == 10)
    assert Counter(choices(api).values()) == {"reserved": 4, "spot": 6}
    assert {name: node[0] for name, node in api.placements().items()} == {
        name: chosen[0] for name, chosen in choices(api).items()
    }


def test_priority_then_age_and_a_restart_loses_nothing(lab, api):
    api.create_all([pool_node("r", "reserved", cpu=3), priority_class("urgent", 10)])
    for name in ("z-oldest", "y-older", "x-old", "w-young"):
        api.create(gated(name, cpu=1))
    api.create(gated("urgent", cpu=1, priorityClassName="urgent"))

    extender = lab.extender(RESERVED_THEN_SPOT)  # no scheduler, so released pods stay unbound

    first = {"urgent", "z-oldest", "y-older"}
    wait_for(lambda: choices(api).keys() == first)
    assert wait_for(lambda: told(api, "w-young", "NoFlavor")) == [
        "No flavor suits the pod. reserved: node(s) had insufficient cpu; "
        "spot: no node has the labels pool=spot"
    ]
    assert extender.metric("kube_extender_gated_pods") == 2

    extender.restart()
    wait_for(lambda: len(told(api, "w-young", "NoFlavor")) == 2)
    assert choices(api).keys() == first

    api.delete("Pod", "z-oldest")
    wait_for(lambda: choices(api).keys() == {"urgent", "y-older", "x-old"})
    api.create(pool_node("s", "spot"))
    wait_for(lambda: choices(api).get("w-young") == "spot")
    assert extender.metric("kube_extender_gated_pods") == 0


def test_classes_taints_and_other_gates(lab, api):
    spot = taint("spot", "true")
    tolerates_spot = toleration("spot", "true", "NoSchedule")
    config = {
        "flavors": [
            flavor("private", nodeTaints=[taint("private")]),
            flavor("reserved", nodeTaints=[taint("slow", effect="PreferNoSchedule")]),
            flavor("spot", nodeTaints=[spot], tolerations=[tolerates_spot]),
            flavor("elastic", autoscaled=True),
        ]
    }
    api.create_all(
        [
            pool_node("p", "private"),
            pool_node("r", "reserved"),
            pool_node("s", "spot", {"sandbox": "yes"}, taints=[spot]),
            runtime_class("sandboxed", nodeSelector={"sandbox": "yes"}),
        ]
    )
    affinity = node_affinity([expression("pool", "NotIn", "spot")])
    liking = {"weight": 5, "preference": {"matchExpressions": [expression("disk", "Exists")]}}
    affinity["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"] = [liking]
    brief = toleration("flaky", effect="NoExecute", tolerationSeconds=0)
    _, shared, *_ = api.create_all(
        [
            gated("sandboxed", runtimeClassName="sandboxed"),
            gated(
                "shared",
                other_gates=["example.com/quota"],
                affinity=affinity,
                tolerations=[brief],
                annotations={"note": "kept"},
            ),
            gated("huge", cpu=64),
            gated("foreign", schedulerName="another"),
        ]
    )

    extender, _ = lab.start(config=config)

    wait_for(lambda: choices(api) == {"sandboxed": "spot", "shared": "reserved", "huge": "elastic"})
    assert wait_for(api.placements) == {"sandboxed": "s"}
    assert tolerates_spot in api.get("Pod", "sandboxed")["spec"]["tolerations"]
    after = api.get("Pod", "shared")
    changes = {"nodeSelector": {"pool": "reserved"}, "schedulingGates": [{"name": "example.com/quota"}]}
    assert after["spec"] == shared["spec"] | changes
    assert after["metadata"]["annotations"] == {"note": "kept", GATE: "reserved"}
    assert gates_of(api, "foreign") == [GATE]
    assert extender.log().count("PreferNoSchedule taint has no effect") == 1

    api.patch("Pod", "shared", {"spec": {"schedulingGates": None}})
    assert wait_for(lambda: api.node_of("shared")) == "r"


@pytest.mark.parametrize("version", ["v1beta2", "v1beta1"])
def test_resource_flavors_are_installed_late_and_edited_while_pods_wait(lab, api, version):
    def edit(**spec):
        path = f"/apis/{GROUP}/{version}/resourceflavors/shared"
        api.request("PATCH", path, {"spec": spec}, content_type="application/merge-patch+json")

    def hears(name, text):
        wait_for(lambda: any(text in message for message in told(api, name, "NoFlavor")), text)

    api.create_all([pool_node("n", "blue"), gated("first")])
    extender = lab.extender({"flavors": [{"name": "shared"}]})
    hears("first", "shared: there is no ResourceFlavor of this name")

    install_resource_flavors(api, version)
    soft = taint("slow", effect="PreferNoSchedule")
    api.create(resource_flavor("shared", version, nodeLabels={"pool": "green"}, nodeTaints=[soft]))
    hears("first", "shared: no node has the labels pool=green")

    edit(nodeLabels={"pool": "blue"})
    wait_for(lambda: choices(api) == {"first": "shared"})
    assert api.get("Pod", "first")["spec"]["nodeSelector"] == {"pool": "blue"}
    assert extender.log().count("PreferNoSchedule taint has no effect") == 1

    edit(nodeTaints=[taint("odd", effect="Sometimes")])
    wait_for(lambda: "cannot read ResourceFlavor shared: spec.nodeTaints[0].effect" in extender.log())
    api.create(gated("second"))
    hears("second", "shared: there is no")


def test_without_flavors_a_gated_pod_is_told_once_and_can_be_released_by_hand(lab, api, plane):
    api.create_all([gated("alone"), gated("shared", other_gates=["example.com/quota"]), pod("plain")])
    extender = lab.extender()
    expected = ["No flavor suits the pod. no flavors are configured"]
    wait_for(lambda: told(api, "alone", "NoFlavor") == told(api, "shared", "NoFlavor") == expected)
    api.create_all([pool_node(f"n{index}", "any") for index in range(5)])
    wait_for(lambda: extender.metric("kube_extender_cache_objects", kind="Node") == 5)
    for later in ("later", "last"):  # the round that the nodes prompt may come after the first of these
        api.create(gated(later))
        wait_for(lambda name=later: told(api, name, "NoFlavor"))
    assert wait_for(lambda: (writes := extender.metric(WRITES)) >= 4 and writes) == 4
    extender.kill()

    manual = (Path(__file__).parents[2] / "docs/flavors.md").read_text()
    command = re.search(r"## Releasing gated pods.*?```sh\n(.*?)```", manual, re.DOTALL)[1]
    environment = {
        "PATH": f"{Path(binary('kubectl')).parent}:/usr/bin:/bin",
        "KUBECONFIG": str(plane.kubeconfig()),
        "HOME": str(lab.directory),
    }
    subprocess.run(["sh", "-ec", command], env=environment, check=True)

    assert (gates_of(api, "alone"), gates_of(api, "shared")) == ([], ["example.com/quota"])
