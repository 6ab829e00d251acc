"""ScheduleAnyway topology spread constraints, the pod's own or the defaults."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat
from math import log
from operator import add

from extender.cluster.index.query import Query
from extender.model.node import HOSTNAME
from extender.model.term import Spread
from extender.scheduling.rule import Cycle, Enforced
from extender.scheduling.score import MAX_SCORE, Score
from extender.scheduling.spreading import constraints_of, count_in_domains, eligible_nodes

_LEFT_OUT = -1


def _crowding(cycle: Cycle, names: Sequence[str]) -> list[int]:
    """The raw score of each node: the more matching pods in its domains, the higher."""
    constraints, topology = constraints_of(cycle, hard=False), cycle.view.topology
    if not constraints:
        return [0] * len(names)
    # The system's defaults alone put up with nodes that lack a key.
    lenient = not cycle.pod.spec.soft_spread and cycle.settings.topology_spread.defaulting_type == "System"
    keys = frozenset(() if lenient else (each.topology_key for each in constraints))
    scored = names
    for labelled in map(topology.domains, keys):
        if len(labelled) < len(topology.nodes):
            scored = list(filter(labelled.__contains__, scored))
    if not scored:
        return [_LEFT_OUT] * len(names)
    sums: Iterable[float] = _terms(constraints[0], keys, cycle, scored)
    for constraint in constraints[1:]:
        sums = map(add, sums, _terms(constraint, keys, cycle, scored))
    exact = list(sums)
    raw = map({value: int(value + 0.5) for value in set(exact)}.__getitem__, exact)
    if scored is names:
        return list(raw)
    return list(map(dict(zip(scored, raw, strict=True)).get, names, repeat(_LEFT_OUT)))


def _terms(constraint: Spread, keys: frozenset[str], cycle: Cycle, names: Sequence[str]) -> Iterable[float]:
    """What one constraint adds for each node. The arithmetic is done once for each count, not each node."""
    view, key, slack = cycle.view, constraint.topology_key, constraint.max_skew - 1
    labelled = view.topology.domains(key)
    if key == HOSTNAME:
        by_node = view.matches.count((constraint.selector,), None) if constraint.counts_pods else {}
        weight = log(len(names) + 2)
        terms = {name: by_node[name] * weight + slack for name in by_node.keys() & names}
        if len(labelled) < len(view.nodes):
            terms |= dict.fromkeys(set(names).difference(labelled), 0)
        return map(terms.get, names, repeat(slack))
    domains = view.topology.domains_of(names, key)
    present, counts = set(domains), _counts(constraint, keys, cycle, domains)
    weight = log(len({domain or "" for domain in present}) + 2)
    by_domain = {
        domain: 0 if domain is None else counts.get(domain, 0) * weight + slack for domain in present
    }
    return map(by_domain.__getitem__, domains)


def _counts(
    constraint: Spread, keys: frozenset[str], cycle: Cycle, domains: Sequence[str | None]
) -> Mapping[str, int]:
    view = cycle.view
    eligible = view.node_sets.get(eligible_nodes(constraint, keys, cycle))
    counts, labelled = (
        count_in_domains(constraint, eligible, view),
        view.topology.domains(constraint.topology_key),
    )
    if keys or len(labelled) == len(view.nodes) or "" not in domains:
        return counts
    # To the scheduler, a node that lacks the key is in the domain with the empty name.
    by_node = view.matches.count((constraint.selector,), None)
    strays = sum(count for name, count in by_node.items() if name in eligible.nodes and name not in labelled)
    return Counter(counts) + Counter({"": strays})


def _least_crowded_first(raw: list[int]) -> list[int]:
    values = set(raw) - {_LEFT_OUT}
    low, high = min(values, default=0), max(values, default=0)
    scaled = {value: MAX_SCORE * (high + low - value) // high if high else MAX_SCORE for value in values}
    return list(map(scaled.get, raw, repeat(0)))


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
