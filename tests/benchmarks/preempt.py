"""`preempt` when the scheduler's victims are protected on every node, so that each is chosen again."""

import argparse
from contextlib import closing
from functools import partial
from itertools import chain
from statistics import median

from extender.bench.client import Connection
from extender.bench.embedded import embedded_server
from extender.bench.floor import floor_server
from extender.bench.origins import filled
from extender.bench.synthetic import (
    APP_REPLICAS,
    NAMESPACES,
    namespace_manifests,
    node_manifest,
    probe_manifest,
    running_manifest,
    stored,
)
from extender.bench.workload import BenchWorkload, as_probe, preempt_body
from extender.config import PreemptionSettings, Settings
from tests.benchmarks.scorecard import Scorecard
from tests.lab.objects import disruption_budget

MAX_RATIO = 100
VICTIMS = 2
"""The preemptor asks for as much CPU as this many pods."""
BUDGETS = {None: "no budgets", "bestEffort": "a budget for every app", "strict": "a strict one for every app"}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=500)
    parser.add_argument("--pods-per-node", type=int, default=30)
    parser.add_argument("--requests", type=int, default=100)
    options, card = parser.parse_args(), Scorecard()
    card.heading(f"{options.nodes:,} full nodes of {options.pods_per_node} pods, median against the floor")
    offered, allowed = {}, {}
    for pod in running(options.nodes, options.pods_per_node):
        group = offered if pod["spec"]["preemptionPolicy"] == "Never" else allowed
        group.setdefault(pod["spec"]["nodeName"], []).append(pod["metadata"]["uid"])
    with floor_server() as floor:
        for budgets, title in BUDGETS.items():
            policy = PreemptionSettings(
                protect_non_preempting=True, disruption_budgets=budgets or "bestEffort"
            )
            loader = partial(load, options.nodes, options.pods_per_node, with_budgets=bool(budgets))
            with embedded_server(loader, Settings(preemption=policy)) as server:
                ours, theirs = exchange([server.url, floor], offered, options.requests)
            for reply in ours:
                check_chosen_again(reply, allowed, nodes=1 if budgets == "strict" else options.nodes)
            ours, theirs = ([reply.seconds for reply in side] for side in (ours, theirs))
            card.ratio(title, median(ours), median(theirs), MAX_RATIO)
            card.compared("  fastest", min(ours), min(theirs))
    card.exit()


def running(nodes, per_node):
    for index in range(nodes * per_node):
        pod = stored(running_manifest(index, nodes))
        if index < nodes * VICTIMS:  # the first rounds over the nodes
            pod["spec"]["preemptionPolicy"] = "Never"
        yield pod


def load(nodes, per_node, *, with_budgets):
    manifests = list(map(node_manifest, range(nodes)))
    for node in manifests:
        node["status"]["allocatable"]["cpu"] = f"{100 * per_node}m"
    status = {"disruptionsAllowed": 1, "currentHealthy": APP_REPLICAS}
    for number in range(nodes * per_node // APP_REPLICAS if with_budgets else 0):
        app = f"app-{number}"
        manifests.append(
            disruption_budget(app, {"app": app}, namespace=f"team-{number % NAMESPACES}", status=status)
        )
    cluster = filled(chain(map(stored, namespace_manifests() + manifests), running(nodes, per_node)))
    return cluster, BenchWorkload.of(cluster, [])


def exchange(urls, offered, requests):
    """One preemptor that tries again and again, so that its debits do not pile up."""
    manifest = probe_manifest(0)
    manifest["spec"]["priority"] = 1000
    manifest["spec"]["containers"][0]["resources"]["requests"]["cpu"] = f"{100 * VICTIMS}m"
    body = preempt_body(as_probe(stored(manifest), "preemptor", "preemptor"), offered)
    with closing(Connection(urls[0])) as ours, closing(Connection(urls[1])) as floor:
        rounds = [(ours.post("preempt", body), floor.post("preempt", body)) for _ in range(requests)]
    return zip(*rounds, strict=True)


def check_chosen_again(reply, allowed, *, nodes):
    """Under strict budgets the server chooses on every node, and then grants only the best."""
    chosen = reply.document.get("NodeNameToMetaVictims", {})
    if len(chosen) != nodes:
        raise SystemExit(f"the reply has victims on {len(chosen)} nodes, not {nodes}. {reply.error}")
    for node, victims in chosen.items():
        uids = {victim["UID"] for victim in victims["Pods"]}
        if len(uids) != VICTIMS or not uids <= set(allowed[node]):
            raise SystemExit(f"the victims on {node} are not {VICTIMS} of its unprotected pods: {uids}")


if __name__ == "__main__":
    main()
