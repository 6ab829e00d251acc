"""Releases, retries and reviews, by a clock that the test moves."""

import contextlib

from extender.controllers.flavors.controller import REVIEW_SECONDS, FlavorController
from extender.kube.errors import ApiError, Unreachable
from extender.kube.events import REPEAT_AFTER
from tests.lab.flavors import flavor, gated, members, pool_node
from tests.lab.objects import pod
from tests.lab.offline import Offline


@contextlib.asynccontextmanager
async def one_cpu(*objects, failures=(), leading=True):
    at = Offline(pool_node("a1", "a", cpu=1), *objects, flavors=[flavor("a")])
    at.writes.failures += failures
    at.leading = leading
    async with at.running(FlavorController(at.context)):
        yield at


async def test_a_parked_pod_is_released_when_room_comes_free():
    async with one_cpu(pod("resident", node="a1", cpu=1), gated("job", cpu=1)) as at:
        assert await at.after(5) == []
        at.delete("resident")
        assert await at.after(0.1) == ["gates job a"]
        assert at.pod("job").spec.gates == ()


async def test_a_failed_patch_keeps_its_room_through_five_retries_and_then_lets_others_by():
    failures = [Unreachable("down")] * 6
    async with one_cpu(gated("old", cpu=1), gated("young", cpu=1), failures=failures) as at:
        assert await at.after(3) == ["gates old a"] * 5
        assert await at.after(0.5) == ["gates old a", "gates young a"]
        assert ("old", "FlavorNotApplied", "Flavor a could not be applied: down") in at.writes.events


async def test_a_retry_waits_as_long_as_the_server_asks():
    async with one_cpu(gated("job"), failures=[ApiError(429, "slow down", retry_after=7)]) as at:
        assert await at.after(6.9) == await at.after(0.2) == ["gates job a"]


async def test_a_pod_that_the_scheduler_keeps_refusing_stops_counting_at_the_second_review():
    async with one_cpu(gated("stuck", cpu=1), gated("next", cpu=1)) as at:
        assert await at.after(1) == ["gates stuck a"]
        at.update("stuck", scheduling_failure="unbound claim")
        assert await at.after(2 * REVIEW_SECONDS - 2) == []
        assert await at.after(2) == ["gates next a"]


async def test_a_waiting_pod_is_told_why_again_before_its_event_expires():
    async with one_cpu(gated("big", cpu=2)) as at:
        await at.after(REPEAT_AFTER)
        assert len(at.writes.events) == 1
        await at.after(REVIEW_SECONDS + 1)
        assert (
            at.writes.events
            == [("big", "NoFlavor", "No flavor suits the pod. a: node(s) had insufficient cpu")] * 2
        )


async def test_a_standby_releases_nothing_until_it_leads():
    async with one_cpu(gated("job"), leading=False) as at:
        assert await at.after(10) == []
        at.leading = True
        assert await at.after(0.2) == ["gates job a"]


async def test_a_groups_other_members_wait_for_its_first_patch_and_then_let_others_by():
    failures = [Unreachable("down")] * 6
    async with one_cpu(*members("train", 2, cpu="500m"), gated("young", cpu=1), failures=failures) as at:
        assert await at.after(3) == ["gates train-0 a"] * 5
        assert await at.after(0.5) == ["gates train-0 a", "gates young a"]
        at.delete("young")
        assert await at.after(5) == ["gates train-0 a", "gates train-1 a"]


async def test_a_group_is_told_what_it_lacks_once_its_pods_have_stopped_coming():
    made = members("train", 4, 3)
    async with one_cpu(*members("quick", 2, 1)) as at:
        for each in (members("quick", 2)[1], *made):
            await at.after(0.1)
            at.put(each)
        await at.after(5)
        said = "The pod stays gated: its group default/train is missing 1 of 4 pods"
        assert sorted(at.writes.events) == [(f"train-{index}", "GroupIncomplete", said) for index in range(3)]
