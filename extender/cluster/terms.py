"""Other pods' terms, indexed so that a pod finds the ones that select it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from extender.cluster.counts import bump
from extender.cluster.namespaces import Namespaces
from extender.cluster.selector_index import SelectorIndex
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.term import Term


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

    def change(self, pod: Pod, terms: Iterable[Term], node_labels: Labels, sign: int) -> None:
        for term in terms:
            held = self._held.get(term)
            if held is None:
                held = self._held[term] = HeldTerm(term)
                self._index.add(held, term.selector)
            bump(held.holders, pod, sign)
            if (domain := node_labels.get(term.topology_key)) is not None:
                bump(held.domains, domain, sign)
            if not held.holders:
                del self._held[term]
                self._index.remove(held)

    def candidates(self, pod: Pod) -> Iterator[HeldTerm]:
        return self._index.candidates(pod)

    def selecting(self, pod: Pod) -> list[HeldTerm]:
        selects = self._namespaces.selects
        return [held for held in self._index.candidates(pod) if selects(held.term.selector, pod)]
