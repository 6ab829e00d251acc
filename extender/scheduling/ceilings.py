"""Limits on the pods in a node's domain. Anti-affinity is a limit of zero; max-per-domain sets others."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from extender.cluster.index.query import Query, weigher
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.term import Term
from extender.scheduling.neighbours import MAX_NAMED, domain_of
from extender.scheduling.rule import Cycle, Reason, Refusal, Refused, Room, Rule, Shortfall


class Ceiling(NamedTuple):
    """At most `limit` counted pods may be in a node's domain."""

    refusal: Refusal
    topology_key: str
    counts: Mapping[str, int]
    limit: int
    counted: Callable[[Pod], int]
    terms: Sequence[Term] = ()
    """The pod's own terms that it enforces. Empty if it comes from other pods' terms."""


class CeilingRule(Rule):
    """A node that lacks a ceiling's topology key passes it."""

    counts_pods = True

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.ceilings: list[Ceiling] = []

    @property
    def topology_keys(self) -> Collection[str]:
        return {ceiling.topology_key for ceiling in self.ceilings}

    def limit(self, refusal: Refusal, query: Query, terms: Sequence[Term], most: int) -> None:
        """Adds a ceiling for the terms, which share a topology key. The query counts the pods they select."""
        key, counted = terms[0].topology_key, weigher(query, self.view.namespaces)
        self.ceilings.append(Ceiling(refusal, key, self.view.matches.count(query, key), most, counted, terms))
        self.cost += len(terms) // 16

    def refused(self, names: Sequence[str]) -> Refused:
        topology, nominees = self.view.topology, self.view.nominees()
        nominated = nominees.keys() & names if nominees and self.ceilings else ()
        for ceiling in self.ceilings:
            full = topology.over(names, ceiling.topology_key, ceiling.counts, ceiling.limit)
            if nominated:
                full.update(name for name in nominated if self._excess(ceiling, self.view.nodes[name]) > 0)
            yield ceiling.refusal, full

    def rooms(self, names: Sequence[str], sibling: Pod) -> Iterable[Room] | None:
        found = []
        for refusal, key, counts, limit, counted, _ in self.ceilings:
            if each := counted(sibling):
                domains = self.view.topology.domains(key).values()
                found.append(Room(refusal, key, {d: (limit - counts.get(d, 0)) // each + 1 for d in domains}))
        return found

    def shortfalls(self, node: Node) -> Iterable[Shortfall]:
        return [
            Shortfall(excess, ceiling.counted)
            for ceiling in self.ceilings
            if (excess := self._excess(ceiling, node)) > 0
        ]

    def exceeded_without(self, resident: Pod, node: Node) -> Iterator[Term]:
        """The pod's own terms whose ceilings the placed pods exceed at the node, not counting `resident`."""
        for ceiling in self.ceilings:
            domain = node.labels.get(ceiling.topology_key) if ceiling.terms else None
            count = 0 if domain is None else ceiling.counts.get(domain, 0)
            if count and count - ceiling.counted(resident) > ceiling.limit:
                yield from ceiling.terms

    def own_reasons(self, node: Node, lead: str) -> Iterator[Reason]:
        """A reason for each of the pod's own terms that the node breaks. `lead` begins each summary."""
        return islice(self._own_reasons(node, lead), MAX_NAMED)

    def _own_reasons(self, node: Node, lead: str) -> Iterator[Reason]:
        selects = self.view.namespaces.selects
        for ceiling in self.ceilings:
            key = ceiling.topology_key
            for term in ceiling.terms if self._excess(ceiling, node) > 0 else ():
                nominees = [pod for pod in self.cycle.nominees(node.key) if selects(term.selector, pod)]
                pods = nominees + self.neighbours.matching((term.selector,), key, node.labels[key])
                if pods:
                    summary = f"{lead} {term.describe(self.pod.namespace)}"
                    yield Reason(ceiling.refusal.rule, summary, domain_of(node, key), pods[:MAX_NAMED])

    def _excess(self, ceiling: Ceiling, node: Node) -> int:
        domain = node.labels.get(ceiling.topology_key)
        if domain is None:
            return 0
        excess = ceiling.counts.get(domain, 0) - ceiling.limit
        if node.key in self.view.nominees():
            # Like the scheduler, count a nominated pod on its node alone, not across the domain.
            excess += sum(map(ceiling.counted, self.cycle.nominees(node.key)))
        return excess
