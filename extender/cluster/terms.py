"""Other pods' terms, indexed so that a pod finds the ones that select it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from extender.cluster.counts import bump
from extender.cluster.namespaces import Namespaces
from extender.cluster.selector_index import SelectorIndex
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.term import Term

REMEMBER_FROM = 8
"""Terms that select a pod, as every other tenant's does. Fewer are quickly found again."""


@dataclass(slots=True, eq=False)
class HeldTerm:
    """One distinct term, the pods that hold it, and how many of them are in each domain."""

    term: Term
    holders: dict[Pod, int] = field(default_factory=dict)
    domains: dict[str, int] = field(default_factory=dict)


class TermIndex:
    def __init__(self, namespaces: Namespaces) -> None:
        self._namespaces = namespaces
        self._held: dict[Term, HeldTerm] = {}
        self._index: SelectorIndex[HeldTerm] = SelectorIndex()
        self._last: tuple[object, list[HeldTerm]] | None = None
        """Replicas come one after another, and the same terms select them all."""

    def change(self, pod: Pod, terms: Iterable[Term], node_labels: Labels, sign: int) -> None:
        for term in terms:
            held = self._held.get(term)
            if held is None:
                held = self._held[term] = HeldTerm(term)
                self._index.add(held, term.selector)
                self._last = None
            bump(held.holders, pod, sign)
            if (domain := node_labels.get(term.topology_key)) is not None:
                bump(held.domains, domain, sign)
            if not held.holders:
                del self._held[term]
                self._index.remove(held)
                self._last = None

    def candidates(self, pod: Pod) -> Iterator[HeldTerm]:
        return self._index.candidates(pod)

    def selecting(self, pod: Pod) -> list[HeldTerm]:
        if not self._held:
            return []
        question = (pod.namespace, pod.labels, self._namespaces.get(pod.namespace))
        if self._last and self._last[0] == question:
            return self._last[1].copy()
        selects = self._namespaces.selects
        found = [held for held in self._index.candidates(pod) if selects(held.term.selector, pod)]
        if len(found) >= REMEMBER_FROM:
            self._last = (question, found.copy())
        return found
