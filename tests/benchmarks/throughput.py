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

_SMALL = {"anti-affinity": "stock,alongside,offload,full", "no rules": "stock,full"}
_RIVALS = dict.fromkeys(("anti-affinity", "no rules", "zone spread"), "stock,tuned,full,do-nothing")
_UPSTREAM = {"all repel": "stock,full", "all prefer": "stock,full,full@2", "all spread": "stock,full"}
PLAN = {
    (100, 1000): _SMALL,
    (1000, 10_000): _SMALL,
    (5000, 50_000): _RIVALS | {"anti-affinity": "stock,tuned,offload,full,full@2,do-nothing"} | _UPSTREAM,
    (5000, 150_000): _RIVALS,
}
"""By nodes and pods, who plays which burst. Everyone at every size would take hours, and too much memory."""
OVER_STOCK = {
    50_000: {"anti-affinity": 2.3, "no rules": 1.8, "zone spread": 1.8},
    150_000: {"anti-affinity": 5, "no rules": 3.5, "zone spread": 3.5},
}
OVER_DO_NOTHING = 0.8


def measure(card, lab, size, lineups, **timing):
    kinds = dict.fromkeys(kind for lineup in lineups.values() for kind in lineup.split(","))
    contestants = {kind: Contestant(lab, kind) for kind in kinds}
    for shape, lineup in lineups.items():
        yield from contest(card, size, shape, [contestants[kind] for kind in lineup.split(",")], **timing)
    if full := contestants.get("full"):
        with full.turn():
            card.at_most("resident", full.resident_mib(), 100 + 1.6 * size[1] / 1024, " MiB")
            binds = "kube_extender_binds_total"
            share = full.extender.metric(binds, outcome="refused") / full.extender.metric(binds)
            card.at_most("binds refused", 100 * share, 2, "%")


def contest(card, size, shape, contestants, *, burst, seconds, runs):
    (nodes, pods), broken, last = size, Counter(), {}

    def play(contestant):
        made = burst_of(shape, min(burst, nodes) if shape == "all repel" else burst)
        rate, placed = contestant.time_burst(made, seconds)
        broken[contestant.kind] += broken_rules(shape, made, placed)
        used = len({*placed.values()})
        last[contestant.kind] = {"cpu_ms": contestant.cpu_ms, "placed": len(placed), "nodes_used": used}
        return rate

    rates = take_turns(contestants, runs, play)
    card.heading(f"{nodes:,} nodes, {pods:,} pods: {shape}")
    for kind, (rate, every) in rates.items():
        card.note(kind, json.dumps({"rate": round(rate, 1), "runs": every, **last[kind]}))
        yield {"nodes": nodes, "pods": pods, "burst": shape, "contestant": kind, "rate": rate}
    judge(card, pods, shape, {kind: rate for kind, (rate, _) in rates.items()}, broken)


def judge(card, pods, shape, rates, broken):
    card.at_most("rules broken", broken.total() - broken["do-nothing"], 0, "")
    if "full" in rates and shape in OVER_STOCK.get(pods, ()):
        for rival, target in (("stock", OVER_STOCK[pods][shape]), ("do-nothing", OVER_DO_NOTHING)):
            if rival in rates:
                card.at_least(f"full against {rival}", rates["full"] / rates[rival], target, "x")


@click.command(help=__doc__)
@click.option("--sizes", help="NODES:PODS,..., growing. Default: the plan's.")
@click.option("--contestants", help="Of stock, tuned, do-nothing and the modes; full@2 samples 2%.")
@click.option("--shape", "shapes", multiple=True, type=click.Choice(SHAPES), help="Default: the plan's.")
@click.option("--burst", default=700, show_default=True)
@click.option("--seconds", default=8.0, show_default=True, help="Stop timing a burst after this long.")
@click.option("--runs", default=3, show_default=True)
@click.option("--plot", "picture", type=click.Path(path_type=Path), help="Write a chart here.")
def main(sizes, contestants, shapes, picture, **options):
    rows, reached, card = [], (0, 0), Scorecard()
    with tempfile.TemporaryDirectory() as folder, ControlPlane(Path(folder, "plane")) as plane:
        for size in parse_sizes(sizes) if sizes else PLAN:
            grow(plane.api, reached, size)
            plane.api.create_all([] if any(reached) else owners_of(options["burst"]))
            reached = size
            with Lab(plane, Path(folder, str(size[1]))) as lab:
                planned = PLAN.get(size, _SMALL)
                lineups = {each: contestants or planned.get(each, "stock,full") for each in shapes or planned}
                rows += measure(card, lab, size, lineups, **options)
    if picture:
        plot(rows, picture)
    card.exit()


if __name__ == "__main__":
    main()
