"""When parked pods are judged again."""

import pytest

from extender.scheduling.flavors.rounds import Event, State
from extender.util.errors import IllegalStep
from tests.lab.flavors import gated, pool_node
from tests.lab.gate_world import World
from tests.lab.objects import pod, runtime_class, term

DB = {"app": "db"}


def parked(*objects):
    world = World(pool_node("a1", "a"), *objects)
    assert world.run() == {}
    return world, world.planner.rounds


def test_no_reason_for_a_round_is_lost_before_it_begins():
    _, rounds = parked(gated("big", cpu=9))
    for event, state, outdated, due in [
        (Event.CLUSTER_CHANGED, State.OUTDATED, True, False),
        (Event.CALLED, State.DUE, False, True),
        (Event.CLUSTER_CHANGED, State.DUE, False, True),
        (Event.RULES_CHANGED, State.VOID, False, True),
        (Event.CLUSTER_CHANGED, State.VOID, False, True),
        (Event.BEGUN, State.CURRENT, False, False),
    ]:
        rounds.step(event)
        assert (rounds.state, rounds.outdated, rounds.due) == (state, outdated, due)


@pytest.mark.parametrize("step", ["call", "begin"])
def test_there_is_no_round_without_a_reason(step):
    world, rounds = parked(gated("big", cpu=9))
    with pytest.raises(IllegalStep):
        getattr(rounds, step)()
    assert (rounds.state, world.planner.backlog.queue.any_parked) == (State.CURRENT, True)


@pytest.mark.parametrize(
    ("change", "state"),
    [
        (pod("unrelated", node="a1"), State.CURRENT),
        (runtime_class("unrelated"), State.CURRENT),
        (pod("db", DB, node="a1"), State.OUTDATED),
        (runtime_class("box", nodeSelector={"pool": "a"}), State.VOID),
    ],
)
def test_only_a_change_that_a_parked_pod_waits_for_counts(change, state):
    world, rounds = parked(runtime_class("box"), gated("web", near=[term(DB)], runtimeClassName="box"))
    world.put(change)
    assert rounds.state is state


def test_replicas_still_wait_for_their_companion_after_the_first_of_them_has_gone():
    world, _ = parked(*(gated(name, near=[term(DB)]) for name in ("first", "second")))
    world.delete("first")
    assert world.run() == {}
    world.put(pod("db", DB, node="a1"))
    assert world.run() == {"second": "a"}
