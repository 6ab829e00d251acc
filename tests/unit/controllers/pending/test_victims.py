"""One set of victims for a pod, and a nomination only while its node could take the pod."""

import pytest

from extender.cluster.reservations import WRITE_TIMEOUT
from extender.controllers.pending.victims import CACHE_LAG, MAX_RESTORED
from extender.model.pod import NOMINATION
from extender.scheduling.preemption.victims import Eviction
from extender.scheduling.scheduler_message import SIGNATURE
from tests.lab.objects import ZONE, node, pod, taint, term

NOISY = {"app": "noisy"}
NOISY_NODES = [
    *(node(name, zone="x") for name in "ab"),
    pod("noisy-a", NOISY, node="a"),
    pod("noisy-b", NOISY, node="b", priority=1),
]
ERROR = 'Post "http://127.0.0.1:8888/filter": connection refused'


def urgent(name="urgent", *, priority=100, apart=(), **spec):
    return pod(name, priority=priority, apart=[term(NOISY), *apart], **spec)


def evictions(writes):
    return [write for write in writes if write.startswith("evict")]


async def evicting(desk, *others, **spec):
    """We have evicted `noisy-a`, which goes on terminating."""
    at = await desk(*NOISY_NODES, urgent(**spec), *others)
    at.writes.graceful = True
    at.refuse("urgent", "a", "b")
    assert await at.after(1) == ["nominate urgent a", "evict noisy-a"]
    return at


async def granted(desk):
    """The scheduler may evict on either node, and nothing shows yet."""
    at = await desk(*NOISY_NODES, urgent())
    at.refuse("urgent", "a", "b")
    at.pending.victims.record(at.entry("urgent"), [Eviction(n, [at.pod(f"noisy-{n}")], 0) for n in "ab"])
    return at


def awaits(at):
    return at.pending.victims.awaited(at.entry("urgent")) is not None


async def test_a_grant_counts_before_anything_shows_and_lapses_if_nothing_does(desk):
    at = await granted(desk)
    assert (await at.after(CACHE_LAG - 1), awaits(at)) == ([], True)
    await at.after(2)
    assert not awaits(at)


@pytest.mark.parametrize("sign", [("urgent", {"nominated_node": "b"}), ("noisy-b", {"victim": True})])
async def test_an_eviction_that_has_begun_may_wait_for_a_webhook(desk, sign):
    at = await granted(desk)
    at.update(sign[0], **sign[1])
    assert (await at.after(WRITE_TIMEOUT), awaits(at)) == ([], True)


async def test_a_pod_whose_victims_have_gone_may_have_new_ones_at_once(desk):
    at = await granted(desk)
    at.update("urgent", nominated_node="b")
    at.delete("noisy-b")
    at.put(pod("intruder", NOISY, node="b", priority=500))
    assert evictions(await at.after(1)) == ["evict noisy-a"]


async def test_an_erased_nomination_is_restored_but_not_for_ever(desk):
    at, writes = await evicting(desk), []
    for _ in range(2 * MAX_RESTORED):
        at.refuse("urgent", "a", "b")
        writes += await at.after(1)
    assert writes == ["nominate urgent a"] * (MAX_RESTORED + 1) + ["withdraw urgent"]


@pytest.mark.parametrize(
    ("victim", "preemptor", "recalled"),
    [
        ({}, {}, True),
        ({"victim": False}, {}, False),
        ({"disrupted_at": 50}, {}, False),
        ({}, {"preemptionPolicy": "Never"}, False),
        ({}, {"cpu": 5}, False),
    ],
    ids=["its own", "nobody's victim", "marked before the pod existed", "it evicts nobody", "not enough"],
)
async def test_after_a_restart_the_victims_are_the_record_and_the_annotation_is_not(
    desk, victim, preemptor, recalled
):
    at = await desk(*NOISY_NODES, urgent(**preemptor))
    at.update("noisy-b", **{"terminating": True, "victim": True, "disrupted_at": 200} | victim)
    at.update("urgent", created_at=100, annotations={NOMINATION: "b/copied"}, scheduling_failure=ERROR)
    assert await at.after(1) == ["nominate urgent b" if recalled else "withdraw urgent"]


async def test_a_pod_does_not_take_the_victims_that_another_has_just_been_granted(desk):
    at = await granted(desk)
    at.update("noisy-b", terminating=True, victim=True)
    at.put(urgent("second"))
    at.update("second", scheduling_failure=ERROR)
    assert at.pending.victims.awaited(at.entry("second")) is None


async def test_a_pod_that_we_have_known_from_its_first_cycle_gets_its_own_victims_as_under_stock(desk):
    at = await desk(*NOISY_NODES, urgent())
    at.update("noisy-b", terminating=True, victim=True)
    at.refuse("urgent", "a", "b")
    assert evictions(await at.after(1)) == ["evict noisy-a"]


async def test_an_unchecked_pods_victims_are_waited_for_although_it_seems_to_fit(desk):
    claiming = pod("urgent", priority=100, hostNetwork=True, hostUsers=False)
    at = await desk(node("a"), pod("holder", node="a"), claiming)
    at.update("holder", terminating=True, victim=True)
    at.pending.refused(at.pod("urgent"), ["a"], full_mode=False)
    at.fail("urgent", f"1 node(s) didn't match{SIGNATURE}")
    at.update("urgent", nominated_node="a")
    assert (await at.after(60), at.pod("urgent").nominated_node) == ([], "a")


@pytest.mark.parametrize("change", [{"taints": [taint("unreachable")]}, {"unschedulable": True}])
async def test_it_evicts_elsewhere_once_no_eviction_would_open_the_node(desk, change):
    at = await evicting(desk)
    at.put(node("a", zone="x", **change))
    at.refuse("urgent", "b")
    assert await at.after(1) == ["nominate urgent b", "evict noisy-b"]


async def test_a_displaced_nominee_is_cleared_without_another_cycle(desk):
    only_a = {"cpu": 3, "nodeSelector": {"kubernetes.io/hostname": "a"}}
    at = await evicting(desk, urgent("top", priority=200, **only_a), **only_a)
    at.update("top", nominated_node="a")
    assert await at.after(0.5) == ["withdraw urgent"]


async def test_beside_a_pod_that_it_may_not_evict_it_is_not_nominated_and_waits_as_under_stock(desk):
    at = await evicting(desk)
    at.put(pod("intruder", NOISY, node="a", priority=500))
    assert await at.after(60) == ["withdraw urgent"]
    at.refuse("urgent", "a", "b")
    assert await at.after(1) == []
    at.delete("noisy-a")
    assert evictions(await at.after(0.5)) == ["evict noisy-b"]


async def test_a_pod_elsewhere_in_the_zone_does_not_end_the_nomination(desk):
    at = await evicting(desk, apart=[term({"app": "rival"}, ZONE)])
    at.put(pod("rival", {"app": "rival"}, node="b"))
    assert (await at.after(60), at.pod("urgent").nominated_node) == ([], "a")


async def test_it_takes_a_node_that_comes_free_meanwhile(desk):
    at = await evicting(desk)
    at.delete("noisy-b")
    assert (await at.after(0.5), at.pod("urgent").nominated_node) == (["nominate urgent a"], "a")
    assert at.entry("urgent").phase.node == "b", "it is woken, and keeps its room until it is bound"


@pytest.mark.parametrize(("offered", "waits"), [(["a"], True), (["b"], False)])
async def test_a_scheduler_that_preempts_past_the_victims_rules_out_a_node_that_it_did_not_offer(
    desk, offered, waits
):
    at = await evicting(desk)
    await at.after(2 * CACHE_LAG)
    at.pending.refused(at.pod("urgent"), offered, full_mode=False)
    at.pending.preempt_called(at.pod("urgent"), ["b"], full_mode=False)
    assert awaits(at) == waits
