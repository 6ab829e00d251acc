"""Preferred pod affinity and anti-affinity, in both directions."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import repeat
from operator import add, mul
from typing import Any

from extender.cluster.store import Cluster
from extender.model.pod import Pod
from extender.model.settings import AffinitySettings

MAX_SCORE = 10


def affinity_scores(
    pod: Pod, cluster: Cluster, settings: AffinitySettings, names: Sequence[str]
) -> list[int]:
    """From 0 to 10 for each node, scaled over these nodes. All equal gives 0."""
    totals = affinity_totals(pod, cluster, settings, names)
    distinct = set(totals)
    if len(distinct) <= 1:
        return [0] * len(names)
    low, high = min(distinct), max(distinct)
    scaled = {total: round(MAX_SCORE * (total - low) / (high - low)) for total in distinct}
    return list(map(scaled.__getitem__, totals))


def affinity_totals(
    pod: Pod, cluster: Cluster, settings: AffinitySettings, names: Sequence[str]
) -> list[int]:
    """Each node's sum of weights, before scaling."""
    columns: list[tuple[str, Mapping[str, int], int]] = []
    merged: dict[str, dict[str, int]] = {}
    for key, counts, weight in _weighted_counts(pod, cluster, settings):
        # Walk whichever is shorter: the term's domains, or the nodes.
        if len(counts) * 2 > len(names):
            columns.append((key, counts, weight))
        elif counts:
            sums = merged.setdefault(key, {})
            for domain, count in counts.items():
                sums[domain] = sums.get(domain, 0) + count * weight
    columns += [(key, sums, 1) for key, sums in merged.items()]
    totals: list[int] = []
    topology = cluster.occupancy.topology
    # A node that lacks the key looks up None, which is no domain.
    domains: dict[str, list[Any]] = {
        key: list(map(topology.domains(key).get, names)) for key in {key for key, _, _ in columns}
    }
    for key, counts, weight in columns:
        column: Iterator[int] = map(counts.get, domains[key], repeat(0))
        if weight != 1:
            column = map(mul, column, repeat(weight))
        totals = list(map(add, totals, column) if totals else column)
    return totals or [0] * len(names)


def _weighted_counts(
    pod: Pod, cluster: Cluster, settings: AffinitySettings
) -> Iterator[tuple[str, Mapping[str, int], int]]:
    if settings.ignore_preferred_terms_of_existing_pods and not pod.spec.preferences:
        return
    occupancy = cluster.occupancy
    for term in pod.spec.preferences:
        yield term.topology_key, occupancy.census.count((term.selector,), term.topology_key), term.weight
    for held in occupancy.preferring.selecting(pod):
        yield held.term.topology_key, held.domains, held.term.weight
    if settings.hard_pod_affinity_weight:
        for held in occupancy.attracting.selecting(pod):
            yield held.term.topology_key, held.domains, settings.hard_pod_affinity_weight


def best_node(pod: Pod, cluster: Cluster, settings: AffinitySettings, names: Sequence[str]) -> str:
    """For when we choose in the scheduler's place: the best by affinity, then the least allocated."""

    def allocated(name: str) -> float:
        used, allocatable = cluster.occupancy.used(name), cluster.nodes[name].allocatable
        return sum(used.get(kind, 0) / (allocatable.get(kind) or 1) for kind in ("cpu", "memory", "pods"))

    totals = affinity_totals(pod, cluster, settings, names)
    top = max(totals)
    return min((name for name, total in zip(names, totals, strict=True) if total == top), key=allocated)
