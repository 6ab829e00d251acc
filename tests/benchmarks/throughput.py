"""Pods bound a second by a real kube-scheduler: stock, with us, and with a do-nothing extender.

One cluster grows through the sizes. Exits 1 if a rule was broken or a target missed.
"""

import json
import tempfile
from collections import Counter
from pathlib import Path

import click

from tests.benchmarks.burst import Contestant, grow, parse_sizes, take_turns
from tests.benchmarks.burst_shapes import SHAPES, broken_rules, burst_of, owners_of
from tests.benchmarks.scorecard import Scorecard
from tests.benchmarks.throughput_plot import plot
from tests.lab.control_plane import ControlPlane
from tests.lab.lab import Lab

SIZES = "100:1000,1000:10000,5000:50000,5000:150000"
CONTESTANTS = "stock,tuned,offload,full,do-nothing"
OVER_STOCK = {
    50_000: {"anti-affinity": 2.3, "no rules": 1.8, "zone spread": 1.8},
    150_000: {"anti-affinity": 5, "no rules": 3.5, "zone spread": 3.5},
}
OVER_DO_NOTHING = 0.8


def measure(card, lab, size, kinds, shapes, *, burst, seconds, runs):
    (nodes, pods), contestants = size, [Contestant(lab, kind) for kind in kinds]
    for shape in shapes:
        broken, costs, crowding = Counter(), {}, {}

        def play(contestant, shape=shape, broken=broken, costs=costs, crowding=crowding):
            made = burst_of(shape, min(burst, nodes) if shape == "all repel" else burst)
            rate, placed = contestant.time_burst(made, seconds)
            broken[contestant.kind] += broken_rules(shape, made, placed)
            costs[contestant.kind], crowding[contestant.kind] = (
                contestant.cpu_ms,
                len(placed) / len({*placed.values()}),
            )
            return rate

        rates = take_turns(contestants, runs, play)
        card.heading(f"{nodes:,} nodes, {pods:,} pods: {shape}")
        for kind, (rate, every) in rates.items():
            row = {"nodes": nodes, "pods": pods, "burst": shape, "contestant": kind, "rate": round(rate, 1)}
            details = {"runs": every, "cpu_ms": costs[kind], "pods_a_node": round(crowding[kind], 2)}
            card.note(kind, json.dumps({"rate": row["rate"], **details}))
            yield row
        judge(card, pods, shape, {kind: rate for kind, (rate, _) in rates.items()}, broken)
    for each in contestants:
        if each.kind == "full":
            with each.turn():
                card.at_most("resident", each.resident_mib(), 100 + 1.6 * pods / 1024, " MiB")
                binds = "kube_extender_binds_total"
                share = each.extender.metric(binds, outcome="refused") / each.extender.metric(binds)
                card.at_most("binds refused", 100 * share, 2, "%")


def judge(card, pods, shape, rates, broken):
    card.at_most("rules broken", broken.total() - broken["do-nothing"], 0, "")
    if "full" in rates and shape in OVER_STOCK.get(pods, ()):
        for rival, target in (("stock", OVER_STOCK[pods][shape]), ("do-nothing", OVER_DO_NOTHING)):
            if rival in rates:
                card.at_least(f"full against {rival}", rates["full"] / rates[rival], target, "x")


@click.command(help=__doc__)
@click.option("--sizes", default=SIZES, show_default=True, help="NODES:PODS, growing.")
@click.option(
    "--contestants", default=CONTESTANTS, show_default=True, help="Also alongside; full@2 samples 2%."
)
@click.option("--shape", "shapes", multiple=True, type=click.Choice(SHAPES), help="Default: all.")
@click.option("--burst", default=700, show_default=True)
@click.option("--seconds", default=8.0, show_default=True, help="Stop timing a burst after this long.")
@click.option("--runs", default=3, show_default=True)
@click.option("--plot", "picture", type=click.Path(path_type=Path), help="Write a chart here.")
def main(sizes, contestants, shapes, picture, **options):
    rows, reached, card = [], (0, 0), Scorecard()
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder, "plane")) as plane:
        for size in parse_sizes(sizes):
            grow(plane.api, reached, size)
            plane.api.create_all([] if any(reached) else owners_of(options["burst"]))
            reached = size
            with Lab(plane, Path(folder, str(size[1]))) as lab:
                rows += measure(card, lab, size, contestants.split(","), shapes or SHAPES, **options)
    if picture:
        plot(rows, picture)
    card.exit()


if __name__ == "__main__":
    main()
