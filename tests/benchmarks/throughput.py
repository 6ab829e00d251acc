"""Pods bound a second by a real kube-scheduler: stock, with us, and with a do-nothing extender.

One cluster grows through the sizes. Exits 1 if a rule was broken or a target missed.
"""

import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import click
import psutil

from extender.bench import synthetic
from tests.benchmarks.burst import burst_of, time_burst
from tests.benchmarks.throughput_plot import plot
from tests.lab import scheduler_config
from tests.lab.api import concurrently
from tests.lab.control_plane import ControlPlane
from tests.lab.lab import Lab
from tests.lab.process import Process, free_port
from tests.lab.waiting import wait_for

SIZES = "100:1000,1000:10000,5000:50000,5000:150000"
CONTESTANTS = ["stock", "stock-ignoring", "do-nothing", "offload", "alongside"]
ON_SMALL = ["stock", "offload", "alongside"]
ON_LARGE = ["offload", "do-nothing", "stock", "stock-ignoring"]
OVER_STOCK = {50_000: 2.5, 150_000: 7.0}
OVER_DO_NOTHING = 0.8
PLAIN_BURST_AT = 50_000
MIB = 2**20


def start(lab, contestant):
    """The scheduler, and the extender if there is one."""
    extender, config = None, scheduler_config.stock()
    if contestant == "stock-ignoring":
        ignoring = {"name": "InterPodAffinity", "args": {"ignorePreferredTermsOfExistingPods": True}}
        config["profiles"][0]["pluginConfig"] = [ignoring]
    elif contestant == "do-nothing":
        address = f"127.0.0.1:{free_port()}"
        command = [sys.executable, "-m", "extender.bench.floor", address]
        extender = lab.run(Process(command, lab.path("floor.log"), f"http://{address}"))
        config = scheduler_config.ours("offload", extender.url)
        del config["extenders"][0]["bindVerb"]
    elif contestant != "stock":
        extender = lab.extender(wait=False)
        config = scheduler_config.ours(contestant, extender.url)
    scheduler = lab.scheduler(config, wait=False)
    for process in filter(None, [extender, scheduler]):
        wait_for(process.ready, timeout=600)
    return scheduler, extender


def grow(api, old, new):
    """New pods go to the new nodes, if there are any, which keeps every node equally full."""
    (old_nodes, old_pods), (nodes, pods) = old, new
    api.create_all(map(synthetic.node_manifest, range(old_nodes, nodes)))
    first = old_nodes if nodes > old_nodes else 0

    def create(index):
        pod = synthetic.running_manifest(index, nodes - first)
        offset = int(pod["spec"]["nodeName"].rpartition("-")[2])
        pod["spec"]["nodeName"] = synthetic.node_name(first + offset)
        api.create(pod)

    for batch in range(old_pods, pods, 5000):
        concurrently(create, range(batch, min(batch + 5000, pods)))


def measure(plane, directory, contestant, size, *, burst, seconds, runs):
    nodes, pods = size
    with Lab(plane, directory / f"{pods}-{contestant}") as lab:
        scheduler, extender = start(lab, contestant)
        others = [extender] if extender else []
        for kind in (
            ["affinity", "plain"] if pods == PLAIN_BURST_AT and contestant != "do-nothing" else ["affinity"]
        ):
            timed = [
                time_burst(plane, scheduler, others, burst_of(kind, burst), seconds) for _ in range(runs)
            ]
            rates, broken = zip(*timed, strict=True)
            row = {"nodes": nodes, "pods": pods, "burst": kind, "contestant": contestant}
            row |= {
                "rate": round(median(rates), 1),
                "runs": [round(r, 1) for r in rates],
                "broken": sum(broken),
            }
            if contestant == "offload":
                row["resident_mib"] = round(psutil.Process(extender.pid).memory_info().rss / MIB)
                row["binds"] = extender.metric("kube_extender_binds_total")
                row["binds_refused"] = extender.metric("kube_extender_binds_total", outcome="refused")
            print(json.dumps(row), flush=True)
            yield row


def checks(rows):
    """Each as (holds, text)."""
    rate = {(row["pods"], row["contestant"]): row["rate"] for row in rows if row["burst"] == "affinity"}
    broken = sum(row["broken"] for row in rows if row["contestant"] != "do-nothing")
    yield not broken, f"{broken} rules broken"
    for row in rows:
        pods = row["pods"]
        if (row["contestant"], row["burst"]) != ("offload", "affinity") or pods not in OVER_STOCK:
            continue
        for rival, target in (("stock", OVER_STOCK[pods]), ("do-nothing", OVER_DO_NOTHING)):
            if (pods, rival) in rate:
                ratio = row["rate"] / rate[pods, rival]
                yield ratio >= target, f"{pods} pods: {ratio:.2f}x {rival}, target {target}x"
        allowed = 120 + 1.5 * pods / 1024
        yield row["resident_mib"] <= allowed, f"{pods} pods: {row['resident_mib']} MiB, target {allowed:.0f}"
        refused = row["binds_refused"] / row["binds"]
        yield refused < 0.02, f"{pods} pods: {refused:.2%} of binds refused, target under 2%"


@click.command(help=__doc__)
@click.option("--sizes", default=SIZES, show_default=True, help="NODES:PODS, growing.")
@click.option("--only", "contestants", multiple=True, type=click.Choice(CONTESTANTS))
@click.option("--burst", default=700, show_default=True)
@click.option("--seconds", default=8.0, show_default=True, help="Stop timing a burst after this long.")
@click.option("--runs", default=3, show_default=True)
@click.option("--plot", "picture", type=click.Path(path_type=Path), help="Write a chart here.")
def main(sizes, contestants, burst, seconds, runs, picture):
    rows, reached = [], (0, 0)
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder, "plane")) as plane:
        plane.api.create(synthetic.namespace_manifest())
        for size in (tuple(map(int, size.split(":"))) for size in sizes.split(",")):
            grow(plane.api, reached, size)
            reached = size
            for contestant in contestants or (ON_LARGE if size[1] in OVER_STOCK else ON_SMALL):
                rows += measure(
                    plane, Path(folder), contestant, size, burst=burst, seconds=seconds, runs=runs
                )
    if picture:
        plot(rows, picture)
    results = list(checks(rows))
    for holds, text in results:
        print("met   " if holds else "MISSED", text)
    sys.exit(not all(holds for holds, _ in results))


if __name__ == "__main__":
    main()
