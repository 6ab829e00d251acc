"""Pods with claims for devices, under the real scheduler and controllers."""

import pytest

from tests.lab.command_line import answer
from tests.lab.devices import claim_template, device_class, from_template, gpus, resource_slice
from tests.lab.flavors import GATE, GROUP_SIZE, choices, flavor, pool_node
from tests.lab.modes import STOCK
from tests.lab.objects import deployment, job, node, pod, priority_class, term
from tests.lab.rest import wait_for_rest
from tests.lab.waiting import wait_for

CLAIMING = ("resourceclaim-controller", "deployment", "replicaset", "job")


def test_a_gated_job_gets_the_flavor_that_has_devices_for_all_of_it(lab, api):
    api.create_all([pool_node("r", "reserved"), pool_node("s", "spot"), device_class(), claim_template()])
    api.create_all([resource_slice("r", gpus(4)), resource_slice("s", gpus(3))])
    lab.start("alongside", {"flavors": [flavor("reserved"), flavor("spot")]})
    lab.controller_manager(*CLAIMING)
    api.create(deployment("serving", 2, nodeSelector={"pool": "reserved"}, **from_template()))
    wait_for(lambda: len(api.placements()) == 2)

    def training(name):
        made = job(name, 3, gates=[GATE], **from_template())
        made["spec"]["template"]["metadata"]["annotations"] = {GROUP_SIZE: "3"}
        return made

    api.create(training("first"))
    wait_for(lambda: list(api.placements(labelSelector="app=first").values()) == ["s"] * 3)
    api.create(training("second"))
    wait_for_rest(lab)
    assert list(choices(api).values()) == ["spot"] * 3
    api.patch("Deployment", "serving", {"spec": {"replicas": 1}})
    wait_for(lambda: list(api.placements(labelSelector="app=second").values()) == ["r"] * 3)


@pytest.mark.parametrize("mode", [*STOCK, "full"])
def test_nobody_is_evicted_for_a_device_or_where_none_is_free(lab, api, mode):
    noisy = {"app": "noisy"}
    api.create_all(
        [node("a"), node("b"), node("plain"), device_class(), claim_template(), priority_class("high", 9)]
    )
    api.create_all([resource_slice(name, gpus(1)) for name in "ab"])
    api.create_all([pod(f"noisy-{name}", noisy, node=name) for name in ("a", "b", "plain")])
    lab.scheduler() if mode == "stock" else lab.start(mode)
    lab.controller_manager(*CLAIMING)
    api.create(pod("holder", nodeSelector={"kubernetes.io/hostname": "a"}, **from_template()))
    wait_for(lambda: api.node_of("holder"))

    urgent = {"priorityClassName": "high", "apart": [term(noisy)], **from_template()}
    api.create(pod("first", **urgent))
    assert wait_for(lambda: api.node_of("first")) == "b"
    api.create(pod("second", **urgent))
    wait_for(lambda: api.why_pending("second"))
    wait_for_rest(lab)
    assert api.placements().keys() == {"noisy-a", "noisy-plain", "holder", "first"}
    [told] = answer("explain", "second", "--kubeconfig", lab.plane.kubeconfig())["pods"]
    assert [each["pods"] for each in told["rejected"]["b"]] == [["default/first"]]

    api.delete("Pod", "holder")
    assert wait_for(lambda: api.node_of("second")) == "a"
    assert "noisy-plain" in api.placements()
