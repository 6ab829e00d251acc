"""Time and peak memory of the read-only commands on a JSON dump, at full size and at a tenth of it.

python -m tests.benchmarks.explain_scale [--nodes 5000] [--pods 150000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path
from statistics import median

import orjson

from extender.bench import synthetic
from tests.benchmarks.scorecard import Scorecard
from tests.lab import volumes
from tests.lab.objects import ZONE, deployment, disruption_budget, running, spread, stateful_set, term
from tests.lab.scheduler_config import KUBE_EXTENDER

SCALE = 10
LINEAR = 1.2 * SCALE
"""Leaves room for noise. Start-up is taken off both sizes first, or it would flatter the ratio."""
OVER_LOADING = 2
PENDING_PER_NODE, DRAINED_SHARE = 0.4, 0.1
MIB = 1 << 20


def pending_pods(count):
    """In sets of twenty, for four causes. A StatefulSet's differ in their labels, and so are each judged."""
    for number in range(count // 20):
        name, team = f"stuck-{number}", f"team-{number % synthetic.NAMESPACES}"
        causes = [
            {"cpu": 40 + number},
            {"near": [term({"app": "absent"}, ZONE)]},
            {"topologySpreadConstraints": [spread({"app": name}, "rack")]},
            {"claims": ["absent"]},
        ]
        kind = stateful_set if number % 3 == 0 else deployment
        for pod in running(kind(name, 20, namespace=team, **causes[number % 4]), *[None] * 20):
            if kind is stateful_set:
                pod["metadata"]["labels"] = pod["metadata"]["labels"] | {"pod-name": pod["metadata"]["name"]}
            yield pod


def surroundings(nodes, pods):
    """A budget for every app, and pods that are stuck."""
    for number in range(pods // synthetic.APP_REPLICAS):
        app, team = f"app-{number}", f"team-{number % synthetic.NAMESPACES}"
        yield disruption_budget(app, {"app": app}, namespace=team, maxUnavailable=1)
    yield from volumes.bound("spare")
    yield from pending_pods(int(nodes * PENDING_PER_NODE))


def write_dump(path, nodes, pods):
    return write_objects(path, chain(synthetic.cluster_objects(nodes, pods), surroundings(nodes, pods)))


def write_objects(path, objects):
    with path.open("wb") as file:
        file.write(b'{"apiVersion": "v1", "items": [\n')
        for index, obj in enumerate(objects):
            obj["metadata"].pop("managedFields", None)  # kubectl leaves them out
            file.write(b",\n" * bool(index) + orjson.dumps(obj, option=orjson.OPT_INDENT_2))
        file.write(b'\n], "kind": "List"}\n')
    return path


LOAD = """
import gc, sys
from extender.cluster.store import Store
from extender.files.snapshot import load_snapshot
gc.disable()
load_snapshot(sys.argv[1:], cluster := Store())
gc.freeze()
"""


def measure(*command):
    """Seconds of CPU, which other load disturbs less than the clock, and peak MiB."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1, 3), command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def against_loading(card, dump, nodes):
    drained = [synthetic.node_name(index) for index in range(int(nodes * DRAINED_SHARE))]
    commands = {
        f"simulate drain, {len(drained):,} nodes": ["simulate", "drain", *drained],
        f"explain --pending, {nodes * PENDING_PER_NODE:,.0f} pods": ["explain", "--pending", "-A"],
    }
    card.heading("Against only loading the dump, medians of three in turns")
    lineup = [
        [sys.executable, "-c", LOAD, dump],
        *([KUBE_EXTENDER, *each, "--snapshot", dump] for each in commands.values()),
    ]
    loading, *others = map(
        median, zip(*([measure(*each)[0] for each in lineup] for _ in range(3)), strict=True)
    )
    for title, seconds in zip(commands, others, strict=True):
        card.at_most(title, seconds / loading, OVER_LOADING, "x", f"{seconds:.1f} s against {loading:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    options, card = parser.parse_args(), Scorecard()
    sizes = [(10, 10), (options.nodes // SCALE, options.pods // SCALE), (options.nodes, options.pods)]
    with tempfile.TemporaryDirectory() as folder:
        dumps = [write_dump(Path(folder, f"{index}.json"), *size) for index, size in enumerate(sizes)]
        rollout = deployment("app-0", 10, namespace="team-0", apart=[term({"app": "app-0"})])
        (manifest := Path(folder, "rollout.json")).write_bytes(orjson.dumps(rollout))
        pod = synthetic.running_manifest(0, 1)["metadata"]["name"]
        commands = {
            "explain, a pod": ["explain", pod, "-n", "team-0"],
            "explain, a rollout of ten": ["explain", "-f", manifest],
            "audit": ["audit"],
        }
        for title, arguments in commands.items():
            card.heading(title)
            runs = [measure(KUBE_EXTENDER, *arguments, "--snapshot", dump) for dump in dumps]
            for (nodes, pods), dump, (seconds, peak) in zip(sizes, dumps, runs, strict=True):
                what = f"{nodes:,} nodes, {pods:,} pods, {dump.stat().st_size / MIB:,.0f} MiB of JSON"
                card.note(what, f"{seconds:.2f} s, {peak:,.0f} MiB")
            for what, (floor, small, large) in zip(("time", "memory"), zip(*runs, strict=True), strict=True):
                card.at_most(
                    f"{what}, for {SCALE} times the cluster",
                    (large - floor) / max(small - floor, 1e-3),
                    LINEAR,
                    "x",
                )
        against_loading(card, dumps[-1], options.nodes)
    card.exit()


if __name__ == "__main__":
    main()
