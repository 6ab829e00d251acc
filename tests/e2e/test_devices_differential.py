"""Our verdicts on devices against the stock scheduler's, with the features of 1.36 switched on."""

import json

import pytest

from extender.config import Settings
from extender.explain.verdict import judge
from extender.model.kinds import DEVICES, TAINT_RULES
from tests.lab.control_plane import ControlPlane
from tests.lab.devices import ATTRIBUTES, asking, device_claim, device_class, gpus, resource_slice, using
from tests.lab.lab import Lab
from tests.lab.objects import node, pod, requesting, taint
from tests.lab.oracle import Oracle
from tests.lab.random_devices import EXTENDED, DeviceDice
from tests.lab.records import cluster_in, put, record
from tests.lab.seeds import seeds
from tests.lab.waiting import wait_for
from tests.lab.wipe import wipe

FEATURES = ("PartitionableDevices", "DeviceTaints", "ConsumableCapacity", "ExtendedResource")
GATES = "--feature-gates=" + ",".join(f"DRA{each}=true" for each in FEATURES)
HOLDERS, PROBES = 8, 80


@pytest.fixture(scope="module")
def gated_plane(tmp_path_factory):
    flags = [GATES, "--runtime-config=resource.k8s.io/v1alpha3=true"]
    with ControlPlane(tmp_path_factory.mktemp("devices"), flags=flags) as plane:
        yield plane


@pytest.fixture
def lab(gated_plane, tmp_path):
    with Lab(gated_plane, tmp_path / "lab") as lab:
        lab.api.patch(
            "Namespace", "default", {"metadata": {"labels": {"resource.kubernetes.io/admin-access": "true"}}}
        )
        yield lab
    wipe(gated_plane)


def compare(lab, probes, gates=GATES):
    """Returns stock's verdicts."""
    api, verdicts = lab.api, []
    with Oracle(lab, flags=[gates]) as oracle:
        cluster = cluster_in(api)
        put(cluster, *(each for kind in DEVICES if kind is not TAINT_RULES for each in api.list(kind.name)))
        for stored in api.create_all(probes):
            verdicts.append(oracle.feasible(stored))
            verdict, name = judge(record(stored), cluster, Settings()), stored["metadata"]["name"]
            asked = json.dumps((api.find("ResourceClaim", name) or stored)["spec"])
            assert (sorted(verdict.scores), verdict.unchecked) == (verdicts[-1], []), (
                f"{asked}\n{[(name, each[0].message) for name, each in verdict.rejected.items()]}"
            )
            assert all(verdict.rejected.values()), "a node was refused with no reason given"
    return verdicts


@pytest.mark.parametrize("seed", seeds("DEVICE_SEEDS", "0-1"))
def test_verdicts_on_devices_are_stocks(lab, seed):
    dice, api = DeviceDice(seed), lab.api
    holders, probes = ([f"{kind}-{i}" for i in range(n)] for kind, n in (("old", HOLDERS), ("new", PROBES)))
    api.create_all(dice.surroundings())
    api.create_all([*(dice.claim(name, small=True) for name in holders), *map(dice.claim, probes)])
    gates = GATES if dice.consumable else GATES.replace("Capacity=true", "Capacity=false")
    scheduler = lab.scheduler(flags=[gates])
    api.create_all([pod(name, **using(name)) for name in holders])
    wait_for(lambda: all(api.node_of(name) or api.why_pending(name) for name in holders))
    scheduler.kill()
    running = list(api.placements())
    for name in set(holders).difference(running):
        api.delete("Pod", name)
    verdicts = compare(
        lab,
        [
            *(pod(name, **using(name)) for name in probes),
            *(pod(f"sharing-{name}", **using(name)) for name in running),
            *(pod(f"plain-{count}", containers=requesting({EXTENDED: count})) for count in "123"),
        ],
        gates,
    )
    assert running
    assert len(set(map(tuple, verdicts))) > 3


def test_what_stops_the_whole_cycle_and_what_does_not(lab):
    failing = f"{ATTRIBUTES}.fast"
    claims = {
        "fails": [asking(failing)],
        "fails-out-of-sight": [asking(failing)],
        "no-class": [[asking(), asking(of="absent")]],
        "incomplete": [asking(count=2)],
        "all-of-incomplete": [asking(allocationMode="All")],
    }
    slices = [resource_slice("good", gpus(1, fast=True)), resource_slice("odd", gpus(2), of=2)]
    lab.api.create_all([node("good"), node("odd", taints=[taint("odd")]), device_class(), *slices])
    lab.api.create_all([device_claim(name, *requests) for name, requests in claims.items()])
    everywhere = [{"operator": "Exists"}]
    probes = [pod(n, tolerations=None if "sight" in n else everywhere, **using(n)) for n in claims]
    assert compare(lab, probes) == [[], ["good"], [], ["odd"], []]
