"""Whether a contestant places the same bursts as well as stock does.

Turns are paired, and only the workloads that both placed whole are compared. A figure may be worse than
stock's by three standard errors of the paired differences, or by a fixed allowance if that is more: a few
turns say little about their own scatter.
"""

from collections import Counter, defaultdict
from statistics import fmean, pstdev, stdev

from extender.bench import synthetic
from tests.benchmarks.burst_shapes import zone_skew
from tests.lab.objects import HOSTNAME, ZONE

STANDARD_ERRORS = 3
DOUBLED = "replicas that double up on a node, %"
SKEW = "zone skew of a workload"
DISAPPOINTED = "pods without what they prefer, %"
BALANCE = "deviation of requested CPU over nodes, m"
LEAST_ALLOWANCE = {DOUBLED: 1, SKEW: 0.1, DISAPPOINTED: 2}
LEAST_BALANCE_SHARE = 0.1


def judge_quality(card, cluster, shape, kind, turns, stock_turns):
    ours, stock, compared = defaultdict(list), defaultdict(list), 0
    for pair in zip(turns, stock_turns, strict=False):
        both = [_whole_workloads(turn) for turn in pair]
        apps = [app for app, pods in both[0].items() if len(pods) == len(both[1].get(app, ()))]
        compared += sum(len(both[0][app]) for app in apps)
        for pooled, workloads in zip((ours, stock), both, strict=True):
            for what, cost in _costs(cluster, shape, [workloads[app] for app in apps]):
                pooled[what].append(cost)
    card.at_least(f"{kind}: pods compared with stock's", compared, 1, "")
    for what, costs in ours.items():
        differences = [a - b for a, b in zip(costs, stock[what], strict=True)]
        error = stdev(differences) / len(differences) ** 0.5 if len(differences) > 1 else 0
        reference = fmean(stock[what])
        least = LEAST_BALANCE_SHARE * reference if what == BALANCE else LEAST_ALLOWANCE[what]
        allowance = max(STANDARD_ERRORS * error, least)
        detail = f"stock's {reference:.2f} + {allowance:.2f} for chance"
        card.at_most(f"  {what}", fmean(costs), reference + allowance, "", detail)


def _whole_workloads(turn):
    """By app, each pod with its node."""
    workloads = defaultdict(list)
    for pod in turn.pods:
        workloads[pod["metadata"]["labels"]["app"]].append((pod, turn.placed.get(pod["metadata"]["name"])))
    return {app: pods for app, pods in workloads.items() if all(node for _, node in pods)}


def _costs(cluster, shape, workloads):
    """Lower is better. There is one of balance for the turn, and one of the others for each workload."""
    each_running = _millicores(synthetic.running_manifest(0, 1))
    requested = {node: each_running * cluster.running[node] for node in cluster.nodes}
    for workload in workloads:
        for pod, node in workload:
            requested[node] += _millicores(pod)
        nodes = [node for _, node in workload]
        counts = Counter(nodes)
        if shape.replicas > 1 and shape.enforced != HOSTNAME:
            yield DOUBLED, 100 * (1 - len(counts) / len(nodes))
        if shape.replicas > 1 and shape.enforced != ZONE:
            zones = [cluster.nodes[node]["metadata"]["labels"][ZONE] for node in nodes]
            yield SKEW, zone_skew(zones)
        if shape.satisfied:
            missed = [not shape.satisfied(cluster, node, counts[node]) for node in nodes]
            yield DISAPPOINTED, 100 * fmean(missed)
    if workloads:
        yield BALANCE, pstdev(requested.values())


def _millicores(pod):
    cpu = pod["spec"]["containers"][0]["resources"]["requests"]["cpu"]
    return int(cpu[:-1]) if cpu.endswith("m") else 1000 * int(cpu)
