"""A free place goes to the most important pod that waits for it, and a pod gets one set of victims."""

import asyncio

import pytest

from extender.cluster.reservations import Event
from extender.controllers.pending import places, victims
from extender.model.kinds import PODS
from tests.lab.objects import ZONE, node, pod, term
from tests.lab.records import put, record
from tests.lab.waiting import eventually

WEB = {"app": "web"}
IMPORTANT = pod("important", priority=100, cpu=3, apart=[term(WEB, ZONE)])
NODES = [node("taken", zone="x"), node("free", zone="y"), node("beside", zone="y", cpu=1), node("far", cpu=1)]


@pytest.fixture
def lead(serve):
    async def start(*objects):
        verbs = await serve(*objects)
        verbs.service.context.leads, verbs.service.context.live = lambda: True, True
        return verbs

    return start


async def missed_by_the_sample(lead, *others):
    verbs = await lead(*NODES, pod("web", WEB, node="taken", priority=500), IMPORTANT, *others)
    assert await verbs.passing(IMPORTANT, ["taken"]) == []
    return verbs


@pytest.mark.parametrize(
    ("other", "passing"),
    [
        (pod("large", cpu=2), ["beside", "far"]),
        (pod("small", cpu=1), ["free", "beside", "far"]),
        (pod("repelled", WEB), ["far"]),
        (pod("more-important", priority=200, cpu=2), ["free", "beside", "far"]),
    ],
    ids=lambda value: value["metadata"]["name"] if isinstance(value, dict) else "",
)
async def test_only_a_less_important_pod_that_would_spoil_the_place_is_kept_from_it(lead, other, passing):
    verbs = await missed_by_the_sample(lead)
    assert await verbs.passing(other, ["free", "beside", "far"]) == passing


async def test_a_place_that_opens_before_the_important_pod_is_retried_is_kept_too(lead):
    verbs = await missed_by_the_sample(lead, pod("blocker", WEB, node="free", priority=500))
    assert await verbs.passing(pod("first", cpu=2), ["free"]) == ["free"]
    verbs.cluster.delete(PODS, "default/blocker")
    assert await verbs.passing(pod("second", cpu=2), ["free"]) == []


async def test_a_place_that_opens_in_the_middle_of_the_searches_is_kept_too(lead):
    verbs = await missed_by_the_sample(lead, pod("blocker", WEB, node="free", priority=500))
    kept, late = verbs.service.pending.places, record(pod("late", cpu=2))
    for _ in kept.serve_those_ahead_of(late):
        if not kept._unsearched:
            verbs.cluster.delete(PODS, "default/blocker")
    assert kept.kept_from(late) == {"free"}


@pytest.mark.parametrize("end", ["deleted", "passed", "overdue"])
async def test_the_place_is_not_kept_longer_than_the_pod_waits(lead, monkeypatch, end):
    verbs = await missed_by_the_sample(lead)
    assert await verbs.passing(pod("large", cpu=2), ["free"]) == []
    if end == "deleted":
        verbs.cluster.delete(PODS, "default/important")
    elif end == "passed":
        assert await verbs.passing(IMPORTANT, ["free"]) == ["free"]
    else:
        monkeypatch.setattr(places, "KEEP_SECONDS", -1)
        verbs.service.pending.sweep()
    assert not verbs.cluster.nominees()
    assert await verbs.passing(pod("large", cpu=2), ["free"]) == ["free"]


async def test_nobody_is_evicted_for_a_pod_that_only_a_kept_place_keeps_out(lead):
    middling = pod("middling", priority=50, cpu=2)
    verbs = await missed_by_the_sample(lead, middling, pod("filler", node="taken", cpu=4))
    assert await verbs.passing(middling, ["free"]) == []
    assert await verbs.preempt(middling, taken=["filler"]) == {}


async def test_a_second_call_gets_no_victims_while_the_first_ones_may_be_leaving(lead):
    urgent = pod("urgent", priority=100, cpu=4)
    verbs = await lead(node("a"), node("b"), *(pod(f"on-{n}", node=n, cpu=4) for n in "ab"), urgent)
    assert len(await verbs.preempt(urgent, a=["on-a"], b=["on-b"])) == 2
    assert await verbs.preempt(urgent, b=["on-b"]) == {}
    put(verbs.cluster, urgent | {"status": {"nominatedNodeName": "a"}})
    verbs.cluster.delete(PODS, "default/on-a")
    assert await verbs.preempt(urgent, b=["on-b"]) == {}, "the scheduler has yet to see the victim go"


async def test_the_next_preemptor_is_judged_once_the_last_ones_nomination_shows(lead, monkeypatch):
    monkeypatch.setattr(victims, "CHOICE_SECONDS", 60)
    first, second = (pod(name, WEB, priority=100, cpu=1, apart=[term(WEB)]) for name in ("first", "second"))
    verbs = await lead(node("a"), node("b"), *(pod(f"on-{n}", node=n, cpu=4) for n in "ab"), first, second)
    assert len(await verbs.preempt(first, a=["on-a"], b=["on-b"])) == 2
    answer = asyncio.create_task(verbs.preempt(second, a=["on-a"], b=["on-b"]))
    await eventually(lambda: "default/second" in verbs.service.pending.entries)
    put(verbs.cluster, first | {"status": {"nominatedNodeName": "a"}})
    assert await answer == {"b": ["on-b"]}


async def test_a_bind_that_may_yet_land_keeps_its_room_and_is_tried_on_the_same_node(serve):
    first = pod("first", cpu=3)
    verbs = await serve(node("a"), node("b"), first)
    reservation = verbs.cluster.reserve(verbs.cluster.pods["default/first"], "a", Event.BIND_SENT, 0)
    verbs.cluster.advance(reservation, Event.BIND_UNANSWERED, 0)
    assert (await verbs.passing(pod("second", cpu=3)), await verbs.passing(first)) == (["b"], ["a"])
