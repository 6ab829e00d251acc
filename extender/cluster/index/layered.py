"""Tables and indexes that read as a base, plus what was added to it, less what was removed from it."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from extender.cluster.index.counts import summed
from extender.cluster.index.match_counts import Matches
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.query import Query
from extender.cluster.index.terms import Terms
from extender.model.kinds import R
from extender.model.pod import Pod
from extender.model.term import Term
from extender.util.steps import Steps


class LayeredTable(Mapping[str, R]):
    def __init__(self, base: Mapping[str, R], changes: Mapping[str, R | None]) -> None:
        """None in `changes` is a deletion."""
        self._base, self._changes = base, changes

    def __getitem__(self, key: str) -> R:
        record = self._changes[key] if key in self._changes else self._base[key]
        if record is None:
            raise KeyError(key)
        return record

    def __iter__(self) -> Iterator[str]:
        yield from (key for key in self._base if key not in self._changes)
        yield from (key for key, record in self._changes.items() if record)

    def __len__(self) -> int:
        return len(self._base) + sum(bool(new) - (key in self._base) for key, new in self._changes.items())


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
    namespaces: Namespaces
    relabelled: Collection[str]
    """The namespaces whose labels may differ from the base's."""
    base: Terms
    added: Terms
    removed: Terms

    def __bool__(self) -> bool:
        return bool(self.base or self.added)

    def candidates(self, pod: Pod) -> Iterable[Term]:
        return {*filter(self._remains, self.base.candidates(pod)), *self.added.candidates(pod)}

    def domains(self, term: Term) -> Mapping[str, int]:
        return summed([self.base.domains(term), self.added.domains(term)], less=self.removed.domains(term))

    def selecting(self, pod: Pod) -> dict[Term, Mapping[str, int]]:
        selects = self.namespaces.selects
        return {term: self.domains(term) for term in self.candidates(pod) if selects(term.selector, pod)}

    def domains_selecting(self, pod: Pod) -> list[tuple[str, Mapping[str, int]]]:
        subtracts = self.removed and any(counts for _, counts in self.removed.domains_selecting(pod))
        if subtracts or pod.namespace in self.relabelled:
            return [(term.topology_key, counts) for term, counts in self.selecting(pod).items()]
        return self.base.domains_selecting(pod) + self.added.domains_selecting(pod)

    def owners(self, term: Term) -> Collection[Pod]:
        gone = self.removed.owners(term)
        return {*self.base.owners(term)}.difference(gone).union(self.added.owners(term))

    def _remains(self, term: Term) -> bool:
        gone = self.removed.owners(term)
        return not gone or len(gone) < len(self.base.owners(term))
