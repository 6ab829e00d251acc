"""What devices cost: `explain --pending` against loading, memory, and the longest step for a costly claim."""

import argparse
import gc
import random
import sys
import tempfile
import time
import tracemalloc
import uuid
from pathlib import Path
from statistics import median

import orjson

from extender.config import Settings
from extender.scheduling.choice import NodeChooser
from extender.scheduling.placement import unchecked
from tests.benchmarks.explain_scale import LOAD, OVER_LOADING, measure
from tests.benchmarks.outsized import MAX_WAIT_MS
from tests.benchmarks.scorecard import Scorecard
from tests.lab.devices import (
    ATTRIBUTES,
    CAPACITY,
    DRIVER,
    asking,
    claim_template,
    device,
    device_claim,
    device_class,
    from_template,
    holding,
    resource_slice,
    using,
)
from tests.lab.objects import deployment, node, pod, running
from tests.lab.records import cluster_of, put, record
from tests.lab.scheduler_config import KUBE_EXTENDER

PER_NODE, MAX_DEVICE_BYTES = 8, 1024
MODELS = {"A100": "40Gi", "H100": "80Gi", "L4": "24Gi"}
SAME_BUS, OTHER_BUSES = ([{f"{kind}Attribute": f"{DRIVER}/bus"}] for kind in ("match", "distinct"))
SHAPES = [
    ([asking(count=8)], None),
    ([asking(count=4)], SAME_BUS),
    ([asking(count=2)], OTHER_BUSES),
    ([asking(allocationMode="All")], None),
    ([asking(f"{ATTRIBUTES}.model == 'B200'")], None),
    ([asking(f"{ATTRIBUTES}.model.lowerAscii().matches('^h1')", count=3)], None),
    ([asking(f"{CAPACITY}.memory.compareTo(quantity('100Gi')) >= 0")], None),
    ([asking(f"cel.bind(gpu, {ATTRIBUTES}, gpu.driverVersion.major() > 600 && gpu.type == 'gpu')")], None),
    ([[asking(f"{ATTRIBUTES}.model == 'H100'", count=3), asking(count=6)]], None),
    ([asking(count=2), asking(count=2)], None),
]
"""All but one fit nowhere, and so are judged and explained on every node."""
COSTLY = {
    "a search of every order": ([asking()] * 5, OTHER_BUSES),
    "a search just within the bound": ([asking(count=2), asking()], OTHER_BUSES),
    "the most selectors": (
        [asking(*(f"{ATTRIBUTES}.uuid != 'x{i}{j}'" for j in range(8))) for i in range(8)],
        None,
    ),
    "the longest selector": ([asking(" && ".join([f"{ATTRIBUTES}.uuid != ''"] * 200))], None),
    "a loop": ([asking(f"{ATTRIBUTES}.all(a, [1, 2, 3].all(b, a != 'x'))")], None),
    "a pattern": ([asking(f"{ATTRIBUTES}.uuid.matches('(.{{1,20}}){{1,9}}x')")], None),
}


def gpus_of(index):
    """With as many attributes as NVIDIA's driver publishes."""
    model = list(MODELS)[index % len(MODELS)]
    shared = {"type": "gpu", "model": model, "brand": "Nvidia", "architecture": f"arch-{model}"}
    shared |= {
        name: {"version": "580.65.6"} for name in ("driverVersion", "cudaVersion", "computeCapability")
    }
    devices = []
    for at in range(PER_NODE):
        own = {
            "uuid": f"GPU-{uuid.UUID(int=index * PER_NODE + at)}",
            "bus": at // 4,
            "pciBusID": f"0000:{at}:00.0",
        }
        devices.append(device(f"gpu-{at}", shared | own, {"memory": MODELS[model]}))
    return resource_slice(f"n{index}", devices)


def cluster(nodes, pending):
    """On each node, six pods hold a device each, at random."""
    yield device_class("gpu", f"device.driver == '{DRIVER}' && {ATTRIBUTES}.type == 'gpu'")
    yield claim_template()
    for index in range(nodes):
        taken = random.Random(index).sample(range(PER_NODE), 6)
        yield from (node(f"n{index}", cpu=64), gpus_of(index))
        for at, made in enumerate(
            running(deployment(f"app{index}", 6, cpu=1, **from_template()), *[f"n{index}"] * 6)
        ):
            yield from holding(made, f"gpu-{taken[at]}")
    for index, (requests, constraints) in enumerate(SHAPES):
        name, count = f"shape{index}", pending // len(SHAPES)
        yield claim_template(name, *requests, constraints=constraints)
        for made in running(deployment(name, count, cpu=1, **from_template(name)), *[None] * count):
            own = made["metadata"]["name"]
            made["status"]["resourceClaimStatuses"] = [{"name": "gpu", "resourceClaimName": own}]
            yield from (made, device_claim(own, *requests, constraints=constraints))


def bytes_per_device(nodes):
    documents, store = [orjson.dumps(gpus_of(index)) for index in range(nodes)], cluster_of()
    tracemalloc.start()
    put(store, *map(orjson.loads, documents))
    pools = list(map(store.devices.pool, store.devices.names))
    gc.collect()
    size = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    return size / sum(len(each.devices) for each in pools)


def longest_step(view, asked):
    steps, longest = NodeChooser(view, Settings()).choose(asked), 0
    while True:
        started = time.process_time()
        is_done = next(steps, steps) is steps
        longest = max(longest, time.process_time() - started)
        if is_done:
            return longest


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--pending", type=int, default=500)
    options, card = parser.parse_args(), Scorecard()
    card.heading(f"{options.nodes:,} nodes with {PER_NODE} devices each")
    card.at_most("bytes for a device", bytes_per_device(options.nodes), MAX_DEVICE_BYTES, "")
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, "cluster.json")
        dump.write_bytes(
            orjson.dumps(list(cluster(options.nodes, options.pending)), option=orjson.OPT_INDENT_2)
        )
        lineup = [
            [sys.executable, "-c", LOAD, dump],
            [KUBE_EXTENDER, "explain", "--pending", "--snapshot", dump],
        ]
        loading, seconds = map(
            median, zip(*([measure(*each)[0] for each in lineup] for _ in range(15)), strict=True)
        )
    card.ratio(f"explain --pending, {options.pending} pods, against loading", seconds, loading, OVER_LOADING)
    card.heading("The longest step of a search for a node, during which other requests wait")
    view = cluster_of(*(each for each in cluster(options.nodes, 0) if each["kind"] != "ResourceClaim"))
    gc.freeze()
    for title, (requests, constraints) in COSTLY.items():
        put(view, device_claim("costly", *requests, constraints=constraints))
        step = longest_step(view, asked := record(pod("costly", **using("costly"))))
        card.at_most(
            title, step * 1e3, MAX_WAIT_MS, " ms", "unchecked" if unchecked(asked, view) else "judged"
        )
    card.exit()


if __name__ == "__main__":
    main()
