"""The time and memory of `report`, against only loading the dump.

python -m tests.benchmarks.report [--nodes 300] [--pods 9000] [--runs 3]
"""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import orjson

from extender.bench import synthetic
from tests.benchmarks.explain_scale import LOAD, measure, write_dump
from tests.benchmarks.scorecard import Scorecard
from tests.lab.scheduler_config import KUBE_EXTENDER
from tests.lab.weak_cluster import WeakCluster


def write_mixed(path, nodes, pods):
    """As kubectl would. One workload in fifty or so is weak."""
    cluster = WeakCluster(0, nodes, pods, weaknesses=pods // 300, teams=100)
    with path.open("wb") as file:
        for each in cluster.objects:
            each["metadata"].setdefault("labels", {})
            stored = synthetic.stored(each)
            del stored["metadata"]["managedFields"]
            file.write(orjson.dumps(stored, option=orjson.OPT_INDENT_2) + b"\n")
    return path


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"nodes": 300, "pods": 9000, "runs": 3}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, card = parser.parse_args(), Scorecard()
    for title, write in (
        ("ReplicaSets, some pending", write_dump),
        ("Mixed workloads, some weak", write_mixed),
    ):
        with tempfile.TemporaryDirectory() as folder:
            dump = Path(folder, "cluster.json")
            with ProcessPoolExecutor(1) as other:  # or its memory would count towards each command's peak
                other.submit(write, dump, options.nodes, options.pods).result()
            lineup = (
                [sys.executable, "-c", LOAD, dump],
                [KUBE_EXTENDER, "report", "--snapshot", dump, "-o", "html"],
            )
            runs = [[measure(*command) for command in lineup] for _ in range(options.runs)]
        (loading, base), (seconds, peak) = (
            map(median, zip(*each, strict=True)) for each in zip(*runs, strict=True)
        )
        card.heading(title)
        card.at_most(
            "time",
            seconds / loading,
            5 if options.nodes <= 300 else 20,
            "x",
            f"{seconds:.1f} s against {loading:.1f} s",
        )
        card.at_most("memory", peak / base, 2, "x", f"{peak:,.0f} MiB against {base:,.0f} MiB")
    card.exit()


if __name__ == "__main__":
    main()
