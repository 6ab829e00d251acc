import asyncio
from collections import Counter

import pytest

from extender.config import parse_settings
from extender.controllers.batches.bindings import UNWATCHED
from extender.kube.errors import ApiError
from tests.lab.objects import expression, namespace, node, pod, preferred_nodes, term
from tests.lab.volumes import claim, storage_class

NODES = [node(f"n{index}", {"pool": "ab"[index % 2]}, cpu=8) for index in range(8)]
NAMES = [each["metadata"]["name"] for each in NODES]
NO_ROOM = {"unschedulable": True, "scheduling_failure": "0/8 nodes are available: 8 Insufficient cpu."}


def many(prefix, count, **spec):
    return [pod(f"{prefix}{index}", **spec) for index in range(count)]


def profile(plugin, **args):
    return parse_settings({"profiles": [{"pluginConfig": [{"name": plugin, "args": args}]}]})


@pytest.fixture
async def trusted(start):
    """The scheduler has agreed with us often enough, and every node has 8 CPUs free."""
    world, cycles = await start(namespace("default"), *NODES, *many("warm", 30, cpu="1"))
    await cycles.drain()
    assert cycles.bound_by_batch
    for index in range(30):
        world.delete(f"warm{index}")
    await world.after(70)
    cycles.service.batches.sweep()
    cycles.bound_by_batch.clear()
    world.writes.events.clear()
    return world, cycles


async def test_the_held_pod_comes_first_and_the_rest_follow_by_priority_until_room_runs_out(trusted):
    world, cycles = trusted
    world.put(pod("held", cpu=8, priority=5), *many("low", 10, cpu=8), *many("high", 3, cpu=8, priority=5))
    [own] = await cycles.filter("held")
    assert cycles.bound_by_batch == ["high0", "high1", "high2", "low0", "low1", "low2", "low3"]
    assert not await cycles.bind("held", own)
    assert sorted(each.node for each in world.server.pods.values() if each.node) == NAMES


@pytest.mark.parametrize(
    "spec",
    [
        {"claims": ["unbound"]},
        {"resourceClaims": [{"name": "gpu"}]},
        {"labels": {"scheduling.x-k8s.io/pod-group": "g"}},
        {"nodeSelector": {"pool": "a"}},
        {"cpu": 8, "nodeSelector": {"kubernetes.io/hostname": "n0"}},
    ],
    ids=["unbound claim", "devices", "gang", "other needs", "could preempt"],
)
async def test_it_ends_at_a_pod_that_could_lose_its_place(trusted, spec):
    world, cycles = trusted
    world.put(pod("victim", node="n0", cpu=1, priority=-1), *many("a", 3), pod("odd", **spec), *many("b", 9))
    await cycles.filter("a0")
    assert cycles.bound_by_batch == ["a1", "a2"]


async def test_it_passes_a_pod_that_fits_nowhere(trusted):
    world, cycles = trusted
    world.put(*many("a", 2), pod("huge", cpu=9), *many("b", 9))
    await cycles.filter("a0")
    assert len(cycles.bound_by_batch) == 10


async def test_room_that_has_just_come_free_is_left_to_the_pod_that_waits_for_it(trusted):
    world, cycles = trusted
    world.put(*(pod(f"on-{name}", node=name, cpu=2) for name in NAMES), pod("waiting", cpu=8, priority=5))
    world.update("waiting", **NO_ROOM)
    world.put(pod("held", apart=[term({"app": "web"})]), pod("web", {"app": "web"}, node="n0"))
    world.put(*many("low", 20, cpu=1))
    world.delete("on-n0")
    await cycles.filter("held")
    assert world.store.residents("n0").keys() == {"default/web"}
    assert not cycles.bound_by_batch  # n0 is their best node, and no other is as good


async def test_it_waits_for_the_node_of_the_pod_before(trusted):
    world, cycles = trusted
    world.put(pod("slow", cpu=8))
    await cycles.filter("slow")
    world.put(*many("p", 12, cpu=8))
    assert await cycles.filter("p0") == NAMES
    assert not cycles.bound_by_batch


async def test_a_pod_whose_binding_failed_is_left_to_the_scheduler_with_its_room(trusted):
    world, cycles = trusted
    world.put(*many("p", 64, cpu="1"), *many("surplus", 40, cpu="1"))
    cycles.bind_faults["p3"] = ApiError(403, "denied")
    [own] = await cycles.filter("p0")
    await cycles.bind("p0", own)
    for name in (f"p{index}" for index in range(64)):
        if not world.pod(name).node:
            await cycles.cycle(name)
    assert not any(world.pod(f"surplus{index}").node for index in range(40))
    assert "p3" not in cycles.bound_by_batch


async def test_a_slow_binding_is_taken_over_by_the_pods_own_cycle(trusted):
    world, cycles = trusted
    world.put(*many("p", 10))
    cycles.bind_faults["p1"] = webhook = asyncio.Event()
    began = world.clock.now()
    await cycles.filter("p0")
    assert world.clock.now() - began < 0.5
    given = world.store.reservations["default/p1"].pod.node
    assert await cycles.filter("p1", [name for name in NAMES if name != given]) == [given]
    world.clock.call_later(3, webhook.set)
    assert await cycles.bind("p1", given) == ""
    await world.after(11)
    assert Counter(name for name, *_ in world.writes.events) == {f"p{index}": 1 for index in range(2, 10)}


async def test_a_late_cycle_for_a_bound_pod_makes_no_second_event_and_its_verdict_is_undone(trusted):
    world, cycles = trusted
    world.put(*many("p", 10))
    stale = world.pod("p1")
    await cycles.filter("p0")
    await world.after(2)
    assert ("p1", "Scheduled", world.pod("p1").node) in world.writes.events
    assert await cycles.filter(stale) == [world.pod("p1").node]
    error = await cycles.bind("p1", world.pod("p1").node)
    world.update("p1", scheduling_failure=error)
    assert "already" in error
    await world.after(1)
    assert not world.pod("p1").scheduling_failure


async def test_a_scheduler_that_has_not_seen_the_batch_cannot_overfill_a_node(trusted):
    world, cycles = trusted
    world.put(*many("p", 8, cpu=8), *many("late", 2, cpu=8))
    [own] = await cycles.filter("p0")
    assert await cycles.filter("late0", [name for name in NAMES if name != own]) == []
    assert "insufficient cpu" in await cycles.bind("late1", world.pod("p1").node)


@pytest.mark.parametrize(
    "untold",
    [
        profile("NodeResourcesFit", scoringStrategy={"type": "MostAllocated"}),
        profile("NodeAffinity", addedAffinity=preferred_nodes(expression("pool", "In", "b"))["nodeAffinity"]),
    ],
    ids=["packs", "prefers"],
)
async def test_a_profile_that_we_were_not_told_of_keeps_its_way_and_we_say_so_once(start, untold):
    world, cycles = await start(*NODES, *many("p", 60, cpu="500m", memory="1Gi"))
    await cycles.drain(settings=untold)
    assert len({each.node for each in world.server.pods.values()}) == 4
    assert [reason for _, reason, _ in world.writes.events if reason != "Scheduled"] == ["BatchesStopped"]


async def test_nodes_that_are_never_offered_are_not_used_and_do_not_stop_batches(start):
    world, cycles = await start(*NODES, *many("p", 60, cpu="250m"))
    await cycles.drain(among=NAMES[:4])
    assert {each.node for each in world.server.pods.values()} == set(NAMES[:4])
    assert len(cycles.bound_by_batch) > 40


async def test_retries_of_hopeless_pods_place_the_pods_behind_without_any_proof(start):
    world, cycles = await start(*NODES, *many("hopeless", 2, near=[term({"app": "absent"})], priority=5))
    world.put(pod("fresh"), pod("retried"))
    world.update("retried", **NO_ROOM)
    for turn in range(8):
        assert await cycles.filter(f"hopeless{turn % 2}", NAMES[:2]) == []
        await world.after(0.2)
    assert cycles.bound_by_batch == ["fresh", "retried"]
    assert {world.pod("fresh").node, world.pod("retried").node} <= set(NAMES[:2])


async def test_a_pod_with_an_unbound_claim_keeps_a_node_and_does_not_make_those_behind_it_starve(start):
    disk = [storage_class("late"), claim("data", "late"), pod("stateful", cpu=8, claims=["data"])]
    hopeless = pod("hopeless", near=[term({"app": "absent"})], priority=5)
    world, cycles = await start(*NODES, hopeless, *disk, *many("p", 8, cpu=8))
    for _ in range(8):
        await cycles.filter("hopeless")
        await world.after(0.2)
    assert cycles.bound_by_batch == [f"p{index}" for index in range(7)]


async def test_a_pod_is_placed_once_the_batch_has_placed_its_companion(trusted):
    world, cycles = trusted
    needy = {"near": [term({"app": "db"})]}
    world.put(
        pod("held"), pod("early", **needy), pod("db", {"app": "db"}), pod("later", **needy), *many("p", 8)
    )
    await cycles.filter("held")
    assert cycles.bound_by_batch[:3] == ["db", "later", "p0"]


async def test_batches_wait_while_our_watch_does_not_show_the_last_one(trusted):
    world, cycles = trusted
    world.put(*many("p", UNWATCHED + 40))
    with world.lagging():
        for name in ("p0", f"p{UNWATCHED + 1}"):
            await cycles.bind(name, (await cycles.filter(name))[0])
    assert 0 < len(cycles.bound_by_batch) <= UNWATCHED
