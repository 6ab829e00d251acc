"""The max-per-domain annotation, which makes each preferred anti-affinity term a hard limit too."""

from collections.abc import Iterable

from extender.cluster.index.query import Query
from extender.cluster.view import View
from extender.model.kinds import NAMESPACES, AnyKind
from extender.model.labels import ANNOTATION_PREFIX
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.model.term import Term
from extender.scheduling.ceilings import CeilingRule
from extender.scheduling.rule import Audited, Cycle, Enforced, Reason, Refusal
from extender.scheduling.triggers import Departure, Edit, Trigger
from extender.util.text import quoted

NAME = "maxPerDomain"
MAX_PER_DOMAIN = ANNOTATION_PREFIX + "max-per-domain"
AT_CAP = Refusal(NAME, f"node(s) were in a domain at the pod's {MAX_PER_DOMAIN}", resolvable=True)
MAX_TERMS = 64
"""Each term needs its own count of pods, so their number is limited."""


class MaxPerDomain(CeilingRule):
    names = (NAME,)
    annotations = (MAX_PER_DOMAIN,)
    audited = Audited.AS_DRIFT
    enforced = Enforced.ALWAYS
    checked_once = True

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self._annotation = self.pod.annotations[MAX_PER_DOMAIN]
        self._problem = ""
        if problem := _cap_problem(self.pod):
            self._problem = f"{MAX_PER_DOMAIN} {problem}"
            self.everywhere = Refusal(NAME, f"node(s) were refused: {self._problem}")
            return
        for term in _capped_terms(self.pod):
            itself = self.view.namespaces.selects(term.selector, self.pod)
            self.limit(AT_CAP, (term.selector,), [term], int(self._annotation) - itself)

    @staticmethod
    def applies(cycle: Cycle) -> object:
        return MAX_PER_DOMAIN in cycle.pod.annotations

    @staticmethod
    def annotation_problems(pod: Pod) -> Iterable[tuple[str, str]]:
        if MAX_PER_DOMAIN in pod.annotations and (problem := _cap_problem(pod)):
            yield (
                f"{MAX_PER_DOMAIN} {problem}, so we would refuse every node",
                "Give it a positive number and a preferred anti-affinity term, or remove it.",
            )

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


def _cap_problem(pod: Pod) -> str | None:
    """What is wrong with the annotation, which the pod must have."""
    annotation, terms = pod.annotations[MAX_PER_DOMAIN], _capped_terms(pod)
    if (parse_integer(annotation) or 0) < 1:
        return f"is {quoted(annotation, 40)}, not a positive integer"
    if not terms:
        return "has no preferred pod anti-affinity term to apply to"
    return f"applies to more than the limit of {MAX_TERMS} terms" if len(terms) > MAX_TERMS else None


def _capped_terms(pod: Pod) -> list[Term]:
    if MAX_PER_DOMAIN not in pod.annotations:
        return []
    return [term for term in pod.spec.preferences if term.weight < 0]
