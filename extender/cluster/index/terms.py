"""Other pods' terms, indexed so that a pod finds the ones that select it."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from extender.cluster.index.counts import bump
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.selector_index import SelectorIndex
from extender.model.labels import Labels
from extender.model.pod import Pod
from extender.model.term import Term

REMEMBER_FROM = 8
"""The sums are kept for a pod that at least this many terms select. Fewer are quickly found again."""


class Terms(Protocol):
    """The distinct terms of one sort that pods have. Counts are valid until the cluster next changes."""

    def __bool__(self) -> bool:
        """False only if there are none."""

    def candidates(self, pod: Pod) -> Iterable[Term]:
        """A superset of the terms that select the pod, whatever the labels of its namespace."""

    def domains(self, term: Term) -> Mapping[str, int]:
        """By domain, the number of pods that have the term."""

    def selecting(self, pod: Pod) -> dict[Term, Mapping[str, int]]:
        """The terms that select the pod, each with its `domains`."""

    def domains_selecting(self, pod: Pod) -> list[tuple[str, Mapping[str, int]]]:
        """The counts of `selecting`, each with its topology key. Those of many terms may be added up."""

    def owners(self, term: Term) -> Collection[Pod]: ...


@dataclass(slots=True, eq=False)
class _Entry:
    term: Term
    owners: dict[Pod, int] = field(default_factory=dict)
    domains: dict[str, int] = field(default_factory=dict)


@dataclass(slots=True)
class _Sums:
    """The terms that select one kind of pod, added up by topology key and kept up to date."""

    question: object
    entries: set[_Entry]
    by_key: dict[str, dict[str, int]]


class TermIndex(Terms):
    def __init__(self, namespaces: Namespaces) -> None:
        self._namespaces = namespaces
        self._entries: dict[Term, _Entry] = {}
        self._index: SelectorIndex[_Entry] = SelectorIndex()
        self._last: _Sums | None = None
        """Replicas come one after another, and the same terms select them all."""

    def __bool__(self) -> bool:
        return bool(self._entries)

    def change(self, pod: Pod, terms: Iterable[Term], node_labels: Labels, sign: int) -> None:
        for term in terms:
            entry = self._entries.get(term)
            if entry is None:
                entry = self._entries[term] = _Entry(term)
                self._index.add(entry, term.selector)
                self._last = None
            bump(entry.owners, pod, sign)
            if (domain := node_labels.get(term.topology_key)) is not None:
                bump(entry.domains, domain, sign)
                if self._last and entry in self._last.entries:
                    bump(self._last.by_key[term.topology_key], domain, sign)
            if not entry.owners:
                del self._entries[term]
                self._index.remove(entry)
                self._last = None

    def candidates(self, pod: Pod) -> Iterable[Term]:
        return (entry.term for entry in self._index.candidates(pod))

    def domains(self, term: Term) -> Mapping[str, int]:
        return self._entries[term].domains if term in self._entries else {}

    def selecting(self, pod: Pod) -> dict[Term, Mapping[str, int]]:
        return {entry.term: entry.domains for entry in self._selecting(pod)} if self._entries else {}

    def domains_selecting(self, pod: Pod) -> list[tuple[str, Mapping[str, int]]]:
        if not self._entries:
            return []
        question = (pod.namespace, pod.labels, self._namespaces.get(pod.namespace))
        if self._last is None or self._last.question != question:
            found = self._selecting(pod)
            if len(found) < REMEMBER_FROM:
                return [(entry.term.topology_key, entry.domains) for entry in found]
            self._last = _Sums(question, set(found), {})
            for entry in found:
                sums = self._last.by_key.setdefault(entry.term.topology_key, {})
                for domain, count in entry.domains.items():
                    bump(sums, domain, count)
        return list(self._last.by_key.items())

    def owners(self, term: Term) -> Collection[Pod]:
        return self._entries[term].owners if term in self._entries else ()

    def _selecting(self, pod: Pod) -> list[_Entry]:
        selects = self._namespaces.selects
        return [entry for entry in self._index.candidates(pod) if selects(entry.term.selector, pod)]
