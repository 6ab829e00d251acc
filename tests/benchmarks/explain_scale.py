"""Time and peak memory of `explain` and `audit` on a JSON dump, at full size and at a tenth of it.

python -m tests.benchmarks.explain_scale [--nodes 5000] [--pods 150000]
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import orjson

from extender.bench import synthetic
from tests.benchmarks.scorecard import Scorecard
from tests.lab.objects import deployment, term
from tests.lab.scheduler_config import KUBE_EXTENDER

SCALE = 10
LINEAR = 1.2 * SCALE
"""Leaves room for noise. Start-up is taken off both sizes first, or it would flatter the ratio."""
MIB = 1 << 20


def write_dump(path, nodes, pods):
    with path.open("wb") as file:
        file.write(b'{"apiVersion": "v1", "items": [\n')
        for index, obj in enumerate(synthetic.cluster_objects(nodes, pods)):
            obj["metadata"].pop("managedFields", None)  # kubectl leaves them out
            file.write(b",\n" * bool(index) + orjson.dumps(obj, option=orjson.OPT_INDENT_2))
        file.write(b'\n], "kind": "List"}\n')
    return path


def measure(*arguments):
    """Seconds of CPU, which other load disturbs less than the clock, and peak MiB."""
    with subprocess.Popen([KUBE_EXTENDER, *arguments], stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 1), arguments
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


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
            runs = [measure(*arguments, "--snapshot", dump) for dump in dumps]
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
    card.exit()


if __name__ == "__main__":
    main()
