"""What one outsized pod or request costs everyone else: memory, and the longest wait of another request."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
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
from tests.lab.objects import expression, node_affinity, pod, preferred, spread, term

MAX_WAIT_MS, MAX_TERM_MIB, MAX_BODY_GROWTH = 100, 30, 5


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
    yield "10,000 claims", {"claims": [f"c{index}" for index in range(10_000)], "apart": [everyone(0)]}


def cycle_of(spec, names):
    """Every verb, so that it is refused, judged for preemption, and if possible ends up placed."""
    made = pod("outsized", uid="outsized", priority=1000, namespace="team-0", **spec)
    body = orjson.dumps({"Pod": made, "NodeNames": names})
    victims = orjson.dumps(
        {"Pod": made, "NodeNameToMetaVictims": {name: {"Pods": []} for name in names[:100]}}
    )
    binding = orjson.dumps(
        {"PodName": "outsized", "PodNamespace": "team-0", "PodUID": "outsized", "Node": names[0]}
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=50_000)
    options, card = parser.parse_args(), Scorecard()
    load, names = (
        partial(from_synthetic, options.nodes, options.pods),
        list(map(synthetic.node_name, range(500))),
    )
    for title, spec in outsized_pods():
        card.heading(title)
        mib, wait = cost_of(cycle_of(spec, names), load)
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
