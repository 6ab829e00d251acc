"""Pods bound a second by real kube-schedulers, stock and with us, and how well they are placed.

One cluster grows through the sizes. Exits 1 if a rule was broken or a target missed.
"""

import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

import click
import psutil

from extender.config import MODES
from tests.benchmarks import stateful, steady
from tests.benchmarks.burst import time_burst
from tests.benchmarks.burst_shapes import SHAPES, broken_rules, burst_of
from tests.benchmarks.cluster import empty_cluster, parse_sizes
from tests.benchmarks.contestants import KINDS, Contestants
from tests.benchmarks.quality import judge_quality
from tests.benchmarks.scorecard import Scorecard
from tests.benchmarks.throughput_plan import OVER_STOCK, PLAN, UNPLANNED
from tests.benchmarks.throughput_plot import plot

PARTS = ("stateful", "steady")
WORKLOAD, SMALLEST_BURST = 50, 100
STATEFUL_BURST = 150
PREFERENCE_BURST = 150
"""These pods compete for the nodes that they prefer, so all get the same burst: one that stock can finish."""


def contest(cluster, contestants, shape, lineup, last_rates, *, burst, seconds):
    """The turns, by kind."""
    most = min(burst, max(WORKLOAD, int(SHAPES[shape].pods_per_node * len(cluster.nodes))))
    if competing := SHAPES[shape].satisfied is not None:
        most = min(most, PREFERENCE_BURST)
    cluster.add_owners(burst_of(shape, most))
    turns = {kind: [] for kind in lineup}
    for each in contestants.turns(lineup):
        size = most
        if each.kind not in last_rates:  # a process's first pods are slow, and some play only once
            last_rates[each.kind] = time_burst(each, burst_of(shape, min(most, WORKLOAD)), 60).rate
        if not (each.batches or competing):
            # A cycle takes as long whatever is queued, so spare creating pods that it would not reach.
            workloads = round(last_rates[each.kind] * seconds / WORKLOAD)
            size = min(most, max(SMALLEST_BURST, workloads * WORKLOAD))
        turn = time_burst(each, burst_of(shape, size), 2 * seconds)
        turns[each.kind].append(turn)
        last_rates[each.kind] = turn.rate
    return turns


def report(card, turns, rates):
    for kind, own in turns.items():
        ratios = [
            f", {rates[kind] / rates[rival]:.2f}x {rival}"
            for rival in ("stock", "alongside")
            if rival in rates and kind not in (rival, "stock")
        ]
        runs = ", ".join(f"{turn.rate:.0f} ({len(turn.placed)} of {len(turn.pods)})" for turn in own)
        card.note(kind, f"{rates[kind]:.1f} a second{''.join(ratios)}; runs: {runs}")
        whole = [turn.rate_with_events for turn in own if turn.rate_with_events]
        card.note("  until the last Event", f"{median(whole):.1f} a second" if whole else "cut short")
        cpu = (f"{name} {median(turn.cpu_ms[name] for turn in own):.2f}" for name in own[0].cpu_ms)
        card.note("  CPU for a pod, ms", ", ".join(cpu))
        if kind in MODES:
            card.above("  placed by batches", 100 * fmean(turn.batched_share for turn in own), 0, "%")


def judge(card, cluster, shape, turns, rates):
    every = [turn for own in turns.values() for turn in own]
    if SHAPES[shape].has_rules:
        card.at_most("rules broken", sum(broken_rules(cluster, turn) for turn in every), 0, "")
    if ours := [turn for kind in MODES for turn in turns.get(kind, ())]:
        card.at_most("pods without their one Scheduled Event", sum(t.wrong_events for t in ours), 0, "")
        card.at_most("bound pods with PodScheduled=False", sum(t.marked_unscheduled for t in ours), 0, "")
    if "alongside" not in rates:
        return
    if "tuned" in rates and shape == "no rules":
        card.at_least("alongside against tuned", rates["alongside"] / rates["tuned"], 1, "x")
    if "stock" in rates:
        if targets := OVER_STOCK.get(cluster.running.total(), {}).get(shape):
            ratio, (least, aim) = rates["alongside"] / rates["stock"], targets
            card.at_least("alongside against stock", ratio, least, "x", f"the aim is {aim}x")
        judge_quality(card, cluster, SHAPES[shape], "alongside", turns["alongside"], turns["stock"])


def judge_extender(card, cluster, extender):
    card.heading(f"{cluster}: the extender of alongside")
    resident = psutil.Process(extender.pid).memory_info().rss / 2**20
    card.at_most("resident", resident, 100 + 1.6 * cluster.running.total() / 1024, " MiB")
    refused = extender.metric("kube_extender_binds_total", outcome="refused")
    placed = extender.metric("kube_extender_placed_pods_total")
    card.at_most("binds refused, of the pods placed", 100 * refused / max(placed, 1), 2, "%")
    for line in extender.metrics().splitlines():
        if line.startswith("kube_extender_batch") and "_created" not in line:
            card.note(*line.removeprefix("kube_extender_").rsplit(" ", 1))


def measure(card, cluster, contestants, lineups, *, rates, steady_seconds, **timing):
    """Yields the rows of the chart for each burst."""
    last_rates = {}
    for done, (name, lineup) in enumerate(lineups.items()):
        contestants.keep_only({"alongside"}.union(*list(lineups.values())[done:]))
        if name == "steady":
            steady.measure(card, cluster, contestants, list(lineup), rates=rates, seconds=steady_seconds)
        elif name == "stateful":
            stateful.measure(card, cluster, contestants, lineup, min(timing["burst"], STATEFUL_BURST))
        else:
            turns = contest(cluster, contestants, name, lineup, last_rates, **timing)
            medians = {kind: median(turn.rate for turn in own) for kind, own in turns.items()}
            card.heading(f"{cluster}: {name}")
            report(card, turns, medians)
            judge(card, cluster, name, turns, medians)
            size = {"nodes": len(cluster.nodes), "pods": cluster.running.total()}
            yield [size | {"burst": name, "contestant": kind, "rate": medians[kind]} for kind in medians]
    if alongside := contestants.running.get("alongside"):
        judge_extender(card, cluster, alongside.extender)


def lineups_at(size, shapes, also, kinds, runs):
    """The plan's, but for what the options replace. A size outside the plan plays the middle one's bursts."""
    planned = PLAN.get(size, PLAN[1000, 10_000])
    names = shapes or [name for name in planned if name in SHAPES]
    lineups = defaultdict(dict)
    for name in (*names, *(part for part in PARTS if part in also and part in planned)):
        lineup = planned.get(name, UNPLANNED)
        for kind in kinds or lineup:
            lineups[name][kind] = runs or (3 if kinds else lineup[kind])
    return lineups


def _listed(item):
    return lambda _, __, text: [item.convert(each, None, None) for each in text.split(",")] if text else []


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--sizes", help="NODES:PODS,..., growing. Default: the plan's.")
@click.option("--contestants", "kinds", callback=_listed(click.Choice(KINDS)), help=f"Of {', '.join(KINDS)}.")
@click.option("--shape", "shapes", multiple=True, type=click.Choice(SHAPES), help="Default: the plan's.")
@click.option("--also", multiple=True, type=click.Choice(PARTS), help="From the plan's second size on.")
@click.option("--runs", type=click.IntRange(1), help="Default: the plan's, or 3 with --contestants.")
@click.option("--burst", default=700)
@click.option("--seconds", default=4.0, help="What a burst should take. At twice this it is cut short.")
@click.option("--rates", default="20,200", callback=_listed(click.IntRange(1)), help="Steady pods a second.")
@click.option("--steady-seconds", default=8.0, help="For each rate.")
@click.option("--plot", "picture", type=click.Path(path_type=Path), help="Write a chart here.")
def main(sizes, kinds, shapes, also, runs, picture, **options):
    rows, card, started = [], Scorecard(), time.monotonic()
    with empty_cluster() as cluster:
        for size in parse_sizes(sizes) if sizes else PLAN:
            cluster.grow(*size)
            card.heading(f"Loaded {cluster}, {(time.monotonic() - started) / 60:.1f} minutes from the start")
            with cluster.lab() as lab:
                lineups = lineups_at(size, shapes, also, kinds, runs)
                for more in measure(card, cluster, Contestants(lab), lineups, **options):
                    rows += more
                    if picture:
                        plot(rows, picture)  # as it goes, so that a run that is stopped leaves one
    card.exit()


if __name__ == "__main__":
    main()
