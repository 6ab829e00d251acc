"""Room set aside for pods that have no node yet, seen only by those who ask for it.

Holds live in indexes of their own. `Holds.cluster` reads as the real cluster with the held pods placed,
while the verbs go on reading the real one.
"""

from collections.abc import Iterator, Mapping
from copy import copy
from itertools import chain

from extender.cluster.index.counts import summed
from extender.cluster.index.match_counts import MatchCounts, Query
from extender.cluster.index.occupancy import Occupancy
from extender.cluster.index.terms import IndexedTerm, TermIndex
from extender.cluster.store import Cluster
from extender.model.node import Namespace
from extender.model.pod import Pod
from extender.model.quantity import Amounts


class Holds:
    def __init__(self, real: Cluster) -> None:
        self._real = real
        self._held = Occupancy(real.namespaces)
        self.pods: dict[str, Pod] = {}
        """By UID, each on the node where it holds room."""
        self.cluster = copy(real)
        """Shares every table with the real one. Only for reading."""
        self.cluster.occupancy = _BothOccupancies(real.occupancy, self._held)

    def on(self, node: str) -> Mapping[str, Pod]:
        return self._held.residents(node)

    def add(self, pod: Pod) -> None:
        if not self.on(pod.node):
            self._held.set_node(pod.node, self._real.nodes.get(pod.node))
        self.pods[pod.uid] = pod
        self._held.change(pod, 1)

    def remove(self, uid: str) -> Pod | None:
        if pod := self.pods.pop(uid, None):
            self._held.change(pod, -1)
            if not self.on(pod.node):
                self._held.set_node(pod.node, None)
        return pod

    def node_changed(self, name: str) -> None:
        if self.on(name):
            self._held.set_node(name, self._real.nodes.get(name))

    def namespace_changed(self, name: str, before: Namespace | None) -> None:
        labels = self._real.namespaces.labels_of(name)
        self._held.matches.namespace_relabelled(name, before.labels if before else {}, labels)


class _BothOccupancies(Occupancy):
    """Answers what the hard rules ask. All else is the real occupancy's own."""

    def __init__(self, real: Occupancy, held: Occupancy) -> None:
        vars(self).update(vars(real))
        self._real, self._held = real, held
        self.matches = _BothCensuses(real.matches, held.matches)
        self.repelling = _BothTermIndexes(real.repelling, held.repelling)

    def residents(self, node: str) -> Mapping[str, Pod]:
        return {**self._real.residents(node), **self._held.residents(node)}

    def used(self, node: str) -> Amounts:
        real, held = self._real.used(node), self._held.used(node)
        return summed([real, held]) if real and held else real or held


class _BothCensuses(MatchCounts):
    def __init__(self, real: MatchCounts, held: MatchCounts) -> None:
        vars(self).update(vars(real))
        self._real, self._held = real, held

    def matching(self, query: Query) -> list[Pod]:
        return self._real.matching(query) + self._held.matching(query)

    def count(self, query: Query, topology_key: str | None) -> Mapping[str, int]:
        return summed([self._real.count(query, topology_key), self._held.count(query, topology_key)])

    def warm(self, query: Query) -> Iterator[None]:
        yield from self._real.warm(query)
        yield from self._held.warm(query)

    def unknown_namespaces(self) -> tuple[str, ...]:
        return tuple(sorted({*self._real.unknown_namespaces(), *self._held.unknown_namespaces()}))


class _BothTermIndexes(TermIndex):
    def __init__(self, real: TermIndex, held: TermIndex) -> None:
        self._both = (real, held)

    def candidates(self, pod: Pod) -> Iterator[IndexedTerm]:
        return chain.from_iterable(index.candidates(pod) for index in self._both)

    def selecting(self, pod: Pod) -> list[IndexedTerm]:
        return [held for index in self._both for held in index.selecting(pod)]

    def domains_selecting(self, pod: Pod) -> list[tuple[str, Mapping[str, int]]]:
        return [part for index in self._both for part in index.domains_selecting(pod)]
