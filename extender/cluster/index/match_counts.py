"""How many placed pods match a query, by node and by domain.

A narrow query is counted on the spot from the label index. A wide one gets a tally that pod events
keep up to date, and that is dropped when it goes unused.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Protocol

from cachetools import LRUCache
from msgspec.structs import replace

from extender.cluster.index.counts import bump, summed
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.outsized import extra_room
from extender.cluster.index.pod_index import PodIndex
from extender.cluster.index.query import (
    MERGE_FROM,
    REMEMBER_FROM,
    Query,
    Sum,
    Weigh,
    cost_of,
    selectors_of,
    weigher,
)
from extender.cluster.index.selector_index import SelectorIndex
from extender.cluster.index.topology import Topology
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.selector import IN, NOT_IN, Selector
from extender.model.term import PodSelector
from extender.util.steps import Steps

COUNT_ON_THE_SPOT = 24
"""Up to this many candidates, counting them costs less than keeping a tally."""
SUBTRACT_UP_TO = 512
"""Pods that are on more nodes than this take too long to subtract on every request."""
WARM_SLICE = 200
"""Pods counted between two turns of the event loop: about half a millisecond."""
MAX_TALLIES, MAX_SMALL_COUNTS = 1024, 4096

_EVERY_POD = PodSelector(Selector(), (), Selector())


@dataclass(slots=True, eq=False)
class _Tally:
    query: Query
    weigh: Weigh
    size: int
    """Its share of `MAX_TALLIES`, which bounds the memory, and the work for each pod event."""
    uncounted: list[Pod]
    """Candidates as of the tally's creation. Later events apply on top, so order does not matter."""
    by_node: dict[str, int] = field(default_factory=dict)
    by_domain: dict[str, dict[str, int]] = field(default_factory=dict)
    used: bool = True


class Matches(Protocol):
    """What rules may ask about the placed pods."""

    def matching(self, query: Query) -> list[Pod]:
        """Takes time in proportion to the candidates; a verb uses the counts."""

    def at_most(self, query: Query) -> int:
        """How many pods `matching` would look at."""

    def count(self, query: Query, topology_key: str | None) -> Mapping[str, int]:
        """By domain, or with no key by node. Valid until the cluster next changes."""

    def warm(self, query: Query) -> Steps[None]:
        """Do the first count of a wide query in slices, so that `count` is quick."""

    def namespaces(self) -> Collection[str]:
        """A superset of the namespaces that have placed pods."""


class MatchCounts(Matches):
    def __init__(self, topology: Topology, namespaces: Namespaces) -> None:
        self._topology = topology
        self._namespaces = namespaces
        self._pods = PodIndex()
        self._tallies: LRUCache[Query, _Tally] = LRUCache(MAX_TALLIES, lambda tally: tally.size)
        self._tallies_by_pod: SelectorIndex[_Tally] = SelectorIndex()
        self._on_the_spot: dict[Query, dict[str, int]] = {}
        """Small counts by node, until the next change. A what-if asks its base again for each replica."""

    def change(self, pod: Pod, node_labels: Labels, sign: int) -> None:
        self._on_the_spot.clear()
        self._pods.change(pod, sign)
        for tally in self._tallies_by_pod.candidates(pod):
            if amount := sign * tally.weigh(pod):
                bump(tally.by_node, pod.node, amount)
                for key, counts in tally.by_domain.items():
                    if (domain := node_labels.get(key)) is not None:
                        bump(counts, domain, amount)
        if not self._pods:
            self._drop(self._tallies.values())

    def matching(self, query: Query) -> list[Pod]:
        return list(filter(weigher(query, self._namespaces), self._candidates(query)[1]))

    def at_most(self, query: Query) -> int:
        return self._candidates(query)[0]

    def count(self, query: Query, topology_key: str | None) -> Mapping[str, int]:
        if not self._pods or not (topology_key is None or self._topology.domains(topology_key)):
            return {}
        if (by_node := self._on_the_spot.get(query)) is None:
            size, candidates = self._candidates(query)
            if size > COUNT_ON_THE_SPOT:
                return self._tallied(query, topology_key, candidates)
            if len(self._on_the_spot) >= MAX_SMALL_COUNTS or cost_of(query) > REMEMBER_FROM:
                self._on_the_spot.clear()  # huge queries must not pile up
            by_node = self._on_the_spot[query] = {}
            _count_into(by_node, weigher(query, self._namespaces), candidates)
        return by_node if topology_key is None else self._topology.by_domain(by_node, topology_key)

    def _tallied(
        self, query: Query, topology_key: str | None, candidates: Iterable[Pod]
    ) -> Mapping[str, int]:
        if (split := _as_difference(query)) and self._on_few_nodes(split[1]):
            return summed([self.count(split[0], topology_key)], less=self.count(split[1], topology_key))
        tally = self._tally(query, candidates)
        _count_into(tally.by_node, tally.weigh, tally.uncounted)
        tally.uncounted = []
        if topology_key is None:
            return tally.by_node
        if topology_key not in tally.by_domain:
            tally.by_domain[topology_key] = self._topology.by_domain(tally.by_node, topology_key)
        return tally.by_domain[topology_key]

    def warm(self, query: Query) -> Steps[None]:
        if len(self._pods) <= COUNT_ON_THE_SPOT:  # as in most layers of an overlay
            return
        size, candidates = self._candidates(query)
        if size <= COUNT_ON_THE_SPOT or size * cost_of(query) <= WARM_SLICE:
            return
        if split := _as_difference(query):
            yield from self.warm(split[1])
            if self._on_few_nodes(split[1]):
                yield from self.warm(split[0])
                return
            _, candidates = self._candidates(query)  # the index may have changed meanwhile
        tally = self._tally(query, candidates)
        size = max(1, WARM_SLICE // cost_of(query)) if tally.uncounted else 0
        while tally.uncounted:
            _count_into(tally.by_node, tally.weigh, tally.uncounted[-size:])
            del tally.uncounted[-size:]
            yield

    def namespaces(self) -> Collection[str]:
        return self._pods.namespaces

    def namespace_relabelled(self, name: str, before: Labels, after: Labels) -> None:
        self._on_the_spot.clear()
        # An unfinished tally may yet count pods that have since left the namespace.
        populated = name in self._pods.namespaces
        self._drop(
            tally
            for tally in self._tallies.values()
            if populated or tally.uncounted
            for selector in selectors_of(tally.query)
            if (picks := selector.namespace_selector) and picks.matches(before) != picks.matches(after)
        )

    def drop_unused(self) -> None:
        """Drop the tallies that nobody asked for since the last call."""
        self._drop(tally for tally in self._tallies.values() if not tally.used)
        for tally in self._tallies.values():
            tally.used = False

    def drop_outsized(self) -> None:
        self._drop(tally for tally in self._tallies.values() if tally.size > 1)
        self._on_the_spot.clear()
        _as_difference.cache_clear()

    def _candidates(self, query: Query) -> tuple[int, Iterable[Pod]]:
        if isinstance(query, Sum):
            return self._pods.candidates_of_any(query.selectors)
        if len(query) == 1:
            return self._pods.candidates(query[0])
        return min(map(self._pods.candidates, query), key=lambda found: found[0])

    def _on_few_nodes(self, query: Query) -> bool:
        return self.at_most(query) <= SUBTRACT_UP_TO or len(self.count(query, None)) <= SUBTRACT_UP_TO

    def _tally(self, query: Query, candidates: Iterable[Pod]) -> _Tally:
        tally = self._tallies.get(query)
        if tally is None:
            size = min(1 + max(cost_of(query) // 32, extra_room(query)), MAX_TALLIES // 8)
            while self._tallies.currsize + size > MAX_TALLIES:
                self._tallies_by_pod.remove(self._tallies.popitem()[1])
            tally = self._tallies[query] = _Tally(
                query, weigher(query, self._namespaces), size, list(candidates)
            )
            self._tallies_by_pod.add(tally, _EVERY_POD if isinstance(query, Sum) else query[0])
        tally.used = True
        return tally

    def _drop(self, tallies: Iterable[_Tally]) -> None:
        for tally in set(tallies):
            del self._tallies[tally.query]
            self._tallies_by_pod.remove(tally)


def count_by_keys(
    matches: Matches, topology: Topology, query: Query, keys: Collection[str]
) -> dict[str, Mapping[str, int]]:
    """By topology key and domain. For many keys the query, which is then long too, is asked only once."""
    if len(keys) < MERGE_FROM:
        return {key: matches.count(query, key) for key in keys}
    by_node = matches.count(query, None)
    return {key: topology.by_domain(by_node, key) for key in keys}


def _count_into(by_node: dict[str, int], weigh: Weigh, pods: Iterable[Pod]) -> None:
    for pod in pods:
        if weight := weigh(pod):
            bump(by_node, pod.node, weight)


@lru_cache(maxsize=1)  # one request asks several times
def _as_difference(query: Query) -> tuple[Query, Query] | None:
    """`tenant NotIn (a)` as everyone less those in `a`, so that all tenants share one wide tally."""
    if isinstance(query, Sum):
        return None
    first, rest = query[0], query[1:]
    requirements = first.labels.requirements if first.labels else ()
    excluding = [requirement for requirement in requirements if requirement.operator is NOT_IN]
    if len(excluding) != 1:  # each more would double the parts
        return None
    others = [requirement for requirement in requirements if requirement.operator is not NOT_IN]
    few = replace(first, labels=Selector.of([*others, replace(excluding[0], operator=IN)]))
    return (replace(first, labels=Selector.of(others)), *rest), (few, *rest)
