"""The time to fork a large cluster for a what-if, and to make the first change in the fork.

python -m tests.benchmarks.fork [--nodes 5000] [--pods 150000]
"""

import argparse
import gc
from statistics import median
from timeit import repeat

from extender.bench import synthetic
from extender.cluster.overlay import Overlay
from extender.config import Settings
from extender.model.kinds import NODES
from extender.simulate.nodes import add_node, template_of, with_cordon
from tests.benchmarks.scorecard import Scorecard
from tests.lab.records import cluster_of, put

TARGET_MS = 1


def milliseconds(action):
    return median(repeat(action, number=1, repeat=200)) * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    options, card, cluster, settings = parser.parse_args(), Scorecard(), cluster_of(), Settings()
    gc.disable()
    for each in synthetic.cluster_objects(options.nodes, options.pods):
        put(cluster, each)
    name = synthetic.node_name(0)
    template, resident = template_of(name, cluster), next(iter(cluster.residents(name).values()))
    card.heading(f"{len(cluster.nodes):,} nodes and {len(cluster.pods):,} pods, medians of 200")
    card.at_most("fork", milliseconds(lambda: Overlay(cluster)), TARGET_MS, " ms")
    changes = {
        "remove a pod": lambda fork: fork.remove(resident),
        "cordon a node": lambda fork: fork.put(with_cordon(cluster.nodes[name], cordoned=True)),
        "add a node": lambda fork: add_node(template, "new", fork, settings),
        "delete a node": lambda fork: fork.delete(NODES, name),
    }
    for title, change in changes.items():
        card.note(
            f"fork, and {title}", f"{milliseconds(lambda change=change: change(Overlay(cluster))):.2f} ms"
        )
    card.exit()


if __name__ == "__main__":
    main()
