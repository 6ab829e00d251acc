"""Groups under the real Job controller, priority across the gate, and patient preemption."""

import time
from datetime import datetime

import pytest

from tests.lab.api import ApiError
from tests.lab.command_line import answer, first_line
from tests.lab.fault_proxy import FaultProxy, hold
from tests.lab.flavors import GATE, GROUP_SIZE, choices, flavor, gated, members, pool_node, told
from tests.lab.objects import job, node, pod, priority_class, term
from tests.lab.rest import wait_for_rest
from tests.lab.waiting import wait_for

CONFIG = {"flavors": [flavor("reserved"), flavor("spot")]}
NODES = [pool_node("r", "reserved", cpu=2), pool_node("s", "spot", cpu=8)]
LOW = {"app": "low"}
DELAY = 5


def training(size=4, pods=4):
    made = job("train", pods, gates=[GATE], cpu=1)
    made["spec"]["template"]["metadata"]["annotations"] = {GROUP_SIZE: str(size)}
    return made


def end(api, name, phase):
    api.patch("Pod", name, {"status": {"phase": phase}}, subresource="status")


def test_a_job_shares_a_flavor_to_its_last_replacement(lab, plane, api):
    api.create_all(NODES)
    reading = "--kubeconfig", plane.kubeconfig(), "--config", lab.write("extender", CONFIG)
    made = training()
    made["spec"]["completions"] = 4
    assert [move["to"] for move in answer("simulate", "apply", *reading, manifests=[made])["moves"]] == [
        "s"
    ] * 4
    extender, _ = lab.start("full", CONFIG)
    lab.controller_manager("job")
    api.create(made)
    wait_for(lambda: list(api.placements().values()) == ["s"] * 4)

    extender.kill()
    failed, *others = first = sorted(api.placements())
    for name in others:
        end(api, name, "Succeeded")
    end(api, failed, "Failed")
    [last] = wait_for(lambda: {each["metadata"]["name"] for each in api.list("Pod")}.difference(first))
    assert answer("explain", last, *reading)["pods"][0]["flavor"]["chosen"] == "spot"
    extender.restart()
    assert wait_for(lambda: api.node_of(last)) == "s"


def test_an_incomplete_group_is_told_and_goes_once_it_is_complete(lab, plane, api):
    api.create_all([*NODES, training(pods=3)])
    lab.extender(CONFIG)
    lab.controller_manager("job")
    name = wait_for(lambda: api.list("Pod"))[0]["metadata"]["name"]
    said = "its group default/Job/train is missing 1 of 4 pods"
    wait_for(lambda: f"The pod stays gated: {said}" in told(api, name, "GroupIncomplete"))
    reading = "--kubeconfig", plane.kubeconfig(), "--config", lab.write("extender", CONFIG)
    assert said in first_line("explain", name, *reading)[1]
    api.patch("Job", "train", {"spec": {"parallelism": 4}})
    wait_for(lambda: list(choices(api).values()) == ["spot"] * 4)


@pytest.mark.parametrize("landed", [0, 1])
def test_patches_of_a_dead_extender_that_land_late_split_nothing(lab, plane, api, landed):
    api.create_all([pool_node("r", "reserved", cpu=4), NODES[1], *members("train", 4, cpu=1)])
    with FaultProxy(plane) as proxy:

        def is_late(call):
            return call.method == "PATCH" and not (landed and call.path.endswith("train-0"))

        with proxy.inject(hold, when=is_late) as late:
            old = lab.extender(CONFIG, kubeconfig=proxy.kubeconfig())
            wait_for(lambda: len(late.hits) == (3 if landed else 1))
            old.kill()
            api.create(pod("intruder", node="r", cpu=4))
            lab.extender(CONFIG)
            wait_for(lambda: len(choices(api)) == 4)
    for call in late.hits:  # the proxy dropped them with the connection, so they are sent again here
        with pytest.raises(ApiError, match="409"):
            api.request("PATCH", call.path, call.json, content_type=call.request.content_type)
    assert set(choices(api).values()) == {"reserved" if landed else "spot"}


def test_room_by_preemption_is_made_by_the_scheduler(lab, api):
    api.create_all([*NODES, priority_class("high", 100), pod("low", node="r", cpu=2)])
    extender, _ = lab.start("full", {"flavors": [flavor("reserved", roomByPreemption=True), flavor("spot")]})
    for name in ("one", "two"):
        api.create(gated(name, cpu=2, priorityClassName="high"))
    wait_for(lambda: api.placements() == {"one": "r", "two": "s"})
    assert extender.metric("kube_extender_preemptions_total", outcome="kept") == 1


def patient(api, seconds):
    annotations = {"kube-extender.dev/preempt-after-seconds": str(seconds)}
    api.create_all([priority_class("patient", 100, annotations=annotations), node("n1")])
    api.create(pod("low", LOW, node="n1", cpu=3))


def is_visible(api):
    status = api.get("Pod", "urgent")["status"]
    return api.condition("urgent").get("reason") == "Unschedulable" and not status.get("nominatedNodeName")


@pytest.mark.parametrize(
    ("kubernetes_version", "spec"),
    [("1.31", {"cpu": 3}), ("1.34", {"cpu": 3}), ("1.34", {"apart": [term(LOW)]})],
)
def test_a_patient_pod_evicts_when_its_delay_ends_across_a_restart(lab, plane, api, spec):
    patient(api, DELAY)
    extender, _ = lab.start("full")
    api.create(pod("urgent", priorityClassName="patient", **spec))
    [said] = wait_for(lambda: told(api, "urgent", "PreemptionDelayed"))
    until = said.split()[5].rstrip(",")
    deadline = datetime.fromisoformat(until).timestamp()
    extender.restart()
    wait_for(lambda: api.find("Pod", "low") is None)
    assert time.time() >= deadline
    assert wait_for(lambda: api.node_of("urgent")) == "n1"
    assert set(told(api, "urgent", "PreemptionDelayed")) == {said}


@pytest.mark.parametrize("spec", [{"cpu": 3}, {"apart": [term(LOW)]}])
def test_a_patient_pod_is_seen_by_autoscalers_and_takes_their_node(lab, plane, api, spec):
    patient(api, 3600)
    lab.start("full")
    api.create(pod("urgent", priorityClassName="patient", **spec))
    [said] = wait_for(lambda: told(api, "urgent", "PreemptionDelayed"))
    wait_for_rest(lab)
    assert is_visible(api)
    prospect = answer("explain", "urgent", "--kubeconfig", plane.kubeconfig())["pods"][0]["preemption"]
    assert (prospect["victims"], prospect["waitsUntil"] in said) == (["default/low"], True)
    api.create(node("n2"))
    wait_for(lambda: api.placements() == {"low": "n1", "urgent": "n2"})
