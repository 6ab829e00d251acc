"""What batches write, how fast, and the switch that turns them off."""

import itertools
import time

import pytest

from tests.lab.burst_rig import placed_by_batches, replicas, small_cluster
from tests.lab.fault_proxy import is_bind, status
from tests.lab.modes import WITH_BATCHES
from tests.lab.objects import pod
from tests.lab.waiting import wait_for

RETRY_AFTER = 3


@pytest.fixture(autouse=True)
def cluster(api):
    api.create_all(small_cluster())


def is_event(call):
    return call.method == "POST" and call.path.endswith("/events")


@WITH_BATCHES
def test_a_first_burst_is_mostly_batched_and_each_pod_is_reported_once(bursts, mode):
    bursts.start(mode)

    bursts.burst(replicas(150, cpu="100m"))

    bursts.settle(150)
    bursts.assert_all_is_well()
    if bursts.extender:
        by_batch, by_scheduler = (bursts.count("placed_pods_total", by=by) for by in ("batch", "scheduler"))
        assert by_batch > by_scheduler
        assert by_batch + by_scheduler == 150
        # The scheduler logs a pod as its own if a batch got to it in the middle of its cycle.
        assert 0 <= by_batch - len(bursts.batched()) <= bursts.count("batch_overtaken_total")
        assert bursts.count("batches_total") > 0


def test_batching_can_be_switched_off(bursts):
    bursts.start("alongside", {"batching": False})

    bursts.burst(replicas(80, cpu="100m"))

    bursts.settle(80)
    bursts.assert_all_is_well()
    assert (bursts.batched(), placed_by_batches(bursts.extender)) == (set(), 0)


def test_the_write_rate_is_kept_to(bursts):
    rate, proxy = 30, bursts.proxy()
    bursts.start("alongside", {"writesPerSecond": rate}, binds_through=proxy)

    with bursts.expecting_batches():
        with bursts.queueing(100):
            bursts.api.create_all(replicas(100, cpu="100m"))
            began = time.monotonic()
        bursts.settle(100)
    bursts.assert_all_is_well()

    writes = proxy.seen(lambda call: is_bind(call) or is_event(call))
    assert len(writes) >= 100 + len(bursts.batched())
    for count, call in enumerate(writes):  # a second's worth may go at once
        assert count <= rate * (call.at - began + 1)


def test_batches_pause_for_as_long_as_a_429_asks(api, bursts):
    proxy = bursts.proxy()
    bursts.start("alongside", binds_through=proxy)
    bursts.warm_up()
    ended = bursts.count("batches_total")

    def binds_a_later_pod(call):
        return is_bind(call) and call.path.split("/")[-2] >= "web-030"

    with proxy.inject(status(429, retry_after=RETRY_AFTER), when=binds_a_later_pod) as throttled:
        bursts.burst(replicas(60))
        wait_for(lambda: throttled.hits and bursts.count("batches_total") > ended)
    with bursts.queueing(20):
        api.create_all(replicas(20, "soon"))
    bursts.settle(80)
    bursts.assert_all_is_well()

    for refused in throttled.hits:
        again = proxy.seen(lambda call, first=refused: call.path == first.path and call.at > first.at)
        assert again[0].at >= refused.at + RETRY_AFTER
    soon = {each for each in bursts.batched() if each.startswith("soon")}
    early = proxy.seen(lambda call: is_bind(call) and call.at < throttled.hits[0].at + RETRY_AFTER)
    assert soon & {call.path.split("/")[-2] for call in early} == set()

    before, turns = placed_by_batches(bursts.extender), itertools.count()

    def batches_resume():
        own = {"app": f"later{next(turns)}"}
        bursts.burst([pod(f"{own['app']}-{index}", own) for index in range(20)])
        bursts.settle(20, f"app={own['app']}")
        return placed_by_batches(bursts.extender) > before

    wait_for(batches_resume)
