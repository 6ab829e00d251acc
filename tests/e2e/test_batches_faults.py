"""Faults in the middle of a batch break no rule and lose no pod."""

from collections import Counter

import pytest

from tests.lab import report_checks
from tests.lab.burst_rig import GANG, NODES, SLOT, SLOTS, WEB, replicas, small_cluster
from tests.lab.fault_proxy import hold, is_bind, lose_reply, lose_request, status
from tests.lab.modes import STOCK, WITH_BATCHES, WITH_PLUGINS_ON
from tests.lab.objects import pod, term
from tests.lab.story_checks import node_of
from tests.lab.waiting import wait_for
from tests.lab.webhooks import slow_webhook

ROOM = SLOTS * len(NODES)
LEASE = {"leaderElect": True, "leaseDuration": "30s", "renewDeadline": "20s", "retryPeriod": "200ms"}


@pytest.fixture(autouse=True)
def cluster(api):
    api.create_all(small_cluster())


def crowd():
    """Pods that repel their own kind, then plain ones, of which ten find no room."""
    kinds = [WEB | {"set": str(index // len(NODES))} for index in range(4 * len(NODES))]
    loners = [pod(f"web-{index:03}", own, apart=[term(own)], **SLOT) for index, own in enumerate(kinds)]
    return loners + replicas(ROOM + 10, **SLOT)[len(loners) :]


def binds(numbers):
    """Whether a call binds one of these pods of the crowd."""
    names = {f"web-{number:03}" for number in numbers}
    return lambda call: is_bind(call) and call.path.split("/")[-2] in names


def assert_every_node_fills(bursts):
    assert Counter(map(node_of, bursts.settle(ROOM))) == dict.fromkeys(NODES, SLOTS)


@WITH_BATCHES
def test_a_scheduler_whose_watch_lags(bursts, mode):
    """It tries pods that are bound already, and finds room on full nodes for those that no batch takes."""
    proxy = bursts.proxy()
    bursts.start(mode, kubeconfig=proxy.kubeconfig())
    bursts.warm_up()
    pods = [*crowd()[: ROOM - 5], *replicas(15, "gang", WEB | GANG, **SLOT)]

    with bursts.expecting_batches():
        with bursts.queueing(len(pods)):
            for each in pods:
                bursts.api.create(each)
            wait_for(lambda: bursts.scheduler.metric("scheduler_pending_pods", queue="active") == len(pods))
            proxy.watch_lag = 1.5
        assert_every_node_fills(bursts)

    wait_for(lambda: bursts.scheduler.metric("scheduler_pending_pods") == len(pods) - ROOM)
    bursts.assert_all_is_well()
    assert not bursts.extender or bursts.count("batch_overtaken_total")


@pytest.mark.parametrize(
    ("fault", "mode"),
    [
        *(
            pytest.param(status(code), m, id=f"{code}-{m}")
            for code in (403, 500)
            for m in [*STOCK, "alongside"]
        ),
        (lose_request, "alongside"),
        (lose_reply, "alongside"),
        (lose_reply, "full"),
    ],
)
def test_bindings_that_fail(api, bursts, fault, mode):
    proxy = bursts.proxy()
    bursts.start(mode, binds_through=proxy)
    bursts.warm_up()
    faults = [proxy.inject(fault, when=binds([number]), times=1) for number in range(20, 80, 9)]

    with bursts.expecting_batches():
        bursts.burst(crowd()[: ROOM - 12])
        bursts.settle(ROOM - 12)

    assert all(each.hits for each in faults)
    # A scheduler that is told of a failure writes no Scheduled Event, even if the binding went through.
    told_of_failure = report_checks.events_by_uid(api, "FailedScheduling").keys()
    bursts.assert_all_is_well(may_lack_event=told_of_failure if fault is lose_reply else ())


@WITH_PLUGINS_ON
def test_a_slow_webhook_on_bindings_does_not_hold_the_cycle(plane, bursts, mode):
    bursts.start(mode)
    bursts.warm_up()

    with slow_webhook(plane, 4), bursts.expecting_batches():
        bursts.burst(crowd())
        assert_every_node_fills(bursts)

    bursts.assert_all_is_well()
    if bursts.extender:
        quick = bursts.count("request_duration_seconds_bucket", verb="filter", le="2.5")
        assert quick == bursts.count("request_duration_seconds_count", verb="filter") > 0


def stop_in_a_batch(bursts, proxy):
    """Returns the fault that holds back the later bindings, once a batch has written the earlier ones."""
    bursts.warm_up()
    held = proxy.inject(hold, when=binds(range(30, ROOM + 10)))
    with bursts.expecting_batches():
        bursts.burst(crowd())
        wait_for(lambda: len(held.hits) >= len(NODES))
    return held


@pytest.mark.parametrize("mode", ["alongside", "full"])
def test_the_extender_is_killed(api, bursts, mode):
    proxy = bursts.proxy()
    bursts.start(mode, binds_through=proxy)

    with stop_in_a_batch(bursts, proxy) as held:
        bursts.extender.kill()
    wait_for(lambda: all(call.ended for call in held.hits))
    lost = report_checks.without_event(api)
    bursts.extender.start(wait=False)

    assert_every_node_fills(bursts)
    bursts.assert_all_is_well(may_lack_event=lost)


def test_the_extender_is_terminated_and_first_writes_its_events(bursts):
    proxy = bursts.proxy()
    bursts.start("alongside", binds_through=proxy)

    with stop_in_a_batch(bursts, proxy):
        bursts.extender.send_sigterm()
    assert bursts.extender.wait() == 0
    bursts.extender.start()

    assert_every_node_fills(bursts)
    bursts.assert_all_is_well()


@pytest.mark.parametrize("mode", [*STOCK, "alongside", "full"])
def test_the_lease_is_handed_over(lab, api, bursts, mode):
    """The old leader's extender lives on. Its slow bindings must not land among those of the new leader."""
    old, new, election = bursts.proxy(), bursts.proxy(), {"leaderElection": LEASE}
    bursts.start(mode, binds_through=old, **election)
    holder = wait_for(lambda: api.find("Lease", "kube-scheduler", "kube-system"))["spec"]["holderIdentity"]
    if bursts.extender:  # both schedulers have this host's name, so it needs the whole identity
        bursts.extender.terminate()
        bursts.extender.command += [
            "--leader-lease=kube-system/kube-scheduler",
            f"--leader-identity={holder}",
        ]
        bursts.extender.start()
    standby = bursts.extender and lab.extender(kubeconfig=new.kubeconfig(), wait=False)
    bursts.add_scheduler(mode, standby, kubeconfig=None if standby else new.kubeconfig(), **election)

    with new.inject(hold, when=binds(range(33, ROOM + 10))):
        with stop_in_a_batch(bursts, old) as held:
            # The scheduler's own binds for these pods now wait behind the batch's.
            wait_for(lambda: bursts.scheduler.metric("scheduler_goroutines", operation="binding") >= 8)
            bursts.scheduler.terminate()
            wait_for(lambda: all(api.node_of(f"web-{number:03}") for number in range(30, 33)))
        wait_for(lambda: all(call.ended for call in held.hits))
        assert not [number for number in range(33, 50) if api.node_of(f"web-{number:03}")]

    assert_every_node_fills(bursts)
    # The old scheduler took with it the Events of the pods that it had chosen nodes for.
    bursts.assert_all_is_well(may_lack_event=report_checks.without_event(api))
