"""How many nodes `capacity` finds on scattered packings, and how long it takes on a large cluster.

python -m tests.benchmarks.capacity packings [--packed 60] [--spared 40] [--seeds 5] [--plain] [--real]
python -m tests.benchmarks.capacity scale [--nodes 5000] [--pods 150000]
"""

import argparse
import sys
import tempfile
from pathlib import Path
from statistics import median

import orjson

from tests.benchmarks.explain_scale import LOAD, measure, write_dump
from tests.benchmarks.scorecard import Scorecard
from tests.lab import volumes
from tests.lab.capacity_player import drain_scattered
from tests.lab.command_line import answer
from tests.lab.control_plane import ControlPlane
from tests.lab.lab import Lab
from tests.lab.objects import HOSTNAME, deployment, spread, stateful_set, term
from tests.lab.scattered import Scattered
from tests.lab.scheduler_config import KUBE_EXTENDER

OWN = {"app": "new"}
WORKLOADS = {
    "no rules": [deployment("new", 1, cpu="100m")],
    "anti-affinity": [deployment("new", 1, cpu="100m", apart=[term(OWN)])],
    "zone spread": [deployment("new", 1, cpu="100m", topologySpreadConstraints=[spread(OWN)])],
    "zone and host spread": [
        deployment("new", 1, cpu="100m", topologySpreadConstraints=[spread(OWN), spread(OWN, HOSTNAME)])
    ],
    "a StatefulSet with claims": [
        volumes.storage_class("late"),
        stateful_set("new", 1, cpu="100m", templates=[volumes.claim("data", "late")]),
    ],
}


def write(path, objects):
    path.write_bytes(orjson.dumps({"apiVersion": "v1", "kind": "List", "items": objects}))
    return path


def packings(options, folder, card):
    for seed in range(options.seeds):
        cluster = Scattered(seed, options.packed, options.spared)
        source = "--snapshot", write(folder / "cluster.json", cluster.objects)
        found = len(answer("capacity", *source)["removable"])
        card.heading(f"Seed {seed}")
        card.at_least("of the spared nodes", 100 * found / options.spared, 90, "%", f"{found} nodes")
        if options.plain:
            card.at_least("against emptiest-first", found, len(cluster.emptiest_first(source)), "")
        if options.real:
            with ControlPlane(folder / f"plane-{seed}") as plane, Lab(plane, folder / str(seed)) as lab:
                nodes, setbacks = drain_scattered(cluster, lab)
            card.at_most(
                "pods left without a node by a real drain",
                sum(setbacks.values()),
                0,
                "",
                f"{len(nodes)} nodes",
            )


def scale(options, folder, card):
    dump = write_dump(folder / "cluster.json", options.nodes, options.pods)
    asked = [KUBE_EXTENDER, "capacity", "--snapshot", dump]
    lineup = {"loading": [sys.executable, "-c", LOAD, dump], "the removable set": asked}
    for index, (title, objects) in enumerate(WORKLOADS.items()):
        lineup[f"headroom, {title}"] = [*asked, "-f", write(folder / f"{index}.json", objects)]
    runs = [[measure(*command)[0] for command in lineup.values()] for _ in range(options.runs)]
    seconds = dict(zip(lineup, map(median, zip(*runs, strict=True)), strict=True))
    loading = seconds.pop("loading")
    for title, each in seconds.items():
        limit = 2 if title.startswith("headroom") else 10
        card.at_most(title, each / loading, limit, "x", f"{each:.1f} s against {loading:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["packings", "scale"])
    sizes = {"packed": 60, "spared": 40, "seeds": 5, "nodes": 5000, "pods": 150_000, "runs": 3}
    for name, default in sizes.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument(
        "--plain", action="store_true", help="Compare with emptiest-first, which takes minutes."
    )
    parser.add_argument("--real", action="store_true", help="Drain each set under the real scheduler.")
    options, card = parser.parse_args(), Scorecard()
    with tempfile.TemporaryDirectory() as folder:
        (packings if options.part == "packings" else scale)(options, Path(folder), card)
    card.exit()


if __name__ == "__main__":
    main()
