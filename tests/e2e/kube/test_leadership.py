"""Following a real Lease, by a clock that the test moves."""

import asyncio
import itertools

import pytest

from extender.kube.leadership import READ_EVERY, RETRY_SECONDS, Leadership
from tests.lab.clock import FakeClock
from tests.lab.fault_proxy import anything, hold, is_watch, status
from tests.lab.waiting import POLL_SECONDS, eventually, wait_for

HOLDER = "host-a_0d6f2c1e"


def is_read(call):
    return not is_watch(call)


def can_watch(api):
    """A new API server refuses at first, and our clock would never bring the retry."""
    with api.watch("Lease", "default") as events:
        return next(events)


class Follower:
    def __init__(self, api, client, identity):
        self._api = api
        self._renewals = itertools.count()
        self._clock = FakeClock()
        self.leadership = Leadership(client, "default/scheduler", identity, self._clock)
        self.leads = self.leadership.leads

    def renew_unseen(self, holder=HOLDER):
        renewed = f"2020-01-01T00:00:00.{next(self._renewals):06}Z"
        spec = {"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": 15}
        return int(self._api.patch("Lease", "scheduler", {"spec": spec})["metadata"]["resourceVersion"])

    async def renew(self, holder=HOLDER):
        await self.has_heard_of(self.renew_unseen(holder))

    async def has_heard_of(self, version):
        await eventually(lambda: self.leadership._version_watched == version)

    async def lose_the_watch(self, proxy):
        proxy.cut_watches()
        await eventually(lambda: "cannot reach" in self.leadership._said)

    async def wait(self, seconds):
        """In steps, so that a request takes next to no time by the clock."""
        for _ in range(round(seconds * 4)):
            await self._clock.advance(0.25)
            await eventually(lambda: any(timer.callback for *_, timer in self._clock._timers))


@pytest.fixture
def identity():
    return "host-a"


@pytest.fixture
async def follower(api, client, identity):
    spec = {"holderIdentity": HOLDER, "renewTime": "2019-01-01T00:00:00.000000Z"}
    lease = api.create({"kind": "Lease", "metadata": {"name": "scheduler"}, "spec": spec})
    wait_for(lambda: can_watch(api))
    follower = Follower(api, client, identity)
    task = asyncio.create_task(follower.leadership.run())
    await follower.has_heard_of(int(lease["metadata"]["resourceVersion"]))
    yield follower
    assert task.cancel(), task.exception()
    await asyncio.wait([task])


@pytest.mark.parametrize(("identity", "leads"), [("host-a", True), (HOLDER, True), ("host", False)])
async def test_leads_once_its_own_scheduler_is_seen_to_renew(follower, leads):
    assert not follower.leads()  # the holder may be long dead
    await follower.renew()
    assert follower.leads() is leads


async def test_leads_without_a_gap_on_twelve_requests_a_minute(follower, proxy):
    before = len(proxy.seen(anything))
    for _ in range(30):
        await follower.renew()
        await follower.wait(2)
        assert follower.leads()
    assert len(proxy.seen(anything)) - before <= 12


async def test_stops_before_another_can_start(follower):
    await follower.renew()
    await follower.wait(9.75)
    assert follower.leads()
    await follower.wait(0.25)
    assert not follower.leads()


@pytest.mark.parametrize("successor", ["host-b_77aa", ""])
async def test_stops_at_a_handover_with_no_time_passing(follower, successor):
    await follower.renew()
    await follower.renew(successor)
    assert not follower.leads()


async def test_stops_when_the_lease_is_deleted(follower, api):
    await follower.renew()
    api.delete("Lease", "scheduler")
    await eventually(lambda: not follower.leads())


async def test_a_renewal_during_an_outage_may_be_as_old_as_the_outage(follower, proxy):
    with proxy.inject(status(500)):
        await follower.lose_the_watch(proxy)
        await follower.wait(1)
        version = follower.renew_unseen()
        await follower.wait(13)
    await follower.wait(RETRY_SECONDS)
    await follower.has_heard_of(version)
    assert not follower.leads()
    await follower.renew()
    assert follower.leads()


async def test_an_event_that_comes_late_does_not_extend_the_lead(follower, proxy):
    with proxy.inject(hold, when=is_watch) as held:
        await follower.lose_the_watch(proxy)
        await follower.wait(RETRY_SECONDS)
        await eventually(lambda: held.hits)
        version = follower.renew_unseen()
        await follower.wait(10 - RETRY_SECONDS)
    await follower.has_heard_of(version)
    assert not follower.leads()


async def test_a_silent_watch_is_replaced_and_reads_show_the_handover_meanwhile(follower, proxy):
    await follower.renew()
    with proxy.silence():
        follower.renew_unseen("host-b_77aa")
        await follower.wait(READ_EVERY)
        assert not follower.leads()
        await follower.wait(READ_EVERY + RETRY_SECONDS)
        await eventually(lambda: len(proxy.seen(is_watch)) == 2)


@pytest.mark.parametrize("refused", [is_watch, is_read])
async def test_a_missing_permission_is_named_until_it_is_granted(follower, proxy, refused):
    assert follower.leadership.problem is None
    with proxy.inject(status(403), when=refused):
        await follower.lose_the_watch(proxy)
        await follower.wait(READ_EVERY + RETRY_SECONDS)
        await eventually(lambda: "needs get and watch" in (follower.leadership.problem or ""))
    # A refusal that is still on its way starts another wait, so the clock must keep going.
    async with asyncio.timeout(30):
        while follower.leadership.problem:
            await follower.wait(RETRY_SECONDS)
            await asyncio.sleep(POLL_SECONDS)
