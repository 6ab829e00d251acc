"""A stream of small pods, and a group that needs the whole flavor."""

import pytest

from extender.scheduling.flavors.overtaking import STAYS_AFTER
from tests.lab.flavors import gated, members, pool_node
from tests.lab.gate_world import World
from tests.lab.objects import pod

NODES = [pool_node("a1", "a", cpu=2), pool_node("a2", "a", cpu=2)]


def stream(world, turns, *, running=(), bind=False, **spec):
    """Each small pod ends once the next exists. Returns the turn at which the group was released."""
    running = list(running)
    for turn in range(turns):
        world.put(gated(name := f"small-{turn}", cpu=1, **spec))
        released = world.run()
        if bind and name in released:
            world.update(name, node=f"a{turn % 2 + 1}")
        if running:
            world.delete(running.pop())
        running += [each for each in released if each.startswith("small")]
        if "big-0" in released or "big-0" in world.run():
            return turn
    return None


def waiting(size=4, **spec):
    world = World(*NODES, gated("early", cpu=1))
    assert world.run() == {"early": "a"}
    world.put(*members("big", size, cpu=1, **spec))
    assert world.run() == {}
    return world


def overtaken():
    world = waiting()
    world.put(gated("later", cpu=1))
    assert world.run() == {"later": "a"}
    world.update("later", node="a1", scheduled_at=100.0)
    world.delete("early")
    world.put(gated("held", cpu=1))
    assert world.run() == {}
    assert "a: it is kept for the group default/big" in dict(world.told)["held"]
    return world


@pytest.mark.parametrize("bind", [False, True])
@pytest.mark.parametrize("priority", [0, 5])
def test_it_is_not_starved_by_equal_or_lower_priority(priority, bind):
    assert stream(waiting(priority=priority), 9, running=["early"], bind=bind) == 1


def test_higher_priority_may_always_pass():
    assert stream(waiting(), 9, running=["early"], priority=5) is None


@pytest.mark.parametrize(("size", "others"), [(5, []), (4, [pod("resident", node="a1", cpu=1)]), (4, [])])
def test_a_group_that_would_not_have_fitted_anyway_holds_nobody_up(size, others):
    world = waiting(size)
    world.put(*others)
    if others or size == 5:
        world.delete("early")
    for index in range(3):
        world.put(gated(f"p{index}", cpu=1))
        assert world.run() == {f"p{index}": "a"}


def test_the_flavor_stays_closed_after_a_restart():
    world = overtaken()
    world.restart()
    assert world.run() == {}


def test_it_opens_when_the_group_goes():
    world = overtaken()
    world.delete("big-3")
    assert world.run() | world.run() == {"held": "a"}
    world = overtaken()
    for index in range(4):
        world.delete(f"big-{index}")
    assert world.run() == {"held": "a"}


def test_it_opens_when_an_overtaker_looks_like_staying():
    world = overtaken()
    for world.now, released in ((99 + STAYS_AFTER, {}), (101 + STAYS_AFTER, {"held": "a"})):
        world.planner.backlog.review()
        assert world.run() == released
