"""The worst wait of ordinary pods, behind important pods that fit nowhere.

The scheduler retries a pod that an extender refused after every cluster event, and stock only after one that
could help. The hopeless pods want to be near a pod that does not exist.
"""

import argparse
import time

from tests.benchmarks.burst import BURST, delete_pods
from tests.benchmarks.cluster import empty_cluster, parse_sizes
from tests.benchmarks.contestants import Contestant
from tests.benchmarks.scorecard import Scorecard
from tests.benchmarks.watches import pod_log
from tests.lab.objects import pod, priority_class, term
from tests.lab.waiting import wait_for

TARGET_SECONDS, GIVE_UP_SECONDS = 5, 8
SINGLE_GAP_SECONDS = 0.5
SCHEDULER = "contestant"
"""The contestants run one after another under this name, so the same hopeless pods serve them all."""


def failed_attempts(contestant):
    return contestant.scheduler.metric("scheduler_schedule_attempts_total", result="unschedulable")


def worst_wait(cluster, groups):
    """Creates the groups of pods half a second apart. Gives up once the target is clearly missed."""
    created = []
    with pod_log(cluster.plane, labelSelector="burst") as log:
        for group in groups:
            created += cluster.api.create_all(group)
            time.sleep(SINGLE_GAP_SECONDS)
            if max(log.waits(), default=0) > GIVE_UP_SECONDS:
                break
        wait_for(lambda: len(log.bound) == len(created) or max(log.waits(), default=0) > GIVE_UP_SECONDS)
        worst, pending = max(log.waits()), len(created) - len(log.bound)
    delete_pods(cluster.api, created)
    return worst, pending


def play(card, cluster, contestant, options):
    def ordinary(count):
        return [pod(f"ordinary-{n}", BURST, cpu="100m", schedulerName=SCHEDULER) for n in range(count)]

    def tried_them_all():
        time.sleep(0.5)  # its metrics are costly to read
        return failed_attempts(contestant) >= options.hopeless

    wait_for(tried_them_all, "a first attempt at each hopeless pod", timeout=600)
    arrivals = {
        "singly": [[each] for each in ordinary(options.singles)],
        "in a burst": [ordinary(options.burst)],
    }
    for how, groups in arrivals.items():
        before = failed_attempts(contestant)
        worst, pending = worst_wait(cluster, groups)
        detail = f"{failed_attempts(contestant) - before:.0f} retries"
        detail += f"; gave up with {pending} pending" if pending else ""
        if contestant.extender:
            card.at_most(f"{contestant.kind}, {how}", worst, TARGET_SECONDS, " s", detail)
        else:
            card.note(f"{contestant.kind}, {how}", f"{worst:.2f} s  ({detail})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=parse_sizes, default="1000:10000", help="NODES:PODS, growing")
    parser.add_argument("--contestants", default="stock,alongside,offload,full")
    parser.add_argument("--hopeless", type=int, default=2000)
    parser.add_argument("--singles", type=int, default=22, help="the default outlasts the longest backoff")
    parser.add_argument("--burst", type=int, default=200)
    options, card = parser.parse_args(), Scorecard()
    spec = {"near": [term({"app": "absent"})], "priorityClassName": "important", "schedulerName": SCHEDULER}
    with empty_cluster() as cluster:
        cluster.api.create(priority_class("important", 1000))
        cluster.api.create_all([pod(f"hopeless-{index}", **spec) for index in range(options.hopeless)])
        for size in options.sizes:
            cluster.grow(*size)
            card.heading(f"{cluster}, {options.hopeless:,} hopeless: the worst wait of an ordinary pod")
            for kind in options.contestants.split(","):
                with cluster.lab() as lab:
                    play(card, cluster, Contestant(lab, kind, SCHEDULER), options)
    card.exit()


if __name__ == "__main__":
    main()
