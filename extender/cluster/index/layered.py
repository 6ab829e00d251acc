"""Indexes that read as a base, plus the pods added to it, less the pods removed from it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from extender.cluster.index.counts import summed
from extender.cluster.index.match_counts import Matches
from extender.cluster.index.query import Query
from extender.cluster.index.terms import Terms
from extender.model.pod import Pod
from extender.model.term import Term
from extender.util.steps import Steps


@dataclass(frozen=True, slots=True)
class LayeredMatches:
    base: Matches
    added: Matches
    removed: Matches

    def matching(self, query: Query) -> list[Pod]:
        gone = set(self.removed.matching(query))
        return [pod for pod in self.base.matching(query) if pod not in gone] + self.added.matching(query)

    def at_most(self, query: Query) -> int:
        return self.base.at_most(query) + self.added.at_most(query)

    def count(self, query: Query, topology_key: str | None) -> Mapping[str, int]:
        parts = [self.base.count(query, topology_key), self.added.count(query, topology_key)]
        return summed(parts, less=self.removed.count(query, topology_key))

    def warm(self, query: Query) -> Steps[None]:
        for layer in (self.base, self.added, self.removed):
            yield from layer.warm(query)

    def namespaces(self) -> Collection[str]:
        return {*self.base.namespaces(), *self.added.namespaces()}


@dataclass(frozen=True, slots=True)
class LayeredTerms:
    base: Terms
    added: Terms
    removed: Terms

    def __bool__(self) -> bool:
        return bool(self.base or self.added)

    def candidates(self, pod: Pod) -> Iterable[Term]:
        return {*filter(self._remains, self.base.candidates(pod)), *self.added.candidates(pod)}

    def selecting(self, pod: Pod) -> dict[Term, Mapping[str, int]]:
        base, added, removed = (layer.selecting(pod) for layer in (self.base, self.added, self.removed))
        return {
            term: summed([base.get(term, {}), added.get(term, {})], less=removed.get(term))
            for term in base | added
            if term in added or self._remains(term)
        }

    def domains_selecting(self, pod: Pod) -> list[tuple[str, Mapping[str, int]]]:
        if self.removed and any(counts for _, counts in self.removed.domains_selecting(pod)):
            return [(term.topology_key, counts) for term, counts in self.selecting(pod).items()]
        return self.base.domains_selecting(pod) + self.added.domains_selecting(pod)

    def owners(self, term: Term) -> Collection[Pod]:
        gone = self.removed.owners(term)
        return {*self.base.owners(term)}.difference(gone).union(self.added.owners(term))

    def _remains(self, term: Term) -> bool:
        gone = self.removed.owners(term)
        return not gone or len(gone) < len(self.base.owners(term))
