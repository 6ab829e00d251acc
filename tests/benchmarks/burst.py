"""Times one burst of pods through a contestant."""

import contextlib
import time
from typing import NamedTuple

from tests.benchmarks.contestants import suspended, wait_until_idle
from tests.benchmarks.scheduled_events import count_wrong_events, wait_for_last_event
from tests.benchmarks.watches import Condition, current_version, pod_log
from tests.lab.api import concurrently

BURST = {"burst": "yes"}


class Turn(NamedTuple):
    pods: list
    placed: dict
    """Nodes by pod name, when the clock stopped."""
    rate: float
    rate_with_events: float | None
    """None if the burst was cut short."""
    cpu_ms: dict
    """For each pod, by process. Unless the burst was cut short, that includes its Events."""
    batched_share: float
    wrong_events: int
    marked_unscheduled: int


def time_burst(contestant, pods, seconds, meanwhile=contextlib.nullcontext):
    """Cuts the burst short after `seconds`, and deletes its pods.

    The scheduler is suspended while the burst is created, so that creating it is not what is timed.
    """
    plane, api = contestant.plane, contestant.plane.api
    for pod in pods:
        pod["metadata"]["labels"] |= BURST
        pod["spec"]["schedulerName"] = contestant.name
    wait_until_idle(contestant.scheduler)
    with contextlib.ExitStack() as turn, contextlib.ExitStack() as pause:
        pause.enter_context(suspended([contestant.scheduler]))
        created = {pod["metadata"]["uid"]: pod for pod in api.create_all(pods)}
        api.collect_garbage()  # or what creating the pods left behind slows one turn in three
        version, batched = current_version(api), contestant.placed_by_batches()
        log = turn.enter_context(pod_log(plane, labelSelector="burst"))
        with contestant.alone(), meanwhile():
            started, cpu_before = time.monotonic(), contestant.cpu_seconds()
            pause.close()
            whole = log.wait_until_bound(len(pods), seconds)
            stopped, bound = time.monotonic(), log.bound.copy()
            assert bound, f"{contestant.kind} placed nothing in {seconds} s:\n{contestant.scheduler.tail()}"
            last_version = log.latest[next(reversed(bound))].metadata.resource_version
            last_event = wait_for_last_event(contestant, last_version) if whole else None
            cpu = {name: spent - cpu_before[name] for name, spent in contestant.cpu_seconds().items()}
        if not whole:
            # Only the pods bound in time are judged: the rest may be deleted in the middle of a cycle.
            delete_pods(api, [pod for uid, pod in created.items() if uid not in bound])
            if contestant.batches:
                wait_for_last_event(contestant, last_version)
        latest = {uid: log.latest[uid] for uid in bound}
        batched_share = (contestant.placed_by_batches() - batched) / len(log.bound)
    nodes = {uid: pod.spec.node_name for uid, pod in latest.items()}
    wrong_events = count_wrong_events(plane, version, nodes) if contestant.batches else 0
    delete_pods(api, [created[uid] for uid in bound])
    unscheduled = Condition("PodScheduled", "False")
    return Turn(
        pods=pods,
        placed={pod.metadata.name: pod.spec.node_name for pod in latest.values()},
        rate=len(bound) / (stopped - started),
        rate_with_events=len(bound) / (max(stopped, last_event) - started) if whole else None,
        cpu_ms={name: 1e3 * spent / len(bound) for name, spent in cpu.items()},
        batched_share=batched_share,
        wrong_events=wrong_events,
        marked_unscheduled=sum(unscheduled in pod.status.conditions for pod in latest.values()),
    )


def delete_pods(api, pods):
    """Last first, away from where a scheduler is working."""
    concurrently(
        lambda pod: api.delete("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"]), pods[::-1]
    )
