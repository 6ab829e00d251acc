"""Releases, drains and snapshots where pods claim devices."""

import pytest

from tests.lab.command_line import answer, first_line, run
from tests.lab.devices import (
    ATTRIBUTES,
    asking,
    claim_template,
    device_claim,
    device_class,
    from_template,
    gpus,
    holding,
    resource_slice,
    using,
)
from tests.lab.objects import deployment, namespace, node, pod, quota, revised, running

TRAIN = deployment("train", 1, unavailable=0, **from_template())
CLUSTER = [
    node("gpu"),
    node("cpu"),
    device_class(),
    claim_template(),
    resource_slice("gpu", gpus(1, model="L4")),
]
RUNNING = [TRAIN, *holding(*running(TRAIN, "gpu"), "gpu-0")]


def test_a_rollout_needs_a_spare_device_or_an_old_pod_to_go_first(snapshot):
    found = answer("simulate", "apply", *snapshot(*CLUSTER, *RUNNING), manifests=[revised(TRAIN)])
    assert (found["exit"], found["pending"][0]["rejected"]["gpu"][0]["pods"]) == (1, ["default/train-5d8-0"])
    assert "Set maxUnavailable: 1" in found["fixes"][0]


def test_a_drained_pod_needs_a_device_and_a_new_node_brings_its_own(snapshot):
    found = answer("simulate", "drain", "gpu", *snapshot(*CLUSTER, *RUNNING))
    assert (found["exit"], found["remedy"]) == (
        1,
        {"changes": ["Add 1 node of 4 cpu, 16Gi memory, 1 gpu.example.com."], "enough": True},
    )
    found = answer(
        "simulate",
        "drain",
        "gpu",
        *snapshot(*CLUSTER, *RUNNING, node("more"), resource_slice("more", gpus(1))),
    )
    assert (found["exit"], found["moves"][0]["to"]) == (0, "more")


@pytest.mark.parametrize(("flags", "status"), [([], 1), (["--deleted"], 0)])
def test_a_pod_on_a_dead_node_keeps_a_device_that_others_could_reach(snapshot, flags, status):
    slow = deployment("train", 1, terminationGracePeriodSeconds=30, **from_template())
    far = resource_slice(None, gpus(1), pool="fabric", allNodes=True)
    cluster = snapshot(*CLUSTER[:4], far, *holding(*running(slow, "gpu"), "gpu-0", pool="fabric"))
    assert answer("simulate", "outage", "gpu", *flags, *cluster)["exit"] == status


def test_replicas_that_share_a_claim_move_together(snapshot):
    first, second = running(deployment("train", 2, **using("shared")), "gpu", "gpu")
    first, claim = holding(first, "gpu-0")
    claim["status"]["reservedFor"].append({"name": second["metadata"]["name"]})
    others = [each for name in "xy" for each in (node(name), resource_slice(name, gpus(1)))]
    found = answer("simulate", "drain", "gpu", *snapshot(*CLUSTER, first, second, claim, *others))
    assert (found["exit"], len(found["moves"]), len({each["to"] for each in found["moves"]})) == (0, 2, 1)


def test_a_selector_that_fails_anywhere_stops_the_pod_and_one_that_we_lack_is_unknown(snapshot):
    cluster = snapshot(*CLUSTER, resource_slice("cpu", gpus(1)))
    failing, lacking = (
        claim_template("one", asking(each)) for each in (f"{ATTRIBUTES}.model == 'L4'", "isIP('a')")
    )
    result = run("simulate", "apply", *cluster, manifests=[failing, TRAIN])
    assert (result.exit_code, "stops the scheduler's whole cycle" in result.stdout) == (1, True)
    status, line = first_line("simulate", "apply", *cluster, manifests=[lacking, TRAIN])
    assert (status, "isIP" in line) == (3, True)


def test_a_claim_that_nobody_uses_may_be_given_other_devices(snapshot):
    _, claim = holding(("gone", "cordoned"), "gpu-0", claim="mine")
    del claim["status"]["reservedFor"]
    cluster = snapshot(*CLUSTER, node("cordoned", unschedulable=True), claim, pod("p", **using("mine")))
    assert answer("explain", "p", *cluster)["exit"] == 3


def test_what_admission_refuses(snapshot):
    name = "gpu.deviceclass.resource.k8s.io/devices"
    for used, status in (("0", 0), ("1", 1)):
        limited = snapshot(*CLUSTER, quota("gpus", {name: "1"}, used={name: used}))
        assert answer("simulate", "apply", *limited, manifests=[TRAIN])["exit"] == status
    watching = device_claim("watch", asking(adminAccess=True))
    assert answer("simulate", "apply", *snapshot(*CLUSTER, namespace("default")), manifests=[watching])[
        "refused"
    ]
    named = pod("p", node="gpu", **from_template())
    assert "only the scheduler allocates" in run("explain", *snapshot(*CLUSTER), manifests=[named]).stdout


def test_a_dump_that_lacks_the_running_pods_claims_cannot_say_yes(snapshot):
    assert answer("explain", *snapshot(*CLUSTER), manifests=[TRAIN])["exit"] == 0
    found = answer(
        "explain", *snapshot(*CLUSTER, pod("old", node="gpu", **from_template())), manifests=[TRAIN]
    )
    assert (found["exit"], "resourceclaims" in found["unknown"][0]) == (3, True)


def test_a_snapshot_keeps_devices_and_drops_their_configuration(snapshot, tmp_path):
    secretive = claim_template("one", asking(f"{ATTRIBUTES}.options == 'fast'"))
    secretive["spec"]["spec"]["devices"]["config"] = [{"opaque": {"parameters": {"key": "hunter2"}}}]
    dump = snapshot(*CLUSTER, secretive, resource_slice("gpu", gpus(2, options="fast")), *RUNNING)
    run("snapshot", file := tmp_path / "out.json", *dump)
    more = [deployment("more", 2, **from_template())]
    found = answer("simulate", "apply", "--snapshot", file, manifests=more)
    assert found == answer("simulate", "apply", *dump, manifests=more)
    assert (len(found["moves"]), "hunter2" in file.read_text()) == (1, False)
