"""The tail latency of `filter` while many groups wait, against an extender that does nothing.

Each group lacks room for its last pod, so every look at it places the others first. Small gated pods keep
overtaking the groups and leaving, so they are looked at again and again, and checked for starvation too.
"""

import argparse
import itertools
import multiprocessing
import tempfile
import time
from contextlib import closing
from pathlib import Path

from extender.bench import synthetic
from extender.bench.client import Connection
from extender.bench.floor import floor_server
from extender.bench.origins import synthetic_workload
from extender.bench.workload import cycles
from tests.benchmarks.churn import judge
from tests.benchmarks.scorecard import Scorecard
from tests.lab.control_plane import ControlPlane
from tests.lab.flavors import flavor, gated, members
from tests.lab.lab import Lab
from tests.lab.objects import namespace, term
from tests.lab.waiting import wait_for

SIZE, SMALL_PODS_ALIVE, SMALL_PODS_PER_SECOND = 8, 50, 10


def populate(api, options):
    nodes = [synthetic.node_manifest(index) for index in range(options.nodes)]
    for index, each in enumerate(nodes):
        each["metadata"]["labels"] |= {"pool": "a", "roomy": str(index < SIZE - 1)}
    api.create_all([*nodes, *(namespace(f"team-{index}") for index in range(synthetic.NAMESPACES))])
    for group in (f"group-{index}" for index in range(options.groups)):
        rules = {"apart": [term({"app": group})], "nodeSelector": {"roomy": "True"}}
        api.create_all(members(group, SIZE, labels={"app": group}, cpu=1, **rules))


def overtake(api):
    for index in itertools.count():
        api.create(gated(f"small-{index}", cpu="100m"))
        api.delete("Pod", f"small-{index - SMALL_PODS_ALIVE}")
        time.sleep(1 / SMALL_PODS_PER_SECOND)


def sample(urls, options):
    planned, ends = (
        cycles(synthetic_workload(options.nodes, 0), options.names),
        time.monotonic() + options.seconds,
    )
    with closing(Connection(urls[0])) as ours, closing(Connection(urls[1])) as floor:
        while time.monotonic() < ends:
            body = next(planned).bodies["filter"]
            replies = [side.post("filter", body) for side in (ours, floor)]
            assert not replies[0].error, replies[0].error
            yield [reply.seconds for reply in replies]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--groups", type=int, default=500)
    parser.add_argument("--names", type=int, default=500)
    parser.add_argument("--seconds", type=float, default=40)
    options, card = parser.parse_args(), Scorecard()
    with (
        tempfile.TemporaryDirectory() as folder,
        ControlPlane(Path(folder, "plane")) as plane,
        Lab(plane, Path(folder, "lab")) as lab,
        floor_server() as floor,
    ):
        populate(lab.api, options)
        extender = lab.extender({"flavors": [flavor("a")]})
        wait_for(lambda: extender.metric("kube_extender_gated_pods") == options.groups * SIZE)
        stream = multiprocessing.get_context("fork").Process(target=overtake, args=[lab.api], daemon=True)
        stream.start()
        pairs = list(sample([extender.url, floor], options))
        stream.kill()
        card.heading(f"filter on {options.nodes:,} nodes, with {options.groups:,} groups of {SIZE} waiting")
        judge(card, pairs)
        released = extender.metric("kube_extender_controller_writes_total", controller="gates", outcome="ok")
        card.at_least(
            "small pods released meanwhile", released, options.seconds * SMALL_PODS_PER_SECOND / 2, ""
        )
    card.exit()


if __name__ == "__main__":
    main()
