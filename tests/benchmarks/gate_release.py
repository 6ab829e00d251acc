"""How long the extender takes to release gated pods, against a loop that only removes their gates.

    python -m tests.benchmarks.gate_release [--nodes 5000] [--pods 2000] [--runs 3] [--group-size 8]

Half the pods fill the first flavor exactly, so that the rest must find it full. The pods are queued
beforehand: the extender stands by until it is given the Lease, and is timed from its first patch.
No scheduler runs, so every released pod goes on counting against room.
"""

import argparse
import asyncio
import statistics
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

import psutil
import uvloop

from extender.controllers.flavors.controller import CONCURRENT_PATCHES
from extender.kube.client import MERGE_PATCH, connect
from extender.kube.kubeconfig import Access
from tests.lab.api import path_of
from tests.lab.control_plane import ControlPlane
from tests.lab.flavors import choices, flavor, gated, gates_of, member, pool_node
from tests.lab.lab import Lab
from tests.lab.objects import ZONE, selector, taint, term, toleration
from tests.lab.waiting import wait_for

TARGET, TARGET_IN_GROUPS = 2.0, 2.5
REPLICAS = 50
SPOT = taint("spot", "true")
CONFIG = {
    "flavors": [flavor("reserved"), flavor("spot", nodeTaints=[SPOT], tolerations=[toleration("spot")])]
}
WRITES = "kube_extender_controller_writes_total"


def nodes(count, reserved):
    for index in range(count):
        pool = {"pool": "reserved", "cpu": 1} if index < reserved else {"pool": "spot", "taints": [SPOT]}
        yield pool_node(f"node-{index}", zone=f"zone-{index % 3}", **pool)


def pods(count, rules, group_size):
    for index in range(count):
        app = index // (group_size or REPLICAS)
        labels, spec = {"app": f"app-{app}"}, {}
        if rules == "spread":
            spread = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"}
            spec["topologySpreadConstraints"] = [spread | {"labelSelector": selector(labels)}]
        elif rules == "anti-affinity" and app % 2:
            spec["apart"] = [term(labels)]
        if group_size:
            yield member(f"pod-{index}", group_size, labels["app"], labels, cpu=1, **spec)
        else:
            yield gated(f"pod-{index}", labels, cpu=1, **spec)


async def remove_gates(kubeconfig, names):
    """With the extender's own client, which is the fastest at hand."""
    remaining, patch = iter(names), {"spec": {"schedulingGates": None}}
    async with connect(Access(kubeconfig)) as api:

        async def work():
            for name in remaining:
                await api.send("PATCH", path_of("Pod", name, "default"), patch, content_type=MERGE_PATCH)

        started = time.monotonic()
        await asyncio.gather(*(work() for _ in range(CONCURRENT_PATCHES)))
        return time.monotonic() - started


def time_extender(lab, names, first):
    """Seconds on the clock, and seconds of the extender's CPU."""
    extender = lab.extender(CONFIG, flags=["--leader-lease=default/bench", "--leader-identity=bench"])
    wait_for(lambda: extender.metric("kube_extender_gated_pods") == len(names))
    process = psutil.Process(extender.pid)
    renewed = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": "bench", "leaseDurationSeconds": 3600, "renewTime": renewed}
    lab.api.create({"kind": "Lease", "metadata": {"name": "bench"}, "spec": spec})

    started, cpu = time.monotonic(), sum(process.cpu_times()[:2])
    # Scraping metrics costs the extender as much as ten pods do, so watch the ends of the queue instead.
    deadline = started + 60
    while time.monotonic() < deadline:
        asked = time.monotonic()
        if not gates_of(lab.api, first):
            break
        started = asked
        time.sleep(0.02)
    wait_for(lambda: not gates_of(lab.api, names[-1]), timeout=600)
    wait_for(lambda: extender.metric(WRITES, controller="gates", outcome="ok") == len(names))
    took = time.monotonic() - started, sum(process.cpu_times()[:2]) - cpu
    extender.kill()
    lab.api.delete("Lease", "bench")
    return took


def measure(lab, options):
    api, reserved = lab.api, options.pods // 2
    print(f"creating {options.nodes} nodes", flush=True)
    api.create_all(list(nodes(options.nodes, reserved)))

    def queue_pods():
        api.request("DELETE", path_of("Pod", namespace="default"))
        made = pods(options.pods, options.rules, options.group_size)
        created = [each["metadata"] for each in api.create_all(list(made))]
        created.sort(key=lambda each: (each["creationTimestamp"], int(each["resourceVersion"])))
        # A group's first member is the oldest by whole seconds, and then by name.
        peers = [each for each in created if each["labels"] == created[0]["labels"]]
        first = min(peers, key=lambda each: (each["creationTimestamp"], each["name"]))
        return [each["name"] for each in created], (first if options.group_size else created[0])["name"]

    for run in range(1, options.runs + 1):
        loop = uvloop.run(remove_gates(lab.plane.kubeconfig(), queue_pods()[0]))
        print(f"run {run}: loop {loop:.2f} s", flush=True)
        ours, cpu = time_extender(lab, *queue_pods())
        given = Counter(choices(api).values())
        assert given.total() == options.pods, given
        assert given["reserved"] == reserved or options.rules == "spread", given
        print(f"run {run}: extender {ours:.2f} s ({cpu:.2f} s of its own CPU)", flush=True)
        yield loop, ours


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=2000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--group-size", type=int, default=0, help="each app is a group of this many")
    parser.add_argument(
        "--rules",
        choices=["none", "anti-affinity", "spread"],
        default="anti-affinity",
        help="anti-affinity (default): every other app's replicas repel each other; spread: all, over zones",
    )
    options = parser.parse_args()
    if not (options.runs >= 1 and 2 <= options.pods <= options.nodes):
        parser.error("needs at least one run, two pods, and as many nodes as pods")
    if options.group_size and options.pods % (2 * options.group_size):
        parser.error("each half of the pods must be whole groups")
    target = TARGET_IN_GROUPS if options.group_size else TARGET
    with (
        tempfile.TemporaryDirectory() as directory,
        ControlPlane(Path(directory, "plane")) as plane,
        Lab(plane, Path(directory, "lab")) as lab,
    ):
        loop, ours = map(statistics.median, zip(*measure(lab, options), strict=True))
    print(
        f"medians: loop {loop:.2f} s, extender {ours:.2f} s: {ours / loop:.2f}x (target: {target:g}x at most)"
    )
    return 0 if ours / loop <= target else 1


if __name__ == "__main__":
    raise SystemExit(main())
