"""Preferred pod affinity and anti-affinity, in both directions."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import repeat
from math import gcd
from operator import add, mul

from extender.cluster.index.query import Query, Sum, grouped
from extender.cluster.view import View
from extender.config import AffinitySettings
from extender.model.kinds import NAMESPACES, AnyKind
from extender.model.pod import Pod
from extender.scheduling.rule import Cycle, Enforced
from extender.scheduling.score import MAX_SCORE, Score
from extender.util.lookup import look_up

MAX_EXTENDER_SCORE = 10


def affinity_scores(pod: Pod, view: View, settings: AffinitySettings, names: Sequence[str]) -> list[int]:
    """From 0 to 10 for each node, scaled over these nodes. All equal gives 0."""
    unit, multiples = _totals_in_units(pod, view, settings, names)
    totals = {multiple: multiple * unit for multiple in set(multiples)}
    if len(totals) <= 1:
        return [0] * len(names)
    low, high = min(totals.values()), max(totals.values())
    scaled = {
        multiple: round(MAX_EXTENDER_SCORE * (total - low) / (high - low))
        for multiple, total in totals.items()
    }
    return list(look_up(scaled, multiples, 0))


def _totals_in_units(
    pod: Pod, view: View, settings: AffinitySettings, names: Sequence[str]
) -> tuple[int, Sequence[int]]:
    """A unit, and each node's sum of weights in that unit. Equal weights then need no multiplying."""
    weighted = [part for part in _weighted_counts(pod, view, settings) if part[1]]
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
    domains_of = view.topology.domains_of
    domains = {key: domains_of(names, key) for key in {key for key, _, _ in columns}}
    by_factor: dict[int, list[Iterable[int]]] = {}
    for key, counts, factor in columns:
        by_factor.setdefault(factor, []).append(look_up(counts, domains[key], 0))
    parts = (
        _added(alike) if factor == 1 else map(mul, _added(alike), repeat(factor))
        for factor, alike in by_factor.items()
    )
    return unit, tuple(_added(list(parts)))


def _added(columns: list[Iterable[int]]) -> Iterable[int]:
    if len(columns) > 2:
        return map(sum, zip(*columns, strict=True))
    return map(add, *columns) if len(columns) == 2 else columns[0]


def _weighted_counts(
    pod: Pod, view: View, settings: AffinitySettings
) -> Iterator[tuple[str, Mapping[str, int], int]]:
    if settings.ignore_preferred_terms_of_existing_pods and not pod.spec.preferences:
        return
    for query, (term, *_) in grouped(pod.spec.preferences, view.topology.label_keys()):
        weight = 1 if isinstance(query, Sum) else term.weight
        yield term.topology_key, view.matches.count(query, term.topology_key), weight
    for term, counts in view.preferring.selecting(pod).items():
        yield term.topology_key, counts, term.weight
    if settings.hard_pod_affinity_weight:
        for term, counts in view.attracting.selecting(pod).items():
            yield term.topology_key, counts, settings.hard_pod_affinity_weight


def _queries(cycle: Cycle) -> Iterable[Query]:
    return [query for query, _ in grouped(cycle.pod.spec.preferences, cycle.view.topology.label_keys())]


def _reads(pod: Pod, view: View) -> Iterable[AnyKind]:
    terms = (*pod.spec.preferences, *view.attracting.candidates(pod), *view.preferring.candidates(pod))
    return [NAMESPACES] if any(term.selector.reads_namespace_labels for term in terms) else ()


def _totals(cycle: Cycle, names: Sequence[str]) -> Iterable[int]:
    """Each node's sum of weights."""
    unit, multiples = _totals_in_units(cycle.pod, cycle.view, cycle.settings.affinity, names)
    return multiples if unit == 1 else map(mul, multiples, repeat(unit))


def _between_extremes(totals: list[int]) -> list[int]:
    values = set(totals)
    low, span = min(values), max(values) - min(values)
    scaled = {value: span and int(MAX_SCORE * ((value - low) / span)) for value in values}
    return list(look_up(scaled, totals, 0))


def _applies(cycle: Cycle, _: Sequence[str]) -> object:
    pod, view = cycle.pod, cycle.view
    return pod.spec.preferences or view.preferring.selecting(pod) or view.attracting.selecting(pod)


POD_AFFINITY = Score(
    "InterPodAffinity",
    2,
    _totals,
    _between_extremes,
    queries=_queries,
    reads=_reads,
    applies=_applies,
    preference=True,
    served=Enforced.ALWAYS,
)
