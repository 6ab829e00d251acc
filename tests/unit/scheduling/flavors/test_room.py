"""Room that preemption could make."""

import pytest

from tests.lab.flavors import flavor, gated, members, pool_node
from tests.lab.gate_world import World
from tests.lab.objects import disruption_budget, pod

LOW = {"app": "low"}
FLAVORS = [flavor("a", roomByPreemption=True), flavor("b")]


def full(*objects, flavors=FLAVORS, low=None, **settings):
    """Flavor a has two nodes, each with two low-priority pods."""
    nodes = [pool_node("a1", "a", cpu=2), pool_node("a2", "a", cpu=2), pool_node("b1", "b", cpu=99)]
    residents = [pod(f"low-{i}", LOW, node=f"a{i % 2 + 1}", cpu=1, **(low or {})) for i in range(4)]
    return World(*nodes, *residents, *objects, flavors=flavors, **settings)


def urgent(count, **spec):
    return [gated(f"p{index}", cpu=1, priority=9, **spec) for index in range(count)]


def flavors_of(world):
    return "".join(world.run().values())


def test_it_is_off_by_default():
    assert flavors_of(full(*urgent(1), flavors=[flavor("a"), flavor("b")])) == "b"


def test_each_victim_is_counted_once_also_after_a_restart():
    world = full(*urgent(3))
    assert flavors_of(world) == "aaa"
    world.restart()
    world.put(gated("fourth", cpu=1, priority=9), gated("fifth", cpu=1, priority=9), gated("plain", cpu=1))
    assert flavors_of(world) == "abb"


def test_never_and_protections_hold():
    assert flavors_of(full(*urgent(1, preemptionPolicy="Never"))) == "b"
    protecting = {"low": {"preemptionPolicy": "Never"}, "preemption": {"protectNonPreempting": True}}
    assert flavors_of(full(*urgent(1), **protecting)) == "b"


@pytest.mark.parametrize("allowed", range(5))
def test_a_budget_is_spent_once_over_all_the_pods(allowed):
    world = full(disruption_budget("low", LOW) | {"status": {"disruptionsAllowed": allowed}}, *urgent(4))
    assert flavors_of(world) == "a" * allowed + "b" * (4 - allowed)


def test_a_budget_that_frees_up_wakes_the_pod():
    budget = disruption_budget("low", LOW)
    world = full(budget | {"status": {"disruptionsAllowed": 0}}, *urgent(1), flavors=FLAVORS[:1])
    assert flavors_of(world) == ""
    world.put(budget | {"status": {"disruptionsAllowed": 1}})
    assert flavors_of(world) == "a"


@pytest.mark.parametrize(("size", "chosen"), [(4, "a"), (5, "b")])
def test_a_group_needs_victims_for_all(size, chosen):
    assert flavors_of(full(*members("train", size, cpu=1, priority=9))) == chosen * size
