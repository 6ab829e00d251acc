"""ScheduleAnyway topology spread constraints, the pod's own or the defaults."""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from itertools import compress, count, repeat
from math import log
from operator import getitem, not_
from typing import Any

from extender.cluster.index.counts import summed
from extender.cluster.index.node_sets import NodeSet
from extender.cluster.index.query import Query
from extender.model.node import HOSTNAME
from extender.model.term import Spread
from extender.scheduling.rule import Cycle, Enforced
from extender.scheduling.score import MAX_SCORE, Score
from extender.scheduling.spreading import constraints_of, count_in_domains, eligible_nodes
from extender.util.lookup import look_up

_LEFT_OUT = -1


def _crowding(cycle: Cycle, names: Sequence[str]) -> list[int]:
    """The raw score of each node: the more matching pods in its domains, the higher."""
    constraints, topology = constraints_of(cycle, hard=False), cycle.view.topology
    if not constraints:
        return [0] * len(names)
    # Only the system's default constraints also score nodes that lack a key.
    lenient = not cycle.pod.spec.soft_spread and cycle.settings.topology_spread.defaulting_type == "System"
    keys = frozenset(() if lenient else (each.topology_key for each in constraints))
    scored = names
    for labelled in map(topology.domains, keys):
        if len(labelled) < len(topology.nodes):
            scored = list(filter(labelled.__contains__, scored))
    if not scored:
        return [_LEFT_OUT] * len(names)
    raw = _rounded_sums(constraints, keys, cycle, scored)
    if scored is names:
        return raw
    return list(map(dict(zip(scored, raw, strict=True)).get, names, repeat(_LEFT_OUT)))


def _rounded_sums(
    constraints: Sequence[Spread], keys: frozenset[str], cycle: Cycle, names: Sequence[str]
) -> list[int]:
    """Raw scores, worked out once a zone. Only nodes with a matching pod or no hostname then differ."""
    view, by_host = cycle.view, [each for each in constraints if each.topology_key == HOSTNAME]
    places, sums = _places(
        [each for each in constraints if each.topology_key != HOSTNAME], keys, cycle, names
    )
    slack = sum(each.max_skew - 1 for each in by_host)
    raw = list(look_up({place: int(total + slack + 0.5) for place, total in sums.items()}, places, 0))
    counts = summed([view.matches.count((each.selector,), None) for each in by_host if each.counts_pods])
    weight, labelled = log(len(names) + 2), view.topology.domains(HOSTNAME)
    for index in compress(count(), map(counts.__contains__, names)) if counts else ():
        raw[index] = int(sums[places[index]] + counts[names[index]] * weight + slack + 0.5)
    if by_host and len(labelled) < len(view.nodes):
        for index in compress(count(), map(not_, map(labelled.__contains__, names))):
            raw[index] = int(sums[places[index]] + 0.5)
    return raw


def _places(
    constraints: Sequence[Spread], keys: frozenset[str], cycle: Cycle, names: Sequence[str]
) -> tuple[Sequence[Hashable], Mapping[Any, float]]:
    """Each node's domains under these constraints, and what the constraints add for each such place."""
    columns = [cycle.view.topology.domains_of(names, each.topology_key) for each in constraints]
    terms = [
        _terms(each, _counts(each, eligible, keys, cycle, domains), domains)
        for each, eligible, domains in zip(
            constraints, eligible_nodes(constraints, keys, cycle), map(set, columns), strict=True
        )
    ]
    if len(constraints) == 1:
        return columns[0], terms[0]
    places = list(zip(*columns, strict=True)) or [()] * len(names)
    return places, {place: sum(map(getitem, terms, place)) for place in set(places)}


def _terms(
    constraint: Spread, counts: Mapping[str, int], domains: Collection[str | None]
) -> dict[str | None, float]:
    slack = constraint.max_skew - 1
    weight = log(len({domain or "" for domain in domains}) + 2)
    return {domain: 0 if domain is None else counts.get(domain, 0) * weight + slack for domain in domains}


def _counts(
    constraint: Spread, eligible: NodeSet, keys: frozenset[str], cycle: Cycle, domains: Collection[str | None]
) -> Mapping[str, int]:
    view = cycle.view
    counts = count_in_domains(constraint, eligible, view)
    labelled = view.topology.domains(constraint.topology_key)
    if keys or len(labelled) == len(view.nodes) or "" not in domains:
        return counts
    # To the scheduler, a node that lacks the key is in the domain with the empty name.
    by_node = view.matches.count((constraint.selector,), None)
    strays = sum(pods for name, pods in by_node.items() if name in eligible.nodes and name not in labelled)
    return Counter(counts) + Counter({"": strays})


def _least_crowded_first(raw: list[int]) -> list[int]:
    values = set(raw) - {_LEFT_OUT}
    low, high = min(values, default=0), max(values, default=0)
    scaled = {value: MAX_SCORE * (high + low - value) // high if high else MAX_SCORE for value in values}
    return list(look_up(scaled, raw, 0))


def _queries(cycle: Cycle) -> Iterable[Query]:
    keys = cycle.view.topology.label_keys()
    constraints = constraints_of(cycle, hard=False)
    return {(each.selector,) for each in constraints if each.counts_pods and each.topology_key in keys}


def _applies(cycle: Cycle, _: Sequence[str]) -> object:
    return constraints_of(cycle, hard=False)


TOPOLOGY_SPREAD = Score(
    "PodTopologySpread",
    2,
    _crowding,
    _least_crowded_first,
    queries=_queries,
    applies=_applies,
    preference=True,
    served=Enforced.IN_FULL_MODE,
)
