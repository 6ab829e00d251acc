"""`capacity` and node pools on a real control plane. CAPACITY_SEEDS=0-39 tries more clusters."""

import pytest

from tests.lab.api import unless_missing
from tests.lab.capacity_player import drain_random, drain_scattered, scale_up
from tests.lab.command_line import answer, run
from tests.lab.objects import deployment, node, pod
from tests.lab.pools import (
    GROUP,
    autoscaler_event,
    autoscaler_status,
    definition,
    group,
    launched,
    node_claim,
    node_pool,
)
from tests.lab.random_headroom import RandomHeadroom
from tests.lab.read_only import reader
from tests.lab.scattered import Scattered
from tests.lab.seeds import seeds
from tests.lab.waiting import wait_for

ROOMY = 3
"""The seed of a cluster that has nodes to spare, wherever its pods start out."""


@pytest.mark.parametrize("seed", seeds("CAPACITY_SEEDS", "1-2"))
def test_the_scheduler_places_exactly_the_headroom(lab, seed):
    told, placed = scale_up(RandomHeadroom(seed), lab)
    assert placed >= told["more"] if told["close"] else placed == told["more"], told


@pytest.mark.parametrize("seed", seeds("CAPACITY_SEEDS") or [ROOMY])
def test_the_removable_nodes_of_a_random_cluster_drain(lab, seed):
    nodes, setbacks = drain_random(seed, lab)
    assert not setbacks, nodes
    assert nodes or seed != ROOMY


@pytest.mark.parametrize("seed", seeds("CAPACITY_SEEDS", "1"))
def test_the_removable_nodes_of_a_scattered_packing_drain(lab, seed):
    nodes, setbacks = drain_scattered(Scattered(seed, packed=6, spared=5), lab)
    assert (len(nodes) >= 3, setbacks) == (True, {})


def test_the_reader_sees_both_autoscalers_and_so_does_a_snapshot(plane, api, tmp_path):
    api.create_all(list(map(definition, ("NodePool", "NodeClaim"))))
    wait_for(lambda: all(unless_missing(api.list, kind) == [] for kind in ("NodePool", "NodeClaim")))
    first, stuck = launched("n1", cpu=1), api.create(pod("stuck", cpu=2))
    api.create_all([first, node_claim(first), node_pool("general", limits={"cpu": 1})])
    api.create_all([node("n2", {GROUP: "web"}, cpu=1), autoscaler_status(group("eks-web-1", 1))])
    api.create(autoscaler_event("cluster-autoscaler", stuck, "NotTriggerScaleUp", "too large"))
    live = "--kubeconfig", reader(plane)

    [told] = answer("explain", "stuck", *live)["pods"]
    assert [(each["pool"], each["answer"]) for each in told["newNode"]["pools"]] == [
        ("general", "no"),
        ("web", "no"),
    ]
    assert told["newNode"]["said"]["message"] == "too large"
    release = [deployment("web", 3, cpu=1)]
    assert answer("simulate", "apply", *live, manifests=release)["scaleUp"][0]["pool"] == "web"

    file = tmp_path / "cluster.json"
    assert run("snapshot", file, *live).stderr == ""
    for question in (("explain", "--pending"), ("capacity",), ("doctor",)):
        assert answer(*question, "--snapshot", file) == answer(*question, *live)
