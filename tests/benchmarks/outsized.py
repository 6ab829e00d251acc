"""What one outsized pod or request costs everyone else: memory, and the longest wait of another request.

With --growth, how the time grows as each list and map of an object grows to the API's size limit.
"""

import argparse
import asyncio
import gc
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import combinations
from pathlib import Path

import orjson
import psutil

from extender.bench import synthetic
from extender.bench.client import Connection
from extender.bench.embedded import embedded_server
from extender.bench.origins import from_synthetic
from extender.bench.workload import cycles
from extender.config import Settings
from tests.benchmarks.scorecard import Scorecard
from tests.lab.growth import GROWTHS, container, exercise, grown, names, pairs, sidecar
from tests.lab.objects import expression, node_affinity, pod, preferred, spread, term

MAX_WAIT_MS, MAX_TERM_MIB, MAX_BODY_GROWTH = 100, 30, 5
OBJECT_LIMIT = 1.5 * 2**20
"""etcd's default. Protobuf, which it stores, is somewhat shorter than JSON."""
MAX_SLOWDOWN = 2.5
"""Of the time per entry, for eight times the entries. A quadratic cost makes it eight."""


def everyone(index):
    return term(None, expressions=[expression(f"absent-{index}", "DoesNotExist")], namespaceSelector={})


def outsized_pods():
    many = [f"v{index}" for index in range(1200)]
    wide = term(None, expressions=[expression("app", "In", *many)], namespaces=many)
    excluding = [
        [expression(f"k{index}", "NotIn", "x"), expression("absent", "Exists")] for index in range(3000)
    ]
    yield "1,200 namespaces and 1,200 values", {"apart": [wide]}
    yield "1,100 anti-affinity terms that match every pod", {"apart": list(map(everyone, range(1100)))}
    yield "1,100 such affinity terms", {"near": list(map(everyone, range(1100)))}
    yield "1,100 such preferred terms", {"apart": [preferred(everyone(index)) for index in range(1100)]}
    yield "3,000 node-affinity terms", {"affinity": node_affinity(*excluding), "apart": [everyone(0)]}
    yield (
        "3,000 spread constraints",
        {"topologySpreadConstraints": [spread({"a": "b"}, f"k{i}") for i in range(3000)]},
    )
    wide_sidecar = sidecar("wide", pairs("x.io/r", 8000, "1"))
    yield (
        "4,000 init containers after a sidecar with 8,000 resources",
        {"initContainers": [wide_sidecar, *map(container, names("i", 4000))]},
    )
    yield "10,000 claims", {"claims": [f"c{index}" for index in range(10_000)], "apart": [everyone(0)]}


def cycle_of(spec, nodes):
    """Every verb, so that it is refused, judged for preemption, and if possible ends up placed."""
    made = pod("outsized", uid="outsized", priority=1000, namespace="team-0", **spec)
    body = orjson.dumps({"Pod": made, "NodeNames": nodes})
    victims = orjson.dumps(
        {"Pod": made, "NodeNameToMetaVictims": {name: {"Pods": []} for name in nodes[:100]}}
    )
    binding = orjson.dumps(
        {"PodName": "outsized", "PodNamespace": "team-0", "PodUID": "outsized", "Node": nodes[0]}
    )
    return [("filter", body), ("prioritize", body), ("preempt", victims), ("filter", body), ("bind", binding)]


def cost_of(requests, load):
    """MiB by which the server's peak exceeded its size before, and the longest other request in ms."""
    with embedded_server(load, Settings()) as (url, workload), ThreadPoolExecutor(1) as pool:
        server = max(psutil.Process().children(recursive=True), key=lambda each: each.memory_info().rss)
        Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # forgets the peak of loading
        before, others, waits = server.memory_info().rss, cycles(workload, 500), []
        with closing(Connection(f"{url}/full")) as first, closing(Connection(f"{url}/full")) as second:
            sending = pool.submit(lambda: [first.post(*request) for request in requests])
            while len(waits) < 100 or not sending.done():
                waits.append(second.post("filter", next(others).bodies["filter"]).seconds)
        sending.result()
        peak = int(Path(f"/proc/{server.pid}/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    return (peak - before) / 2**20, max(waits) * 1e3


def entries_at(size, growths):
    """How many make the largest object about this many bytes."""
    cluster, new = grown(growths, 1000)
    return int(1000 * size / max(len(orjson.dumps(each)) for each in (*cluster, new)))


def seconds_for(growths, n):
    objects = grown(growths, n)
    gc.collect()
    gc.freeze()  # as the server does with what it keeps
    started = time.process_time()
    asyncio.run(exercise(*objects))
    gc.unfreeze()
    return time.process_time() - started


def check_growth(card, size, *, in_pairs):
    card.heading(f"Time per entry at {size / 1024:,.0f} KiB, against an eighth of that")
    cases = combinations(GROWTHS, 2) if in_pairs else [*([name] for name in GROWTHS), list(GROWTHS)]
    for growths in cases:
        n = entries_at(size, growths) // 8
        small, large = seconds_for(growths, n), seconds_for(growths, 8 * n)
        title = " and ".join(growths) if len(growths) <= 2 else "all at once"
        card.at_most(title, large / small / 8, MAX_SLOWDOWN, "x", f"{8 * n:,} entries in {large:.2f} s")
    card.exit()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=50_000)
    parser.add_argument("--growth", choices=["each", "pairs"])
    parser.add_argument("--kib", type=int, default=OBJECT_LIMIT // 1024, help="for --growth")
    options, card = parser.parse_args(), Scorecard()
    if options.growth:
        check_growth(card, options.kib * 1024, in_pairs=options.growth == "pairs")
    load, offered = (
        partial(from_synthetic, options.nodes, options.pods),
        list(map(synthetic.node_name, range(500))),
    )
    for title, spec in outsized_pods():
        card.heading(title)
        mib, wait = cost_of(cycle_of(spec, offered), load)
        card.at_most("memory", mib, MAX_TERM_MIB, " MiB")
        card.at_most("the longest wait of another request", wait, MAX_WAIT_MS, " ms")
    body = b'{"Pod":%b,"NodeNames":[%b"a"]}' % (orjson.dumps(pod("p")), b'"abc",' * 10**7)
    card.heading(f"A request of {len(body) / 1e6:.0f} MB of short node names")
    mib, wait = cost_of([("filter", body)], load)
    card.at_most("memory, against its size", mib * 2**20 / len(body), MAX_BODY_GROWTH, "x")
    card.note("the longest wait of another request", f"{wait:.0f} ms")
    card.exit()


if __name__ == "__main__":
    main()
