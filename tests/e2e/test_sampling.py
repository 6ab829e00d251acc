"""Offload loses nothing on a cluster of which the scheduler offers only a sample."""

import pytest

from tests.lab import volumes
from tests.lab.control_plane import ControlPlane
from tests.lab.objects import HOSTNAME, node, pod, priority_class, taint, term
from tests.lab.waiting import stays, wait_for

NODES = 2000


@pytest.fixture(params=["1.31", "1.34"])
def plane(request, tmp_path):
    """Starting a control plane is quicker than wiping one this large."""
    with ControlPlane(tmp_path / "plane", request.param) as plane:
        yield plane


def attempts(scheduler):
    return scheduler.metric("scheduler_schedule_attempts_total")


def placed(api, role):
    return api.placements(labelSelector=f"role={role}")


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
    extender, scheduler = lab.start()

    needle = {"cpu": 1, "priorityClassName": "high"}
    api.create(priority_class("higher", 2000))
    api.create_all([pod(f"pin-{r}", {"pin": r}, node=racks[r][0], priorityClassName="higher") for r in racks])
    api.create_all(
        [pod(f"needle-{r}", {"role": "needle"}, near=[term({"pin": r}, "rack")], **needle) for r in racks]
    )
    wait_for(lambda: len(placed(api, "needle")) == len(racks), timeout=60)
    assert placed(api, "needle") == {f"needle-{rack}": free for rack, (free, _) in racks.items()}
    assert len(placed(api, "anchor")) == len(racks)

    before, writes = attempts(scheduler), extender.metric("kube_extender_controller_writes_total")
    api.create(pod("hopeless", near=[term({"app": "absent"})], **needle))
    wait_for(lambda: api.why_pending("hopeless"))
    stays(lambda: attempts(scheduler) - before <= 12, seconds=4)
    assert extender.metric("kube_extender_controller_writes_total") == writes

    api.create(pod("absent", {"app": "absent"}, node=racks["7"][0]))
    assert wait_for(lambda: api.node_of("hopeless")) == racks["7"][0]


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
