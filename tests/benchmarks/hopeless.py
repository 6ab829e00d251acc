"""A burst of ordinary pods, alone and beside pods that fit nowhere, against stock.

The scheduler retries a pod that an extender refused after every cluster event, and stock only after one that
could help. The hopeless pods want to be near a pod that does not exist.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks.burst import Contestant, grow, parse_sizes, take_turns
from tests.benchmarks.burst_shapes import burst_of, owners_of
from tests.benchmarks.scorecard import Scorecard
from tests.lab.control_plane import ControlPlane
from tests.lab.lab import Lab
from tests.lab.objects import pod, term
from tests.lab.waiting import wait_for

ATTEMPTS = "scheduler_schedule_attempts_total"


def play(burst, retries, contestant):
    before = contestant.scheduler.metric(ATTEMPTS, result="unschedulable")
    rate, _ = contestant.time_burst(burst_of("no rules", burst), 60)
    retries[contestant.kind] = contestant.scheduler.metric(ATTEMPTS, result="unschedulable") - before
    return rate


def add_hopeless(api, contestant, count):
    spec = {"near": [term({"app": "absent"})], "schedulerName": contestant.name}
    with contestant.turn():
        api.create_all([pod(f"{contestant.name}-{index}", **spec) for index in range(count)])
        wait_for(lambda: contestant.scheduler.metric(ATTEMPTS, result="unschedulable") >= count, timeout=600)


def measure(card, lab, size, kinds, *, hopeless, burst, runs):
    contestants, retries = [Contestant(lab, kind) for kind in kinds], {}
    for count in (0, hopeless):
        card.heading(f"{size[0]:,} nodes, {size[1]:,} pods, {count} hopeless: pods bound a second")
        for each in contestants:
            add_hopeless(lab.api, each, count)
        for kind, (rate, every) in take_turns(contestants, runs, partial(play, burst, retries)).items():
            card.note(kind, f"{rate:.1f}  {every}, {retries[kind]:.0f} retries around the last")
    lab.api.request("DELETE", "/api/v1/namespaces/default/pods")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sizes", type=parse_sizes, default="1000:10000,5000:50000", help="NODES:PODS, growing"
    )
    parser.add_argument("--contestants", default="stock,full")
    parser.add_argument("--hopeless", type=int, default=300)
    parser.add_argument("--burst", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3)
    options, card, reached = parser.parse_args(), Scorecard(), (0, 0)
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder, "plane")) as plane:
        for size in options.sizes:
            grow(plane.api, reached, size)
            plane.api.create_all([] if any(reached) else owners_of(options.burst))
            reached = size
            with Lab(plane, Path(folder, str(size))) as lab:
                kinds = options.contestants.split(",")
                measure(
                    card, lab, size, kinds, hopeless=options.hopeless, burst=options.burst, runs=options.runs
                )


if __name__ == "__main__":
    main()
