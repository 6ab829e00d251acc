"""Tail latency and memory of `serve` while its pods change. Every pod has labels of its own."""

import argparse
import gc
import json
import sys
import tempfile
import time
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import orjson
import psutil

from extender.bench.child import child
from extender.bench.client import Connection
from extender.bench.floor import floor_server
from extender.bench.origins import synthetic_workload
from extender.bench.synthetic import running_manifest, stored
from extender.bench.timing import percentile
from extender.bench.workload import as_probe, cycles
from extender.model.spec import REQUIRED
from tests.benchmarks import churning_api
from tests.benchmarks.scorecard import Scorecard
from tests.benchmarks.shapes import with_unique_labels
from tests.lab.objects import term
from tests.lab.process import Process, free_port
from tests.lab.waiting import wait_for

MAX_P99_RATIO = 5
BASE_MIB, KIB_PER_POD = 120, 1.5
MAX_BEHIND_SECONDS = 1
TURNOVERS = 10
MAX_GROWTH_MIB = 2
"""At the default size, a leak of 24 bytes for each pod that came and went."""
MIN_SAMPLES = 100
ASK_EVERY = 10
"""Cycles between two questions of whether the relist is over."""
PATIENCE_SECONDS = 600


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    parser.add_argument("--names", type=int, default=500)
    parser.add_argument("--rate", type=int, default=500, help="pod events a second")
    parser.add_argument("--seconds", type=float, default=10, help="of steady churn")
    parser.add_argument("--turnover-pods", type=int, default=10_000, help="0 skips the turnover")
    options, card = parser.parse_args(), Scorecard()
    with watching(options.nodes, options.pods) as (server, control), floor_server() as floor:
        planned = cycles(synthetic_workload(options.nodes, options.pods), options.names)
        card.heading(f"{options.nodes:,} nodes, {options.pods:,} pods, {options.rate} pod events a second")
        check_memory(card, "resident after the first list", server, options.pods)
        steady(card, server, control, partial(sample, [server.url, floor], planned), options)
        card.heading("During a relist, under the same churn")
        relist(card, control, partial(sample, [server.url, floor], planned))
        check_memory(card, "resident afterwards", server, options.pods)
    if options.turnover_pods:
        card.heading(f"{options.turnover_pods:,} pods, turned over {TURNOVERS} times")
        turn_over(card, options.turnover_pods)
    card.exit()


@contextmanager
def watching(nodes, pods):
    """`serve`, ready, and a function that gives orders to its API server."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        api = stack.enter_context(child(partial(churning_api.serve, nodes, pods)))
        kubeconfig = {
            "clusters": [{"name": "fake", "cluster": {"server": api}}],
            "contexts": [{"name": "fake", "context": {"cluster": "fake"}}],
            "current-context": "fake",
        }
        (folder / "kubeconfig").write_text(json.dumps(kubeconfig))
        address, program = f"127.0.0.1:{free_port()}", Path(sys.executable).with_name("kube-extender")
        command = [program, "serve", "--kubeconfig", folder / "kubeconfig", "--listen", address]
        server = Process(command, folder / "serve.log", f"http://{address}").start(wait=False)
        stack.callback(server.kill)
        wait_for(lambda: server.ready() or not server.running, timeout=PATIENCE_SECONDS)
        server.wait_ready()
        orders = stack.enter_context(closing(Connection(api)))
        yield server, lambda **order: orders.post("control", orjson.dumps(order)).document


def sample(urls, planned, enough):
    """Seconds for filter + prioritize: the server's and the floor's in pairs, by how the server replied."""
    found = {"answer": [], "error": []}
    with closing(Connection(urls[0])) as ours, closing(Connection(urls[1])) as floor:
        gc.disable()
        while not enough(found):
            bodies = next(planned).bodies.items()
            replies = [[side.post(verb, body) for verb, body in bodies] for side in (ours, floor)]
            outcome = "error" if any(reply.error for reply in replies[0]) else "answer"
            found[outcome].append([sum(reply.seconds for reply in side) for side in replies])
        gc.enable()
    return found


def judge(card, pairs):
    if len(pairs) < MIN_SAMPLES:
        raise SystemExit(f"only {len(pairs)} real answers, too few for a p99: use more pods or seconds")
    ours, floor = zip(*pairs, strict=True)
    card.ratio(
        f"p99 of {len(pairs):,} real answers", percentile(ours, 99), percentile(floor, 99), MAX_P99_RATIO
    )
    for name, percent in (("median", 50), ("slowest", 100)):
        card.compared(name, percentile(ours, percent), percentile(floor, percent))


def steady(card, server, control, sampler, options):
    control(rate=options.rate)
    ends = time.monotonic() + options.seconds
    found = sampler(lambda _: time.monotonic() > ends)
    newest, stopped = options.pods + control()["steps"] - 1, time.monotonic()
    wait_for(partial(has_seen, server, options.nodes, newest), "the server to catch up", timeout=60)
    # A server that fell behind was not under the whole load.
    card.at_most("behind the events by", time.monotonic() - stopped, MAX_BEHIND_SECONDS, " s")
    judge(card, found["answer"])
    card.at_most("cycles answered with Error", len(found["error"]), 0, "")


def relist(card, control, sampler):
    """From the 410 until the server watches again. The cache goes stale meanwhile if that takes long."""
    started, answered_for = time.monotonic(), 0.0

    def is_over(found):
        nonlocal answered_for
        if not found["error"]:
            answered_for = time.monotonic() - started
        asks = (len(found["answer"]) + len(found["error"])) % ASK_EVERY == 0
        return asks and not control()["relisting"]

    control(expire=True)
    found = sampler(is_over)
    card.note("the relist took", f"{time.monotonic() - started:.1f} s")
    judge(card, found["answer"])
    if found["error"]:
        ours, floor = (percentile(side, 99) for side in zip(*found["error"], strict=True))
        card.note("the verbs answered Error", f"from {answered_for:.1f} s on, so nothing was scheduled")
        card.compared(f"p99 of {len(found['error']):,} Error replies", ours, floor)


def check_memory(card, what, server, pods):
    card.at_most(what, resident_mib(server), BASE_MIB + pods * KIB_PER_POD / 1024, " MiB")


def resident_mib(server):
    return psutil.Process(server.pid).memory_info().rss / 2**20


def turn_over(card, pods):
    nodes, resident = max(10, pods // 30), []
    with watching(nodes, pods) as (server, control):
        for _ in range(TURNOVERS):
            newest = pods + control(steps=pods)["steps"] - 1
            wait_for(partial(has_seen, server, nodes, newest), "the turnover", timeout=PATIENCE_SECONDS)
            resident.append(resident_mib(server))
        if server.metric("kube_extender_relists_total"):
            raise SystemExit(f"the server relisted, and so skipped events:\n{server.tail()}")
        card.note("resident after each, MiB", " ".join(f"{mib:.1f}" for mib in resident))
        card.at_most("growth since the first", resident[-1] - resident[0], MAX_GROWTH_MIB, " MiB")
        check_memory(card, "resident at the end", server, pods)


def has_seen(server, nodes, index):
    """Whether the server refuses that pod's node to a probe that avoids that very pod."""
    pod = with_unique_labels(running_manifest(index, nodes))
    probe = as_probe(stored(pod), "witness", "witness")
    probe["metadata"]["labels"] = {}
    probe["spec"]["affinity"] = {"podAntiAffinity": {REQUIRED: [term(pod["metadata"]["labels"])]}}
    reply = server.post("/filter", {"Pod": probe, "NodeNames": [pod["spec"]["nodeName"]]})
    return bool(reply.get("FailedAndUnresolvableNodes"))


if __name__ == "__main__":
    main()
