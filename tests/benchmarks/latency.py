"""The round trip of filter + prioritize, against an extender that does nothing.

Each probe is also bound, untimed, so that later replicas have earlier ones to keep away from.
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from itertools import islice
from statistics import median

from extender.bench.client import Connection
from extender.bench.embedded import embedded_server
from extender.bench.floor import floor_server
from extender.bench.timing import measure, percentile
from extender.bench.workload import cycles
from extender.config import Settings
from tests.benchmarks import shapes
from tests.benchmarks.scorecard import Scorecard, ms

MAX_RATIO, MAX_GROWTH = {"offload": 2.0, "full": 2.2}, 1.3
SHAPES = {
    "typical": (shapes.typical, "Typical pods"),
    "unique": (shapes.unique, "Pods with unique labels"),
    "tenants": (shapes.tenants, f"{shapes.TENANTS} tenants kept apart by mismatchLabelKeys"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000, help="growth is from a tenth of this")
    parser.add_argument("--names", type=int, default=500)
    parser.add_argument("--requests", type=int, default=1000)
    parser.add_argument("--mode", choices=MAX_RATIO, default="full")
    parser.add_argument("--shape", choices=SHAPES, action="append", help="default: all")
    options, card = parser.parse_args(), Scorecard()
    with ExitStack() as stack:
        floor = stack.enter_context(floor_server())
        chosen = list(dict.fromkeys(options.shape or SHAPES))
        for shape, (large, small) in zip(chosen, start_servers(stack, chosen, options), strict=True):
            card.heading(f"{SHAPES[shape][1]}: {options.nodes:,} nodes, {options.pods:,} pods")
            routes = "/full" if options.mode == "full" else ""
            urls = [large.url + routes, small.url + routes, floor]
            compare(card, urls, large.workload, options)
            if shape == "typical":
                card.heading("The same, with a selector that matches every pod")
                wide = replace(large.workload, probes=shapes.wide_probes())
                first_use(card, large, wide, options)
                compare(card, urls, wide, options)
    card.exit()


def start_servers(stack, chosen, options):
    """A large and a small one for each shape. Loading takes most of the run, so they load together."""

    def start(shape, pods):
        load = partial(SHAPES[shape][0], options.nodes, pods)
        return stack.enter_context(embedded_server(load, Settings()))

    with ThreadPoolExecutor(2 * len(chosen)) as pool:
        sizes = (options.pods, options.pods // 10)
        starting = [[pool.submit(start, shape, pods) for pods in sizes] for shape in chosen]
    return [[server.result() for server in pair] for pair in starting]


def compare(card, urls, workload, options):
    timings = measure(urls, islice(cycles(workload, options.names, binds=True), options.requests))
    large, small, floor = (pair_times(each) for each in timings)
    if not timings[0].passed or timings[0].lacks_nodes:
        raise SystemExit("the server passed no node, or did not know some, so the probes prove nothing")
    card.ratio("median against the floor", median(large), median(floor), MAX_RATIO[options.mode])
    card.ratio(f"median against {options.pods // 10:,} pods", median(large), median(small), MAX_GROWTH)
    for name, percent in (("fastest tenth", 10), ("slowest", 100)):
        card.compared(name, percentile(large, percent), percentile(floor, percent))
    card.note("nodes that filter passed", f"{timings[0].passed / timings[0].offered:.1%}")
    phases = (f"{verb} {phase} {median(s) * 1e3:.2f}" for (verb, phase), s in timings[0].phases.items())
    card.note("inside the server, ms", ", ".join(phase for phase in phases if "bind" not in phase))


def pair_times(timings):
    return list(map(sum, zip(timings.round_trips["filter"], timings.round_trips["prioritize"], strict=True)))


def first_use(card, server, wide, options):
    """Times the request that makes the server count every pod, and the requests that overtake it."""
    body = next(cycles(wide, options.names)).bodies["filter"]
    others, waits = cycles(server.workload, options.names), []
    with (
        closing(Connection(server.url)) as first,
        closing(Connection(server.url)) as second,
        ThreadPoolExecutor(1) as pool,
    ):
        counting = pool.submit(first.post, "filter", body)
        while not (waits and counting.done()):
            waits.append(second.post("filter", next(others).bodies["filter"]).seconds)
    if error := counting.result().error:
        raise SystemExit(error)
    card.note("first use", ms(counting.result().seconds))
    card.note(
        f"{len(waits)} other requests meanwhile", f"median {ms(median(waits))}, slowest {ms(max(waits))}"
    )


if __name__ == "__main__":
    main()
