"""The planner with its queue and assumed pods, driven as the watch and the API server would."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.cluster.reservations import Event
from extender.model.kinds import NODES
from tests.lab.flavors import GATE, gated, pool_node, resource_flavor
from tests.lab.gate_world import World
from tests.lab.objects import ZONE, pod, runtime_class, selector, term

WEB = {"app": "web"}
SPREAD = {"maxSkew": 1, "topologyKey": ZONE, "labelSelector": selector(WEB)}


@pytest.mark.parametrize("patch", [True, False])
@pytest.mark.parametrize(
    ("spec", "in_first"),
    [
        ({"cpu": 1}, 6),
        ({"apart": [term(WEB)]}, 3),
        ({"apart": [term(WEB, ZONE)]}, 2),
        ({"containers": [{"name": "main", "ports": [{"hostPort": 80}]}]}, 3),
        ({"cpu": 1, "topologySpreadConstraints": [SPREAD]}, 5),
        ({"cpu": 1, "near": [term(WEB)]}, 2),
    ],
)
def test_a_burst_counts_against_itself_before_and_after_its_patches(spec, in_first, patch):
    nodes = [pool_node(f"a{index}", "a", cpu=2, zone=zone) for index, zone in enumerate("xxy")]
    world = World(*nodes, *(gated(f"p{index}", WEB, **spec) for index in range(10)))
    assert world.run(patch=patch) == {f"p{index}": "a" for index in range(in_first)}
    assert (world.planner.backlog.queue.gated, len(world.told)) == (10 - in_first, 10 - in_first)
    assert not world.cluster.used("a0")


def test_priority_then_age_and_one_that_cannot_fit_blocks_nobody():
    older = gated("older", cpu=1)
    pods = [gated("first", cpu=1), gated("second", cpu=1), older, gated("urgent", cpu=1, priority=5)]
    for each in pods:
        each["metadata"]["creationTimestamp"] = f"2026-01-0{1 if each is older else 2}T00:00:00Z"
    world = World(pool_node("a1", "a", cpu=3), gated("huge", cpu=9, priority=9), *pods)
    world.update("first")  # an edit costs no place
    assert list(world.run()) == ["urgent", "older", "first"]


def test_room_that_comes_free_goes_to_a_parked_pod_before_a_newcomer():
    world = World(pool_node("a1", "a", cpu=2), pod("leaving", node="a1", cpu=2), gated("patient", cpu=2))
    assert world.run() == {}
    world.delete("leaving")
    world.put(gated("newcomer", cpu=1))
    assert world.run(reconsider=False) == {"patient": "a"}


@pytest.mark.parametrize("spec", [{"cpu": 4}, {"apart": [term(WEB, ZONE)]}])
def test_a_pod_that_lands_on_anothers_place_frees_nothing(spec):
    nodes = [pool_node("x1", "a", zone="x"), pool_node("y1", "a", zone="y")]
    spare = [] if "cpu" in spec else [pool_node("y2", "a", zone="y")]
    world = World(*nodes, *spare, *(gated(name, WEB, **spec) for name in ("one", "two", "three")))
    assert list(world.run()) == ["one", "two"]
    world.update("one", node="y2" if spare else "y1")
    assert world.run() == {}


def test_a_refused_bind_returns_the_pod_to_its_assumed_node():
    world = World(pool_node("a1", "a", cpu=1), gated("one", cpu=1), gated("two", cpu=1))
    world.run()
    reservation = world.cluster.reserve(world.cluster.pods["default/one"], "a1", Event.BIND_SENT, 0)
    assert world.run() == {}
    world.cluster.advance(reservation, Event.BIND_REFUSED, 0)
    assert world.run() == {}


def test_a_released_pod_that_fits_nowhere_holds_nothing_but_has_first_call():
    world = World(pool_node("a1", "a"), gated("big", cpu=4))
    world.run()
    world.put(pod("intruder", node="a1", cpu=2), gated("small", cpu=1))
    assert world.run() == {"small": "a"}
    world.delete("small")
    world.delete("intruder")
    world.put(gated("urgent", cpu=1, priority=9))
    assert world.run(reconsider=False) == {}


def test_a_nominated_pod_counts_once():
    world = World(pool_node("a1", "a", cpu=2), gated("one", cpu=1))
    world.run()
    world.update("one", nominated_node="a1")
    world.put(gated("two", cpu=1), gated("three", cpu=1))
    assert world.run() == {"two": "a"}


def test_only_a_pod_that_the_scheduler_keeps_refusing_is_written_off():
    world = World(pool_node("a1", "a", cpu=1), gated("stuck", cpu=1), gated("next", cpu=1))
    world.run()
    for failure in ("Scheduling is blocked due to non-empty scheduling gates",) * 2 + ("unbound claim",):
        world.update("stuck", scheduling_failure=failure)
        world.planner.backlog.review()
        assert world.run() == {}
    world.planner.backlog.review()
    assert world.run() == {"next": "a"}


@pytest.mark.parametrize(
    ("spec", "change"),
    [
        ({"cpu": 8}, pool_node("a1", "a", cpu=8)),
        ({"near": [term({"app": "db"})]}, pod("db", {"app": "db"}, node="a1")),
        ({"apart": [term(WEB)]}, pod("resident", {"app": "other"}, node="a1")),
        ({"runtimeClassName": "late"}, runtime_class("late")),
    ],
)
def test_a_relevant_change_brings_a_parked_pod_back(spec, change):
    world = World(pool_node("a1", "a"), pod("resident", WEB, node="a1"), gated("p", **spec))
    assert world.run() == world.run() == {}
    world.put(change)
    assert world.run() == {"p": "a"}


def test_the_work_for_an_event_does_not_grow_with_the_replicas_that_wait():
    def steps_after_a_deletion(replicas):
        waiting = (gated(f"p{index}", cpu=9) for index in range(replicas))
        world = World(pool_node("a1", "a"), pod("resident", node="a1"), *waiting)
        world.run()
        world.update("resident", ready=True)
        world.put(pod("arrival", node="a1"))
        assert (world.planner.rounds.outdated, world.planner.backlog.has_work) == (False, False)
        world.delete("resident")
        world.planner.rounds.call()
        return list(world.planner.plan(0))

    assert steps_after_a_deletion(500) == steps_after_a_deletion(1) != []


def test_pods_that_are_not_ours_are_ignored():
    world = World(pool_node("a1", "a"))
    world.planner.listener.on_note = pytest.fail
    world.put(pod("plain"), pod("other-gate", gates=["x"]), gated("foreign", schedulerName="another"))
    assert (world.run(), world.told) == ({}, [])


@given(st.lists(st.tuples(st.sampled_from("gggbbdrnN"), st.integers(0, 99)), max_size=60))
def test_the_first_flavor_is_never_overfilled_and_never_left_with_room(events):
    world = World(*(pool_node(f"a{index}", "a", cpu=2) for index in range(3)))
    cluster = world.cluster
    for serial, (action, pick) in enumerate(events):
        pods = list(cluster.pods.values())
        unbound = [each for each in pods if not (each.node or each.spec.gates)]
        roomy = [name for name in cluster.nodes if len(cluster.residents(name)) < 2]
        if action == "g":
            world.put(gated(f"p{serial}", {"id": str(pick % 3)}, cpu=1, priority=pick % 2))
        elif action == "b" and unbound and roomy:
            world.update(unbound[pick % len(unbound)].name, node=roomy[pick // 7 % len(roomy)])
        elif action == "d" and pods:
            world.delete(pods[pick % len(pods)].name)
        elif action == "r":
            world.restart()
        elif action == "n" and not cluster.residents(f"a{pick % 4}"):
            cluster.delete(NODES, f"a{pick % 4}")
        elif action == "N":
            world.put(pool_node(f"a{pick % 4}", "a", cpu=2))
        before = Counter(bool(each.spec.gates) for each in cluster.pods.values())
        room = max(0, 2 * len(cluster.nodes) - before[False])
        assert len(world.run()) == min(room, before[True])


def test_a_forged_annotation_stops_counting_once_its_resource_flavor_is_read():
    forged = pod("forged", annotations={GATE: "a"}, gates=["example.com/never"], cpu=1)
    world = World(pool_node("a1", "a", cpu=1), forged, flavors=[{"name": "a"}])
    world.put(resource_flavor("a", nodeLabels={"pool": "a"}), gated("honest", cpu=1))
    assert world.run() == {"honest": "a"}


@pytest.mark.parametrize(
    ("edited", "chosen"),
    [({"runtime": "new"}, "a"), ({"runtime": "old", "fast": "yes"}, "b")],
    ids=["conflict", "narrower"],
)
def test_a_class_edit_steers_the_flavor_unless_it_contradicts_the_pod(edited, chosen):
    world = World(
        pool_node("a1", "a", {"runtime": "old"}),
        pool_node("b1", "b", {"runtime": "old", "fast": "yes"}),
        runtime_class("box", nodeSelector=edited),
        gated("p", runtimeClassName="box", nodeSelector={"runtime": "old"}),
    )
    assert world.run() == {"p": chosen}
