"""Preferred pod affinity and anti-affinity, in both directions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import repeat
from math import gcd
from operator import add, itemgetter, mul
from typing import cast

from extender.cluster.store import Cluster
from extender.config import AffinitySettings
from extender.model.pod import Pod

MAX_SCORE = 10


def affinity_scores(
    pod: Pod, cluster: Cluster, settings: AffinitySettings, names: Sequence[str]
) -> list[int]:
    """From 0 to 10 for each node, scaled over these nodes. All equal gives 0."""
    unit, multiples = _totals_in_units(pod, cluster, settings, names)
    totals = {multiple: multiple * unit for multiple in set(multiples)}
    if len(totals) <= 1:
        return [0] * len(names)
    low, high = min(totals.values()), max(totals.values())
    scaled = {multiple: round(MAX_SCORE * (total - low) / (high - low)) for multiple, total in totals.items()}
    return list(itemgetter(*multiples)(scaled))


def affinity_totals(
    pod: Pod, cluster: Cluster, settings: AffinitySettings, names: Sequence[str]
) -> list[int]:
    """Each node's sum of weights, before scaling."""
    unit, multiples = _totals_in_units(pod, cluster, settings, names)
    return [multiple * unit for multiple in multiples]


def _totals_in_units(
    pod: Pod, cluster: Cluster, settings: AffinitySettings, names: Sequence[str]
) -> tuple[int, Sequence[int]]:
    """The weights are often all the same, and then nothing need be multiplied for each node."""
    weighted = [part for part in _weighted_counts(pod, cluster, settings) if part[1]]
    if not weighted:
        return 1, [0] * len(names)
    weights = [weight for _, _, weight in weighted]
    unit = gcd(*weights) if weights[0] > 0 else -gcd(*weights)
    columns: list[tuple[str, Mapping[str, int], int]] = []
    merged: dict[str, dict[str, int]] = {}
    for key, counts, weight in weighted:
        factor = weight // unit
        # A column costs a pass over the nodes, so many small ones are added up first.
        if len(counts) * 2 > len(names) or len(weighted) <= 2:
            columns.append((key, counts, factor))
        else:
            sums = merged.setdefault(key, {})
            for domain, count in counts.items():
                sums[domain] = sums.get(domain, 0) + count * factor
    columns += [(key, sums, 1) for key, sums in merged.items()]
    domains_of = cluster.occupancy.topology.domains_of
    domains = {key: domains_of(names, key) for key in {key for key, _, _ in columns}}
    by_factor: dict[int, list[Iterable[int]]] = {}
    for key, counts, factor in columns:
        by_factor.setdefault(factor, []).append(_look_up(counts, domains[key]))
    parts = (
        _added(alike) if factor == 1 else map(mul, _added(alike), repeat(factor))
        for factor, alike in by_factor.items()
    )
    return unit, tuple(_added(list(parts)))


def _added(columns: list[Iterable[int]]) -> Iterable[int]:
    if len(columns) > 2:
        return map(sum, zip(*columns, strict=True))
    return map(add, *columns) if len(columns) == 2 else columns[0]


def _look_up(counts: Mapping[str, int], domains: Sequence[str | None]) -> Iterable[int]:
    """A node that lacks the key looks up None, which is no domain."""
    if len(domains) > 1:
        with suppress(KeyError):  # twice as quick where a wide selector has left no domain empty
            return cast("tuple[int, ...]", itemgetter(*domains)(counts))
    return map(counts.get, domains, repeat(0))  # type: ignore[arg-type]


def _weighted_counts(
    pod: Pod, cluster: Cluster, settings: AffinitySettings
) -> Iterator[tuple[str, Mapping[str, int], int]]:
    if settings.ignore_preferred_terms_of_existing_pods and not pod.spec.preferences:
        return
    occupancy = cluster.occupancy
    for term in pod.spec.preferences:
        yield term.topology_key, occupancy.matches.count((term.selector,), term.topology_key), term.weight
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
