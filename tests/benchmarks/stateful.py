"""A burst of StatefulSet pods with late-binding claims and required anti-affinity, against stock.

Then the memory that a claim and its volume take. A stand-in provisioner makes the volumes.
"""

import argparse
from functools import partial
from statistics import median

import psutil

from tests.benchmarks.burst import time_burst
from tests.benchmarks.burst_shapes import broken_rules, burst_of
from tests.benchmarks.cluster import empty_cluster, parse_sizes
from tests.benchmarks.contestants import Contestants
from tests.benchmarks.scorecard import Scorecard
from tests.benchmarks.shapes import with_unique_labels
from tests.lab import volumes
from tests.lab.api import concurrently, path_of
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


def play(cluster, contestant, count):
    api, pods = cluster.api, stateful_pods(count)
    api.create_all([volumes.claim(pod["metadata"]["name"], "late") for pod in pods])
    turn = time_burst(contestant, pods, 300, partial(volumes.provisioning, api))
    assert not broken_rules(cluster, turn), f"{contestant.kind} broke a rule"
    api.request("DELETE", path_of("PersistentVolumeClaim", namespace="default"))
    api.request("DELETE", path_of("PersistentVolume"))
    return turn.rate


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


def measure(card, cluster, contestants, lineup, burst):
    apps = {pod["metadata"]["labels"]["app"] for pod in stateful_pods(burst)}
    needed = [volumes.storage_class("late"), *(stateful_set(app, 0) for app in apps)]
    cluster.api.create_all(
        [obj for obj in needed if not cluster.api.find(obj["kind"], obj["metadata"]["name"])]
    )
    card.heading(f"{cluster}: StatefulSet pods bound a second")
    rates = {kind: [] for kind in lineup}
    for each in contestants.turns(lineup):
        rates[each.kind].append(play(cluster, each, burst))
    for kind, every in rates.items():
        card.note(kind, f"{median(every):.1f}  {[round(rate, 1) for rate in every]}")
        if kind == "stock" or "stock" not in rates:
            continue
        ratio = median(every) / median(rates["stock"])
        if len(cluster.nodes) == TARGET_NODES:
            card.at_least("  against stock", ratio, OVER_STOCK, "x")
        else:
            card.note("  against stock", f"{ratio:.2f}x")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=parse_sizes, default=SIZES, help="NODES:PODS, growing; '' skips them")
    parser.add_argument("--contestants", default="stock,alongside,offload,full")
    parser.add_argument("--burst", type=int, default=500)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--claims", type=int, default=50_000, help="0 skips the memory")
    options, card = parser.parse_args(), Scorecard()
    lineup = dict.fromkeys(options.contestants.split(","), options.runs)
    with empty_cluster() as cluster:
        for size in options.sizes:
            cluster.grow(*size)
            with cluster.lab() as lab:
                measure(card, cluster, Contestants(lab), lineup, options.burst)
    if options.claims:
        card.heading(f"{options.claims:,} bound claims")
        with empty_cluster() as cluster, cluster.lab() as lab:
            each = bytes_per_claim(lab, options.claims)
        card.at_most("resident, for a claim and its volume", each, MAX_CLAIM_BYTES, " bytes")
    card.exit()


if __name__ == "__main__":
    main()
