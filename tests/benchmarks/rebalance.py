"""How long `rebalance` plans on a large cluster, and how its plans compare with exhaustive search.

python -m tests.benchmarks.rebalance [--nodes 5000] [--pods 150000] [--workloads 500]
    [--runs 3] [--seeds 1000]
"""

import argparse
import random
import subprocess
import sys
import tempfile
from itertools import chain
from pathlib import Path
from statistics import median

import orjson

from extender.bench import synthetic
from tests.benchmarks.explain_scale import LOAD, measure, surroundings, write_objects
from tests.benchmarks.scorecard import Scorecard
from tests.lab.fewest_moves import compare
from tests.lab.objects import deployment, disruption_budget, running, spread, stateful_set, term
from tests.lab.scheduler_config import KUBE_EXTENDER

REPLICAS = (3, 6, 6, 12, 12, 30)


def skewed(nodes, workloads):
    """As after the third zone has come back: no pod is in it. Half also keep to one pod a node."""
    dice = random.Random(0)
    zones = [[synthetic.node_name(index) for index in range(zone, nodes, 3)] for zone in (0, 1)]
    for number in range(workloads):
        name, team, size = f"skewed-{number}", f"team-{number % synthetic.NAMESPACES}", dice.choice(REPLICAS)
        own, kind = {"app": name}, stateful_set if number % 5 == 0 else deployment
        rules = {"topologySpreadConstraints": [spread(own)], "apart": [term(own)] * (number % 2)}
        made = kind(name, size, namespace=team, cpu="250m", terminationGracePeriodSeconds=30, **rules)
        homes = [*dice.sample(zones[0], size // 2), *dice.sample(zones[1], size - size // 2)]
        yield from (made, disruption_budget(name, own, namespace=team, maxUnavailable=1))
        yield from (pods := list(map(synthetic.stored, running(made, *homes))))
        yield from synthetic.app_manifests(pods[0]) if kind is deployment else ()


def scale(options, dump, card):
    extra = list(skewed(options.nodes, options.workloads))
    others = options.pods - sum(each["kind"] == "Pod" for each in extra)
    objects = synthetic.cluster_objects(options.nodes, others), surroundings(options.nodes, others), extra
    write_objects(dump, chain(*objects))
    command = [KUBE_EXTENDER, "rebalance", "--snapshot", dump, "-o", "json"]
    told = orjson.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    lineup = [sys.executable, "-c", LOAD, dump], command
    runs = ([measure(*each)[0] for each in lineup] for _ in range(options.runs))
    loading, seconds = map(median, zip(*runs, strict=True))
    card.heading(f"{options.workloads} skewed workloads, {len(told['moves']):,} moves")
    card.at_most("not repaired", len(told["unrepaired"]), 0, "")
    card.at_most("time", seconds / loading, 5, "x", f"{seconds:.1f} s against {loading:.1f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"nodes": 5000, "pods": 150_000, "workloads": 500, "runs": 3, "seeds": 1000}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options, card = parser.parse_args(), Scorecard()
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, "cluster.json")
        if options.seeds:
            sums = compare(range(options.seeds), dump, also_whole=True)
            card.heading(
                f"Small clusters: {sums['repaired']} repaired whole, of {sums['reparable']} that can be"
            )
            detail = f"{sums['moves']} against {sums['fewest']}"
            card.at_most("moves, against exhaustive search", sums["moves"] / sums["fewest"], 1.1, "x", detail)
        if options.runs:
            scale(options, dump, card)
    card.exit()


if __name__ == "__main__":
    main()
