"""Times one burst of pods through a running scheduler."""

import time
from collections import Counter

import psutil

from extender.bench import synthetic
from tests.lab.api import concurrently
from tests.lab.waiting import wait_for

IDLE_SHARE = 0.2
"""Of one core: below this, the last run's events and garbage have been dealt with."""


def burst_of(kind, size):
    pods = [synthetic.probe_manifest(index) for index in range(size)]
    for pod in pods:
        pod["metadata"]["labels"]["burst"] = "yes"
        if kind == "plain":
            del pod["spec"]["affinity"]
    return pods


def time_burst(plane, scheduler, others, pods, seconds):
    """Pods bound a second, and how many of them broke a rule. Stops early after `seconds`.

    The scheduler is suspended while the burst is created, so that creating it is not what is timed.
    """
    api, paused = plane.api, psutil.Process(scheduler.pid)
    servers = [plane.apiserver, plane.etcd, scheduler, *others]
    wait_until_idle(servers)
    paused.suspend()
    version = max(int(pod["metadata"]["resourceVersion"]) for pod in api.create_all(pods))
    with api.watch("Pod", labelSelector="burst", resourceVersion=version, timeoutSeconds=300) as events:
        bindings = (
            (p["metadata"]["name"], p["spec"]["nodeName"]) for _, p in events if "nodeName" in p["spec"]
        )
        started = time.monotonic()
        paused.resume()
        placed = {}
        for name, node in bindings:
            placed[name] = node
            elapsed = time.monotonic() - started
            if len(placed) == len(pods) or elapsed > seconds:
                break
        else:
            raise AssertionError(f"the scheduler placed {len(placed)} of {len(pods)} pods and stopped")
    concurrently(lambda pod: api.delete("Pod", pod["metadata"]["name"], synthetic.NAMESPACE), pods[::-1])
    return len(placed) / elapsed, _broken_rules(pods, placed)


def wait_until_idle(servers):
    processes = [psutil.Process(server.pid) for server in servers]

    def idle():
        before = sum(sum(process.cpu_times()[:2]) for process in processes)
        time.sleep(0.5)
        return sum(sum(process.cpu_times()[:2]) for process in processes) - before < IDLE_SHARE * 0.5

    wait_for(idle, "the control plane to go quiet", timeout=300)


def _broken_rules(pods, placed):
    """The running pods repel only their own apps, so a burst can break no rule but its own."""
    app_of = {p["metadata"]["name"]: p["metadata"]["labels"]["app"] for p in pods if "affinity" in p["spec"]}
    sharing = Counter((app_of[name], node) for name, node in placed.items() if name in app_of)
    return sum(count - 1 for count in sharing.values())
