"""Pods that are released together."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

from extender.model.kinds import FINISHED_PODS
from tests.lab.flavors import GATE, GROUP_LABEL, GROUP_SIZE, flavor, gated, member, members, pool_node
from tests.lab.gate_world import World
from tests.lab.objects import ZONE, pod, term

TRAIN = {GROUP_LABEL: "train"}
SMALL_AND_LARGE = [pool_node("a1", "a", cpu=2), pool_node("b1", "b", cpu=8)]


def all_in(name, count=4):
    return {f"train-{index}": name for index in range(count)}


def of_job(name, uid="job-1", size=2, **fields):
    made = gated(name, annotations={GROUP_SIZE: str(size)}, cpu=1, **fields)
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": "train", "uid": uid, "controller": True}
    made["metadata"]["ownerReferences"] = [owner]
    return made


def given_flavor(made, name):
    made["metadata"]["annotations"][GATE] = name
    del made["spec"]["schedulingGates"]
    return made


def test_it_waits_until_complete_and_takes_the_first_flavor_with_room_for_all():
    *early, last = members("train", 4, cpu=1)
    world = World(*SMALL_AND_LARGE, *early)
    assert world.run() == {}
    assert {why for _, why in world.told} == {"its group default/train is missing 1 of 4 pods"}
    world.put(last)
    assert world.run(reconsider=False) == all_in("b")


def test_with_no_room_it_holds_nothing_unless_a_flavor_is_autoscaled():
    world = World(SMALL_AND_LARGE[0], *members("train", 4, cpu=1), gated("single", cpu=2))
    assert world.run() == {"single": "a"}
    assert "a: only part of the group fits: node(s) had insufficient cpu" in world.told[0][1]
    elastic = [flavor("a"), flavor("b", autoscaled=True)]
    assert World(SMALL_AND_LARGE[0], *members("train", 4, cpu=1), flavors=elastic).run() == all_in("b")


def test_rules_between_members_count():
    nodes = [pool_node("a1", "a", cpu=9), *(pool_node(f"b{index}", "b") for index in range(4))]
    assert World(*nodes, *members("train", 4, apart=[term(TRAIN)])).run() == all_in("b")


@pytest.mark.parametrize("roomy", "xyz")
def test_members_that_stay_together_find_the_one_zone_with_room(roomy):
    nodes = [pool_node(f"{z}{i}", "a", zone=z, cpu=2 if z == roomy else 3) for z in "xyz" for i in range(2)]
    nodes = [
        each for each in nodes if each["metadata"]["name"][1] == "0" or roomy in each["metadata"]["name"]
    ]
    assert World(*nodes, *members("train", 4, cpu=1, near=[term(TRAIN, ZONE)])).run() == all_in("a")


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))))
def test_members_may_differ_and_come_in_any_order(order):
    workers = [member(f"w{index}", 3, cpu=2, near=[term({"role": "leader"}, ZONE)]) for index in range(2)]
    made = [member("leader", 3, labels={"role": "leader"}, cpu=3), *workers]
    nodes = [pool_node("a1", "a", cpu=4, zone="x"), pool_node("a2", "a", cpu=3, zone="x")]
    assert World(*nodes, *(made[index] for index in order)).run() == dict.fromkeys(
        ("leader", "w0", "w1"), "a"
    )


def test_a_flavor_must_agree_with_every_member():
    world = World(*SMALL_AND_LARGE, member("one", 2), member("two", 2, nodeSelector={"pool": "b"}))
    assert world.run() == {"one": "b", "two": "b"}


def test_later_members_join_with_or_without_room_and_after_a_restart():
    world = World(*SMALL_AND_LARGE, *members("train", 2, 3, cpu=1))
    assert world.run() == all_in("a", 3)
    world.delete("train-0")
    world.restart()
    world.put(member("odd", 2, nodeSelector={"pool": "b"}), member("next", 2, cpu=1))
    assert world.run() == {"next": "a"}
    assert "a: its group has it, but its label pool=a conflicts" in dict(world.told)["odd"]


def test_a_group_whose_members_have_all_gone_chooses_again():
    world = World(*SMALL_AND_LARGE, *members("train", 2, cpu=2))
    assert world.run() == all_in("b", 2)
    world.delete("train-0")
    world.update("train-1", terminating=True)
    world.put(member("one", 2, cpu=1))
    assert world.run() == {}
    world.put(member("two", 2, cpu=1))
    assert world.run() == {"one": "a", "two": "a"}


def test_groups_are_per_namespace():
    assert World(*SMALL_AND_LARGE, member("one", 2), member("two", 2, namespace="other")).run() == {}


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize(("uid", "chosen"), [("job-1", {"last": "b"}), ("recreated", {})])
def test_a_jobs_pod_joins_even_finished_siblings_but_not_an_earlier_job(finished, uid, chosen):
    world = World(*SMALL_AND_LARGE, of_job("last", uid))
    assert world.run() == {}
    sibling = given_flavor(of_job("first", node="b1"), "b")
    world.cluster.put(FINISHED_PODS.parse(sibling)) if finished else world.put(sibling)
    assert world.run(reconsider=False) == chosen


def test_a_label_may_be_used_again_once_its_pods_have_finished():
    done = given_flavor(member("done", 2, node="b1", status={"phase": "Succeeded"}), "b")
    assert World(*SMALL_AND_LARGE, done, *members("train", 2)).run() == all_in("a", 2)


@pytest.mark.parametrize(
    ("size", "said"),
    [
        *(
            (bad, f"{bad!r}, not a whole number from 1 to 10,000")
            for bad in ("", "0", "-1", "2.0", "10001", "²")
        ),
        ("3", f"disagree on {GROUP_SIZE}: 2, 3"),
    ],
)
def test_a_bad_size_holds_the_whole_group_until_it_is_mended(size, said):
    world = World(*SMALL_AND_LARGE, *members("train", 2), member("odd", size))
    assert world.run() == {}
    assert [said in why for _, why in world.told] == [True] * 3
    world.delete("odd")
    assert world.run(reconsider=False) == all_in("a", 2)


def test_a_pod_that_names_no_group_is_told():
    sized = [gated(name, annotations={GROUP_SIZE: size}) for name, size in (("one", "1"), ("two", "2"))]
    world = World(*SMALL_AND_LARGE, *sized)
    assert world.run() == {"one": "a"}
    assert "neither a controller nor the label" in dict(world.told)["two"]


def test_priority_then_age():
    groups = [
        *members("old", 2, cpu=1),
        *members("young", 2, cpu=1),
        *members("urgent", 2, cpu=1, priority=5),
    ]
    assert set(World(pool_node("a1", "a", cpu=4), *groups).run()) == {
        "urgent-0",
        "urgent-1",
        "old-0",
        "old-1",
    }


def test_a_first_patch_that_lands_late_decides_for_the_group():
    world = World(pool_node("a1", "a", cpu=4), SMALL_AND_LARGE[1], *members("train", 4, cpu=1))
    [lost] = filter(None, world.planner.plan(0))
    world.put(pod("intruder", node="a1", cpu=4), member("aaa", 4, cpu=1))
    world.planner.backlog.retry(lost.pod)
    assert world.run(patch=False) == {lost.pod.name: "b"}
    world.update(lost.pod.name, spec=lost.choice.released.spec, annotations=lost.choice.released.annotations)
    assert list(world.run().values()) == ["a"] * 4


@given(
    st.lists(
        st.tuples(st.sampled_from(["step", "land", "lose", "restart", "crowd", "edit"]), st.integers(0, 9))
    )
)
def test_no_fault_splits_a_group(moves):
    """Patches land in any order, even after their sender gave up or was replaced."""
    world = World(pool_node("a1", "a", cpu=4), pool_node("b1", "b", cpu=16), *members("train", 4, 5, cpu=1))
    sent, steps = [], iter(())

    def current(decision):
        return world.cluster.pods[decision.pod.key] is decision.pod

    for move, number in moves:
        if move == "step":
            taken = list(itertools.islice(steps, number + 1))
            steps = steps if taken else world.planner.plan(0)
            sent += [each for each in taken if each and each.choice.released]
        elif move == "restart":
            world.restart()
            steps = iter(())
        elif move == "crowd":
            world.put(pod("intruder", node="a1", cpu=number % 2))
        elif move == "edit":
            world.update(f"train-{number % 5}")
        elif sent and current(decision := sent[number % len(sent)]):
            if move == "lose":
                world.planner.backlog.retry(decision.pod)
            else:
                released = decision.choice.released
                world.update(released.name, spec=released.spec, annotations=released.annotations)
    for decision in filter(current, sent):
        world.planner.backlog.retry(decision.pod)
    world.run()
    assert {each.flavor for each in world.cluster.pending()} in ({"a"}, {"b"})
