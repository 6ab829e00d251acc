"""The time from creation to binding, for pods that arrive steadily from the real controllers, or alone.

It is a part of the throughput benchmark: `--also steady`.
"""

import re
import time
from collections import defaultdict
from statistics import median

from extender.bench.timing import percentile
from tests.benchmarks.burst import BURST
from tests.benchmarks.contestants import UNBATCHED, wait_until_idle, wait_until_ready
from tests.benchmarks.scorecard import ms
from tests.benchmarks.watches import pod_log
from tests.lab.api import path_of
from tests.lab.objects import deployment, pod, term
from tests.lab.waiting import wait_for

DEPLOYMENTS_PER_SECOND = 10
GRACE_SECONDS = 2
"""For the last pods to be bound. A scheduler that needs longer has not kept up."""
LONE_PODS, LONE_TURNS, LONE_GAP_SECONDS = 15, 6, 0.02
LONE_ALLOWANCE = 1.15
"""For chance, in the ratio of two medians."""


def measure(card, cluster, contestants, kinds, *, rates, seconds):
    lone_pods(card, cluster, contestants, kinds)
    with cluster.lab() as lab:
        manager = start_controllers(lab)
        for rate in rates:
            card.heading(f"{cluster}: {rate} pods a second from Deployments, creation to binding")
            medians = {}
            for each in contestants.turns({kind: 1 for kind in kinds if not kind.endswith(UNBATCHED)}):
                medians[each.kind] = arrive(card, each, manager, rate, seconds)
            for kind in medians.keys() - {"stock"} if "stock" in medians else ():
                card.compared(f"{kind} against stock, median", medians[kind], medians["stock"])


def start_controllers(lab):
    flags = ["--concurrent-replicaset-syncs=16", "--kube-api-qps=5000"]
    manager = lab.controller_manager("deployment", "replicaset", flags=flags, wait=False)
    wait_until_ready(manager)

    def caught_up():
        """It first writes a status on every ReplicaSet."""
        time.sleep(0.5)
        queue = dict(re.findall(r'^workqueue_(\w+){name="replicaset"} (\S+)', manager.metrics(), re.M))
        return float(queue.get("work_duration_seconds_count", 0)) and not float(queue["depth"])

    wait_for(caught_up, "the controllers to catch up", timeout=900)
    for method in ("POST", "PATCH", "DELETE"):
        assert not manager.metric("rest_client_requests_total", method=method), "it changed the running pods"
    return manager


def arrive(card, contestant, manager, rate, seconds):
    """Returns the median wait."""
    api, replicas = contestant.plane.api, max(1, rate // DEPLOYMENTS_PER_SECOND)
    count, batched = round(rate * seconds / replicas), contestant.placed_by_batches()
    wait_until_idle(manager)
    with contestant.alone(), pod_log(contestant.plane, labelSelector="burst") as log:
        started = time.monotonic()
        for number in range(count):
            time.sleep(max(0, started + number * replicas / rate - time.monotonic()))
            own = {"app": f"steady-{number}"}
            spec = {"cpu": "100m", "memory": "128Mi", "apart": [term(own)], "schedulerName": contestant.name}
            api.create(deployment(own["app"], replicas, own | BURST, **spec))
        wait_for(lambda: len(log.seen) >= count * replicas, "the controllers' pods", timeout=120)
        log.wait_until_bound(count * replicas, GRACE_SECONDS)
        waits, bound = log.waits(), len(log.bound)
    batched = contestant.placed_by_batches() - batched
    figures = f"median {ms(median(waits))}, p99 {ms(percentile(waits, 99))}"
    if bound < len(waits):
        figures = f"at least: {figures}; only {bound} of {len(waits)} were bound"
    arrived = len(waits) / (max(log.seen.values()) - started + replicas / rate)
    card.note(contestant.kind, f"{figures}  ({arrived:.0f} arrived a second, {batched:.0f} in batches)")
    for kind in ("Deployment", "ReplicaSet", "Pod"):  # no garbage collector runs
        wait_until_idle(manager)
        api.request("DELETE", path_of(kind, namespace="default"))
    return median(waits)


def lone_pods(card, cluster, contestants, kinds):
    card.heading(f"{cluster}: a lone pod, creation to binding")
    waits = defaultdict(list)
    for each in contestants.turns(dict.fromkeys(kinds, LONE_TURNS)):
        with each.alone(), pod_log(cluster.plane, labelSelector="burst") as log:
            for index in range(LONE_PODS):
                cluster.api.create(pod(f"lone-{index}", BURST, cpu="100m", schedulerName=each.name))
                assert log.wait_until_bound(index + 1, 60), f"{each.kind} did not place a lone pod"
                time.sleep(LONE_GAP_SECONDS)
            waits[each.kind] += log.waits()
        cluster.api.request("DELETE", path_of("Pod", namespace="default"))
    for kind, own in waits.items():
        card.note(kind, f"median {ms(median(own))}, slowest {ms(max(own))}")
        if unbatched := waits.get(kind + UNBATCHED):
            card.ratio("  against no batching", median(own), median(unbatched), LONE_ALLOWANCE)
