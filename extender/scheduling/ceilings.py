"""Limits on the pods in a node's domain. Anti-affinity is a limit of none; max-per-domain sets others."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.term import Term
from extender.scheduling.neighbours import MAX_NAMED, Neighbours, domain_of
from extender.scheduling.rule import Cycle, Reason, Refusal, Refused, Rule, Shortfall


class Ceiling(NamedTuple):
    """At most `limit` counted pods may be in a node's domain."""

    refusal: Refusal
    topology_key: str
    counts: Mapping[str, int]
    limit: int
    counted: Callable[[Pod], int]
    terms: Sequence[Term] = ()
    """Those of the pod's own that it stands for."""


class CeilingRule(Rule):
    """A node that lacks a ceiling's topology key passes it."""

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self.ceilings: list[Ceiling] = []

    @property
    def topology_keys(self) -> Collection[str]:
        return {ceiling.topology_key for ceiling in self.ceilings}

    def limit(self, refusal: Refusal, term: Term, most: int) -> None:
        counts = self.view.matches.count((term.selector,), term.topology_key)
        counted = partial(self.view.namespaces.selects, term.selector)
        self.ceilings.append(Ceiling(refusal, term.topology_key, counts, most, counted, [term]))

    def refused(self, names: Sequence[str]) -> Refused:
        topology, nominees = self.view.topology, self.view.nominees()
        nominated = nominees.keys() & names if nominees and self.ceilings else ()
        for ceiling in self.ceilings:
            full = topology.within(names, ceiling.topology_key, ceiling.counts)
            if ceiling.limit:
                counts, domains = ceiling.counts, topology.domains(ceiling.topology_key)
                full = {name for name in full if counts[domains[name]] > ceiling.limit}
            if nominated:
                full.update(name for name in nominated if self._excess(ceiling, self.view.nodes[name]) > 0)
            yield ceiling.refusal, full

    def shortfalls(self, node: Node) -> Iterable[Shortfall]:
        return [
            Shortfall(excess, ceiling.counted)
            for ceiling in self.ceilings
            if (excess := self._excess(ceiling, node)) > 0
        ]

    def own_reasons(self, node: Node, lead: str) -> Iterator[Reason]:
        """For the pod's own terms. `lead` begins each summary."""
        selects = self.view.namespaces.selects
        for ceiling in self.ceilings:
            for term in ceiling.terms if self._excess(ceiling, node) > 0 else ():
                key = term.topology_key
                nominees = [pod for pod in self.cycle.nominees(node.key) if selects(term.selector, pod)]
                pods = nominees + self._neighbours.matching((term.selector,), key, node.labels[key])
                summary = f"{lead} {term.describe(self.pod.namespace)}"
                yield Reason(ceiling.refusal.rule, summary, domain_of(node, key), pods[:MAX_NAMED])

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.view)

    def _excess(self, ceiling: Ceiling, node: Node) -> int:
        domain = node.labels.get(ceiling.topology_key)
        if domain is None:
            return 0
        excess = ceiling.counts.get(domain, 0) - ceiling.limit
        if node.key in self.view.nominees():
            # Like the scheduler, count a nominated pod on its node alone, not across the domain.
            excess += sum(map(ceiling.counted, self.cycle.nominees(node.key)))
        return excess
