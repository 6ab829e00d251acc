"""The max-per-domain annotation, which makes each preferred anti-affinity term a hard limit too."""

from collections.abc import Iterable
from typing import Self

from extender.cluster.index.query import Query
from extender.cluster.view import View
from extender.model.kinds import NAMESPACES, AnyKind
from extender.model.node import Node
from extender.model.pod import MAX_PER_DOMAIN, Pod
from extender.model.quantity import parse_integer
from extender.model.term import Term
from extender.scheduling.ceilings import CeilingRule
from extender.scheduling.rule import Cycle, Enforced, Reason, Refusal
from extender.scheduling.triggers import Departure, Edit, Trigger
from extender.util.text import quoted

NAME = "maxPerDomain"
AT_CAP = Refusal(NAME, f"node(s) were in a domain at the pod's {MAX_PER_DOMAIN}", resolvable=True)
MAX_TERMS = 64
"""Each needs a count of its own."""


class MaxPerDomain(CeilingRule):
    names = (NAME,)
    enforced = Enforced.ALWAYS

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self._annotation = self.pod.annotations[MAX_PER_DOMAIN]
        self._problem = ""
        cap, terms = parse_integer(self._annotation), _capped_terms(self.pod)
        if cap is None or cap < 1:
            self._refuse_all(f"is {quoted(self._annotation, 40)}, not a positive integer")
        elif not terms:
            self._refuse_all("has no preferred pod anti-affinity term to apply to")
        elif len(terms) > MAX_TERMS:
            self._refuse_all(f"applies to more than the limit of {MAX_TERMS} terms")
        else:
            for term in terms:
                itself = self.view.namespaces.selects(term.selector, self.pod)
                self.limit(AT_CAP, (term.selector,), [term], cap - itself)

    @classmethod
    def prepare(cls, cycle: Cycle) -> Self | None:
        return cls(cycle) if MAX_PER_DOMAIN in cycle.pod.annotations else None

    @staticmethod
    def queries(cycle: Cycle) -> Iterable[Query]:
        return [(term.selector,) for term in _capped_terms(cycle.pod)[:MAX_TERMS]]

    @staticmethod
    def reads(pod: Pod, view: View) -> Iterable[AnyKind]:
        return [NAMESPACES] if any(t.selector.reads_namespace_labels for t in _capped_terms(pod)) else ()

    @staticmethod
    def triggers(cycle: Cycle) -> Iterable[Trigger]:
        for term in _capped_terms(cycle.pod):
            yield from (Departure(term.selector), Edit(NAMESPACES))

    def reasons(self, node: Node) -> Iterable[Reason]:
        if self._problem:
            return [Reason(NAME, self._problem)]
        return self.own_reasons(node, f"its max-per-domain of {self._annotation} for")

    def bind_refusal(self, node: Node, *, reserved: bool) -> Refusal | None:
        # A cap binds at the moment of placement, which for a reserved pod is past.
        return None if reserved else self.refusal(node)

    def _refuse_all(self, problem: str) -> None:
        self._problem = f"{MAX_PER_DOMAIN} {problem}"
        self.everywhere = Refusal(NAME, f"node(s) were refused: {self._problem}")


def _capped_terms(pod: Pod) -> list[Term]:
    if MAX_PER_DOMAIN not in pod.annotations:
        return []
    return [term for term in pod.spec.preferences if term.weight < 0]
