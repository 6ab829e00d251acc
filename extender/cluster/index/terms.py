"""Other pods' terms, indexed so that a pod finds the ones that select it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from extender.cluster.index.counts import bump
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.selector_index import SelectorIndex
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.term import Term

REMEMBER_FROM = 8
"""Terms that select a pod, as every other tenant's does. Fewer are quickly found again."""


@dataclass(slots=True, eq=False)
class IndexedTerm:
    """One distinct term, the pods that hold it, and how many of them are in each domain."""

    term: Term
    owners: dict[Pod, int] = field(default_factory=dict)
    domains: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class _Sums:
    """The terms that select one kind of pod, added up by topology key and kept up to date."""

    question: object
    terms: set[IndexedTerm]
    by_key: dict[str, dict[str, int]]


class TermIndex:
    def __init__(self, namespaces: Namespaces) -> None:
        self._namespaces = namespaces
        self._held: dict[Term, IndexedTerm] = {}
        self._index: SelectorIndex[IndexedTerm] = SelectorIndex()
        self._last: _Sums | None = None
        """Replicas come one after another, and the same terms select them all."""

    def change(self, pod: Pod, terms: Iterable[Term], node_labels: Labels, sign: int) -> None:
        for term in terms:
            held = self._held.get(term)
            if held is None:
                held = self._held[term] = IndexedTerm(term)
                self._index.add(held, term.selector)
                self._last = None
            bump(held.owners, pod, sign)
            if (domain := node_labels.get(term.topology_key)) is not None:
                bump(held.domains, domain, sign)
                if self._last and held in self._last.terms:
                    bump(self._last.by_key[term.topology_key], domain, sign)
            if not held.owners:
                del self._held[term]
                self._index.remove(held)
                self._last = None

    def candidates(self, pod: Pod) -> Iterator[IndexedTerm]:
        return self._index.candidates(pod)

    def selecting(self, pod: Pod) -> list[IndexedTerm]:
        selects = self._namespaces.selects
        return [held for held in self._index.candidates(pod) if selects(held.term.selector, pod)]

    def domains_selecting(self, pod: Pod) -> list[tuple[str, Mapping[str, int]]]:
        """Topology keys and counts by domain that add up to those of the terms that select the pod."""
        if not self._held:
            return []
        question = (pod.namespace, pod.labels, self._namespaces.get(pod.namespace))
        if self._last is None or self._last.question != question:
            found = self.selecting(pod)
            if len(found) < REMEMBER_FROM:
                return [(held.term.topology_key, held.domains) for held in found]
            self._last = _Sums(question, set(found), {})
            for held in found:
                sums = self._last.by_key.setdefault(held.term.topology_key, {})
                for domain, count in held.domains.items():
                    bump(sums, domain, count)
        return list(self._last.by_key.items())
