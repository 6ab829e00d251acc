"""When the evictor acts and when it must not, by a clock that the test moves."""

import pytest

from extender.controllers.pending.controller import ATTEMPT_SECONDS
from extender.controllers.pending.evictor import BUDGET_RETRY
from extender.scheduling.scheduler_message import ADDED_AFFINITY
from tests.lab.objects import disruption_budget, node, pod, priority_class, term

NOISY = {"app": "noisy"}
URGENT = pod("urgent", priority=100, apart=[term(NOISY)])
EVICTS = ["nominate urgent a", "evict noisy-a"]
TOLERATION = "preemption-toleration.scheduling.x-k8s.io/"


def noisy(on, **spec):
    return pod(f"noisy-{on}", NOISY, node=on, **spec)


def evictions(writes):
    return [write for write in writes if write.startswith("evict")]


async def test_it_nominates_evicts_and_wakes_the_pod_for_that_node(desk):
    at = await desk(node("a"), node("b"), noisy("a"), noisy("b", priority=1), URGENT)
    at.refuse("urgent", "a", "b")
    assert await at.after(1) == [*EVICTS, "nominate urgent a"]
    assert [event[:2] for event in at.writes.events] == [("noisy-a", "Preempted"), ("urgent", "Preempting")]


async def test_it_waits_for_the_watch_and_not_for_the_reply_to_its_own_patch(desk):
    at = await desk(node("a"), node("b"), noisy("a"), noisy("b", priority=1), URGENT)
    at.refuse("urgent", "a", "b")
    with at.lagging():
        at.delete("noisy-b")
        assert await at.after(1) == ["nominate urgent a"]
    assert evictions(await at.after(5)) == []


async def test_it_leaves_a_pod_alone_that_filter_passes_during_the_search(desk, monkeypatch):
    at = await desk(node("a"), noisy("a"), URGENT)

    def passed_meanwhile(*_):
        at.pending.passed(at.pod("urgent"))

    monkeypatch.setattr(at.pending.wake_index, "wants_room_on", passed_meanwhile)
    at.refuse("urgent", "elsewhere")
    assert await at.after(1) == []


async def test_it_does_nothing_while_a_watch_is_down(desk):
    at = await desk(node("a"), noisy("a"), URGENT)
    at.health.unbroken = False
    at.refuse("urgent", "a")
    assert await at.after(1) == []
    at.health.unbroken = True
    assert await at.after(0.5) == [*EVICTS, "nominate urgent a"]


@pytest.mark.parametrize("still_offered", [True, False])
async def test_an_old_offer_is_no_evidence_so_it_asks_again(desk, still_offered):
    at = await desk(node("a"), noisy("a", priority=500), URGENT)
    at.refuse("urgent", "a")
    assert await at.after(60) == []
    at.put(noisy("a"))
    assert await at.after(1) == ["wake urgent"]
    if still_offered:
        at.refuse("urgent", "a")
    else:
        at.fail("urgent", 'persistentvolumeclaim "data" not found')
    assert evictions(await at.after(600)) == ["evict noisy-a"] * still_offered


async def test_a_node_that_the_scheduler_does_not_offer_loses_nobody(desk):
    at = await desk(node("a"), node("barred"), noisy("a", priority=500), noisy("barred"), URGENT)
    writes = []
    for _ in range(5):
        at.refuse("urgent", "a", also=f"1 {ADDED_AFFINITY}, ")
        writes += await at.after(1)
    assert writes == ["wake urgent", "withdraw urgent"]


def full_cluster(labels=None):
    """The one node that suits the pod is not among the hundred that the scheduler proposes."""
    nodes = [node(f"n{index}", labels if index == 100 else None) for index in range(102)]
    fillers = [pod(f"filler-{index}", node=f"n{index}", cpu=4) for index in range(102)]
    anchors = [pod(f"db-{index}", {"app": "db"}, node=f"n{index}", priority=500) for index in (100,)]
    return *nodes, *fillers, *anchors, pod("urgent", priority=100, cpu=1, near=[term({"app": "db"})])


SAMPLE = [f"n{index}" for index in range(100)]


@pytest.mark.parametrize(
    ("also", "labels", "proposed", "evicted"),
    [
        ("", None, SAMPLE, True),
        ("", None, SAMPLE[:99], False),
        ("1 node(s) were refused by a plugin of our own, ", None, SAMPLE, False),
        (f"1 {ADDED_AFFINITY}, ", {"barred": "yes"}, SAMPLE, False),
        (f"1 {ADDED_AFFINITY}, ", None, SAMPLE, False),
    ],
    ids=["all modelled", "no sample", "unknown plugin", "barred by label", "barred by name"],
)
async def test_beyond_the_proposals_it_needs_a_message_that_it_understands(
    desk, also, labels, proposed, evicted
):
    at = await desk(*full_cluster(labels))
    at.veto("urgent", *proposed, also=also)
    assert evictions(await at.after(5)) == ["evict filler-100"] * evicted


async def test_added_affinity_cannot_bar_a_node_labelled_like_a_proposed_one(desk):
    at = await desk(*full_cluster(), node("barred", {"barred": "yes"}))
    at.veto("urgent", *SAMPLE, also=f"1 {ADDED_AFFINITY}, ")
    assert evictions(await at.after(5)) == ["evict filler-100"]


async def test_it_stops_after_an_eviction_that_did_not_help(desk):
    at = await desk(*full_cluster(), pod("db-101", {"app": "db"}, node="n101", priority=500))
    at.veto("urgent", *SAMPLE)
    assert evictions(await at.after(3 * ATTEMPT_SECONDS)) == ["evict filler-100"]
    assert not at.pod("urgent").nominated_node
    assert evictions(await at.after(1000)) == []


async def test_it_returns_when_a_timed_protection_ends(desk):
    values = {"minimum-preemptable-priority": "1000", "toleration-seconds": "60"}
    guarded = priority_class("guarded", 0, annotations={TOLERATION + k: v for k, v in values.items()})
    at = await desk(node("a"), guarded, noisy("a", priorityClassName="guarded"), URGENT)
    at.update("noisy-a", scheduled_at=at.clock.wall())
    at.veto("urgent", "a")
    assert await at.after(59) == []
    assert [event[1] for event in at.writes.events] == ["PreemptionVetoed"]
    assert (await at.after(2))[:2] == EVICTS


async def test_it_returns_when_a_budget_frees_up_and_debits_it(desk):
    strict = {"disruptionBudgets": "strict"}
    at = await desk(node("a"), noisy("a"), disruption_budget("b", NOISY), URGENT, preemption=strict)
    at.veto("urgent", "a")
    assert await at.after(15) == []
    at.put(disruption_budget("b", NOISY, status={"disruptionsAllowed": 1}))
    assert (await at.after(BUDGET_RETRY))[:2] == EVICTS
    assert list(at.store.debits["default/b"]) == ["default/noisy-a"]
