"""How often the shipped liveness probe would restart the scheduler."""

import asyncio
from types import SimpleNamespace

import pytest

from extender.kube.handover import Handover
from tests.lab import chart
from tests.lab.clock import FakeClock


@pytest.fixture(scope="module")
def probe():
    template = chart.one(chart.shipped(), "Deployment")["spec"]["template"]
    return chart.containers(template)["scheduler"]["livenessProbe"]


async def restarts(probe, stale_for, *, relisting=False, readable=True, holds_lease=True, calling=False):
    """In ten minutes."""
    clock = FakeClock()
    cache = SimpleNamespace(problem=lambda: "stale" if clock.now() < stale_for else None, relisting=relisting)
    handover = Handover(cache, SimpleNamespace(holds_lease=holds_lease, readable=readable), clock)
    task = asyncio.create_task(handover.run())
    failures = count = 0
    while clock.now() < 600:
        await clock.advance(probe["periodSeconds"])
        if calling:
            handover.scheduler_called()
        failures = failures + 1 if handover.reason() else 0
        if failures == probe["failureThreshold"]:
            failures, count = 0, count + 1
    task.cancel()
    return count


async def test_a_short_relist_restarts_nothing(probe):
    assert await restarts(probe, 18, relisting=True) == 0


async def test_a_standby_is_never_restarted(probe):
    assert await restarts(probe, 600, holds_lease=False) == 0


@pytest.mark.parametrize(
    "trouble", [{"relisting": True, "calling": True}, {"readable": False}], ids=["relist", "outage"]
)
async def test_a_long_relist_or_an_outage_hands_over_once(probe, trouble):
    assert await restarts(probe, 600, **trouble) == 1


@pytest.mark.parametrize(
    "seen",
    [{}, {"readable": False, "holds_lease": False, "calling": True}],
    ids=["on the Lease", "by its calls"],
)
async def test_a_stale_replica_that_leads_again_is_restarted_again(probe, seen):
    assert await restarts(probe, 600, **seen) > 1
