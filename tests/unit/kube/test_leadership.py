"""Following a real Lease, by a clock that the test moves."""

import asyncio
import itertools
from types import SimpleNamespace

import pytest

from extender.kube import leadership
from extender.kube.leadership import Leadership
from tests.lab.fault_proxy import anything, status
from tests.lab.waiting import eventually

HOLDER = "host-a_0d6f2c1e"


class Follower:
    def __init__(self, api, proxy):
        self._api, self._proxy = api, proxy
        self._renewals = itertools.count()
        self.now = 100.0

    async def renew(self, holder=HOLDER):
        renewed = f"2020-01-01T00:00:{next(self._renewals):02}.000000Z"
        spec = {"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": 15}
        self._api.patch("Lease", "scheduler", {"spec": spec})
        await self.has_read()

    async def has_read(self):
        reads = len(self._proxy.seen(anything))
        await eventually(lambda: len(self._proxy.seen(anything)) >= reads + 3)


@pytest.fixture
def identity():
    return "host-a"


@pytest.fixture
async def follower(api, proxy, client, monkeypatch, identity):
    spec = {"holderIdentity": HOLDER, "renewTime": "2019-01-01T00:00:00.000000Z"}
    api.create({"kind": "Lease", "metadata": {"name": "scheduler"}, "spec": spec})
    follower = Follower(api, proxy)
    monkeypatch.setattr(leadership, "POLL_SECONDS", 0.005)
    clock = SimpleNamespace(now=lambda: follower.now, sleep=asyncio.sleep)
    following = Leadership(client, "default/scheduler", identity, clock)
    follower.leads = following.leads
    task = asyncio.create_task(following.run())
    await follower.has_read()
    yield follower
    assert task.cancel(), task.exception()


@pytest.mark.parametrize(("identity", "leads"), [("host-a", True), (HOLDER, True), ("host", False)])
async def test_leads_once_its_own_scheduler_is_seen_to_renew(follower, leads):
    assert not follower.leads()  # the holder may be long dead
    await follower.renew()
    assert follower.leads() is leads


async def test_stops_before_another_can_start(follower):
    await follower.renew()
    follower.now += 9.9
    assert follower.leads()
    follower.now += 0.2
    await follower.has_read()
    assert not follower.leads()


@pytest.mark.parametrize("successor", ["host-b_77aa", ""])
async def test_stops_at_a_handover(follower, successor):
    await follower.renew()
    await follower.renew(successor)
    assert not follower.leads()


async def test_a_renewal_during_an_outage_may_be_as_old_as_the_outage(follower, proxy):
    with proxy.inject(status(500)):
        await follower.has_read()
        await follower.renew()
        follower.now += 14
    await follower.has_read()
    assert not follower.leads()
    await follower.renew()
    assert follower.leads()
