"""A burst of StatefulSet pods with late-binding claims and required anti-affinity, against stock.

Then the memory that a claim and its volume take. A stand-in provisioner makes the volumes.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import psutil

from extender.bench import synthetic
from tests.benchmarks.burst import Contestant, grow, parse_sizes, take_turns
from tests.benchmarks.burst_shapes import broken_rules, burst_of
from tests.benchmarks.scorecard import Scorecard
from tests.benchmarks.shapes import with_unique_labels
from tests.lab import volumes
from tests.lab.api import concurrently, path_of
from tests.lab.control_plane import ControlPlane
from tests.lab.lab import Lab
from tests.lab.objects import ZONE, pod_spec, stateful_set

SIZES = "1000:0,1000:10000,5000:50000"
TARGET_NODES, OVER_STOCK = 1000, 0.8
MAX_CLAIM_BYTES = 1024


def stateful_pods(count):
    pods = [with_unique_labels(each) for each in burst_of("anti-affinity", count)]
    for pod in pods:
        metadata = pod["metadata"]
        metadata["namespace"] = "default"
        metadata["ownerReferences"][0] |= {"kind": "StatefulSet", "name": metadata["labels"]["app"]}
        pod["spec"]["volumes"] = pod_spec(claims=[metadata["name"]])["volumes"]
    return pods


def play(api, count, contestant):
    pods = stateful_pods(count)
    api.create_all([volumes.claim(pod["metadata"]["name"], "late") for pod in pods])
    rate, placed = contestant.time_burst(pods, 300, partial(volumes.provisioning, api))
    assert not broken_rules("anti-affinity", pods, placed), f"{contestant.kind} broke a rule"
    api.request("DELETE", path_of("PersistentVolumeClaim", namespace="default"))
    api.request("DELETE", path_of("PersistentVolume"))
    return rate


def bytes_per_claim(lab, count):
    """Named and placed as a provisioner would."""

    def resident():
        extender = lab.extender()
        size = psutil.Process(extender.pid).memory_info().rss
        extender.kill()
        return size

    def create(index):
        name, disk = f"data-database-{index // 50}-{index % 50}", f"pvc-{index:036}"
        claim, _ = volumes.bound(name)
        claim["spec"] |= {"volumeName": disk, "storageClassName": "late"}
        made = volumes.volume(disk, "late", on=(ZONE, f"zone-{index % 3}"), kept_for=name)
        made["spec"]["claimRef"]["uid"] = lab.api.create(claim)["metadata"]["uid"]
        lab.api.create(made)

    before = resident()
    concurrently(create, range(count))
    return (resident() - before) / count


def prepare(api, burst):
    apps = [f"probe-{number}" for number in range(-(-burst // synthetic.PROBE_REPLICAS))]
    api.create_all([volumes.storage_class("late"), *(stateful_set(app, 0) for app in apps)])


def measure(card, lab, size, kinds, *, burst, runs):
    card.heading(f"{size[0]:,} nodes, {size[1]:,} pods: pods bound a second")
    rates = take_turns([Contestant(lab, kind) for kind in kinds], runs, partial(play, lab.api, burst))
    for kind, (rate, every) in rates.items():
        card.note(kind, f"{rate:.1f}, {rate / rates['stock'][0]:.2f}x stock  {every}")
        if size[0] == TARGET_NODES and kind != "stock":
            card.at_least("  against stock", rate / rates["stock"][0], OVER_STOCK, "x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=parse_sizes, default=SIZES, help="NODES:PODS, growing; '' skips them")
    parser.add_argument("--contestants", default="stock,offload,full")
    parser.add_argument("--burst", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--claims", type=int, default=50_000, help="0 skips the memory")
    options, card, reached = parser.parse_args(), Scorecard(), (0, 0)
    with tempfile.TemporaryDirectory() as folder:
        with ControlPlane(Path(folder, "plane")) as plane:
            prepare(plane.api, options.burst)
            for size in options.sizes:
                grow(plane.api, reached, size)
                reached, kinds = size, options.contestants.split(",")
                with Lab(plane, Path(folder, str(size))) as lab:
                    measure(card, lab, size, kinds, burst=options.burst, runs=options.runs)
        if options.claims:
            card.heading(f"{options.claims:,} bound claims")
            with ControlPlane(Path(folder, "empty")) as plane, Lab(plane, Path(folder, "lab")) as lab:
                each = bytes_per_claim(lab, options.claims)
            card.at_most("resident, for a claim and its volume", each, MAX_CLAIM_BYTES, " bytes")
    card.exit()


if __name__ == "__main__":
    main()
