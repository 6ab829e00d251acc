"""A replica whose extender cannot work gives way to one that can, under the kubelet's own probes."""

import time

import pytest

from tests.lab.chart import NAME
from tests.lab.objects import pod
from tests.lab.real_cluster import container_status, is_ready
from tests.lab.waiting import wait_for

pytestmark = pytest.mark.usefixtures("restricted_namespace")

RESUMES_WITHIN = 20


def seconds_to_resume(cluster, leader, signal, namespace, name):
    started = time.monotonic()
    cluster.signal(leader, "extender", signal)
    cluster.api.create(pod(name, namespace=namespace, schedulerName=NAME))
    wait_for(lambda: cluster.api.node_of(name, namespace), timeout=90)
    seconds = time.monotonic() - started
    print(f"scheduling resumed {seconds:.1f} s after SIG{signal}")
    return seconds


def status(api, replica, container):
    return container_status(api.get("Pod", replica["metadata"]["name"], NAME), container)


@pytest.mark.timeout(600)
def test_scheduling_resumes_in_time_whenever_the_leaders_extender_hangs(cluster, api, shop):
    cluster.deploy({"mode": "offload"})
    times = []
    for attempt in range(5):
        leader = cluster.leader()
        times.append(seconds_to_resume(cluster, leader, "STOP", shop, f"web-{attempt}"))
        assert cluster.leader()["metadata"]["name"] != leader["metadata"]["name"]
        # A new replica, since the kubelet's backoff would make the next restarts ever slower.
        cluster.signal(leader, "extender", "CONT")
        api.delete("Pod", leader["metadata"]["name"], NAME)
        cluster.wait_for_replicas()
    assert max(times) < RESUMES_WITHIN, times


def test_a_restarted_scheduler_leaves_the_lease_alone_until_its_extender_works(cluster, api, shop):
    """With no standby to race against, it would take the Lease at once."""
    cluster.deploy({"replicas": 1})
    only = cluster.leader()

    cluster.signal(only, "extender", "STOP")
    api.create(pod("web", namespace=shop, schedulerName=NAME))

    wait_for(lambda: status(api, only, "scheduler")["restartCount"] == 1)
    until = time.monotonic() + 8  # the kubelet restarts the extender soon after, so no later event will do
    wait_for(lambda: cluster.leader() or time.monotonic() > until)
    assert not cluster.leader()
    wait_for(lambda: is_ready(api.get("Pod", "web", shop)), timeout=60)
    assert [status(api, only, name)["restartCount"] for name in ("extender", "scheduler")] == [1, 1]


def test_scheduling_resumes_in_time_when_the_leaders_extender_is_killed(cluster, api, shop):
    cluster.deploy({"mode": "offload"})
    leader = cluster.leader()

    assert seconds_to_resume(cluster, leader, "KILL", shop, "web") < RESUMES_WITHIN

    wait_for(lambda: status(api, leader, "extender")["restartCount"] == 1)
    cluster.wait_for_replicas()
