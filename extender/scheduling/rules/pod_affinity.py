"""Required pod affinity, and required anti-affinity in both directions."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Self

from extender.cluster.index.counts import summed
from extender.cluster.index.query import AllOf, Query, Sum, Weigh, grouped, weigher
from extender.cluster.view import View
from extender.model.kinds import NAMESPACES, AnyKind
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.term import PodSelector, Term
from extender.scheduling.ceilings import Ceiling, CeilingRule
from extender.scheduling.neighbours import MAX_NAMED, by_domain, domain_of
from extender.scheduling.rule import Cycle, Enforced, Reason, Refusal, Refused
from extender.scheduling.triggers import Arrival, Departure, Edit, RepellerDeparture, Trigger

AFFINITY, ANTI_AFFINITY = "podAffinity", "podAntiAffinity"
NO_COMPANION = Refusal(AFFINITY, "node(s) didn't match pod affinity rules")
REPELS = Refusal(ANTI_AFFINITY, "node(s) didn't match pod anti-affinity rules", resolvable=True)
REPELLED = Refusal(ANTI_AFFINITY, "node(s) didn't satisfy existing pods anti-affinity rules", resolvable=True)
_UNCHECKABLE = "couldn't be checked for pod anti-affinity: a namespace is not in the extender's cache"
UNKNOWN_NAMESPACE = Refusal("unknownNamespace", f"node(s) {_UNCHECKABLE}")

_Repellers = dict[str, dict[str | None, list[tuple[Term, list[Pod]]]]]


class PodAffinity(CeilingRule):
    """Matching pods are counted once for the pod; judging a node is then a few lookups."""

    names = (AFFINITY, ANTI_AFFINITY, UNKNOWN_NAMESPACE.rule)
    enforced = Enforced.ALWAYS
    scheduler_says = (NO_COMPANION.message, REPELS.message, REPELLED.message)

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        for query, terms in grouped(self.pod.spec.anti_affinity, self.view.topology.label_keys()):
            self.limit(REPELS, query, terms, 0)
        self.ceilings += self._others_ceilings()
        if self._rests_on_unknown_namespace():
            self.everywhere = UNKNOWN_NAMESPACE
        self._query = companions_query(self.pod)
        self.cost += len(self._query) // 16
        self._companions: dict[str, Mapping[str, int]] = {}
        """By topology key, the matching pods in each domain."""
        for term in self.pod.spec.affinity:
            if term.topology_key not in self._companions:
                self._companions[term.topology_key] = self.view.matches.count(self._query, term.topology_key)

    @classmethod
    def prepare(cls, cycle: Cycle) -> Self | None:
        rule = cls(cycle)
        return (
            rule
            if cycle.pod.spec.anti_affinity or rule.ceilings or rule._companions or rule.everywhere
            else None
        )

    @staticmethod
    def queries(cycle: Cycle) -> Iterable[Query]:
        spec = cycle.pod.spec
        if spec.affinity:
            yield companions_query(cycle.pod)
        for query, _ in grouped(spec.anti_affinity, cycle.view.topology.label_keys()):
            yield query

    @staticmethod
    def reads(pod: Pod, view: View) -> Iterable[AnyKind]:
        terms = (*pod.spec.affinity, *pod.spec.anti_affinity, *view.repelling.candidates(pod))
        return [NAMESPACES] if any(term.selector.reads_namespace_labels for term in terms) else ()

    @staticmethod
    def triggers(cycle: Cycle) -> Iterable[Trigger]:
        yield from (RepellerDeparture(), Edit(NAMESPACES))
        for term in cycle.pod.spec.affinity:
            # A departure helps too, since the first pod of a group may go anywhere.
            yield from (Arrival(term.selector), Departure(term.selector))
        for term in cycle.pod.spec.anti_affinity:
            yield Departure(term.selector)

    @property
    def topology_keys(self) -> Collection[str]:
        return {*super().topology_keys, *self._companions}

    def refused(self, names: Sequence[str]) -> Refused:
        topology = self.view.topology
        # The first pod of a group that matches its own terms may start it anywhere.
        first = self._companions and not any(self._companions.values()) and self._is_companion(self.pod)
        for key, counts in self._companions.items():
            if first:
                yield NO_COMPANION, set(names).difference(topology.domains(key))
            else:
                yield NO_COMPANION, topology.outside(names, key, counts)
        yield from super().refused(names)

    def survives(self, node: Node, victims: Collection[Pod]) -> bool:
        companions, labels = self._companions, node.labels
        if not companions:
            return True
        if not companions.keys() <= labels.keys():
            return False
        lost = sum(map(self._is_companion, victims))
        left = [counts.get(labels[key], 0) - lost for key, counts in companions.items()]
        if all(left):
            return True
        elsewhere = any(len(counts) > (labels[key] in counts) for key, counts in companions.items())
        return not elsewhere and not any(left) and bool(self._is_companion(self.pod))

    def reasons(self, node: Node) -> Iterable[Reason]:
        if self.everywhere:
            yield Reason(UNKNOWN_NAMESPACE.rule, _UNCHECKABLE)
            return
        if not self.survives(node, ()):
            yield from self._no_companion(node)
        yield from self.own_reasons(node, "its own anti-affinity to")
        yield from self._repelled(node)

    @cached_property
    def _is_companion(self) -> Weigh:
        return weigher(self._query, self.view.namespaces)

    def _others_ceilings(self) -> list[Ceiling]:
        """A pending pod's terms count nobody, but make the rule apply: the pod may be nominated."""
        by_key: dict[str, list[Mapping[str, int]]] = {}
        for terms in (self.view.repelling, self.view.pending_repelling):
            for key, counts in terms.domains_selecting(self.pod):
                by_key.setdefault(key, []).append(counts)
        return [
            Ceiling(REPELLED, key, summed(parts), 0, partial(self._terms_against_us, key))
            for key, parts in by_key.items()
        ]

    def _terms_against_us(self, topology_key: str, other: Pod) -> int:
        if not other.spec.anti_affinity:
            return 0
        return sum(term.topology_key == topology_key for term in self._selecting_us(other))

    def _selecting_us(self, other: Pod) -> Iterator[Term]:
        selects = self.view.namespaces.selects
        return (term for term in other.spec.anti_affinity if selects(term.selector, self.pod))

    def _rests_on_unknown_namespace(self) -> bool:
        pod, view = self.pod, self.view
        labels = [t.selector.labels for t in pod.spec.anti_affinity if t.selector.reads_namespace_labels]
        if labels and (unknown := tuple(sorted(set(view.matches.namespaces()).difference(view.namespaces)))):
            strangers = Sum(tuple(PodSelector(each, unknown) for each in labels), (1,) * len(labels))
            if view.matches.count(strangers, None):
                return True
        return pod.namespace not in view.namespaces and any(
            selector.reads_namespace_labels and selector.labels and selector.labels.matches(pod.labels)
            for selector in (term.selector for term in view.repelling.candidates(pod))
        )

    def _no_companion(self, node: Node) -> Iterator[Reason]:
        wanted = " and ".join(selector.describe(self.pod.namespace) for selector in self._query)
        unlabelled = [key for key in self._companions if key not in node.labels]
        for key in unlabelled:
            yield Reason(AFFINITY, f"no label {key}, which its affinity to {wanted} needs")
        for key, counts in () if unlabelled else self._companions.items():
            if node.labels[key] not in counts:
                where = "there" if counts else "anywhere"
                yield Reason(
                    AFFINITY, f"its affinity to {wanted}, by {key}: none runs {where}", domain_of(node, key)
                )

    def _repelled(self, node: Node) -> Iterator[Reason]:
        found: dict[Term, list[Pod]] = {}
        for nominee in self.cycle.nominees(node.key):
            for term in dict.fromkeys(self._selecting_us(nominee)):
                if term.topology_key in node.labels:
                    found.setdefault(term, []).append(nominee)
        for key, domains in self._repellers.items():
            for term, owners in domains.get(node.labels.get(key), ()):
                found.setdefault(term, []).extend(owners)
        for term, pods in found.items():
            summary = f"other pods' anti-affinity to {term.describe(self.pod.namespace)}"
            yield Reason(ANTI_AFFINITY, summary, domain_of(node, term.topology_key), pods[:MAX_NAMED])

    @cached_property
    def _repellers(self) -> _Repellers:
        """By topology key and domain, the terms against the pod and their owners there."""
        found: _Repellers = {}
        repelling = self.view.repelling
        for term in sorted(repelling.selecting(self.pod), key=lambda term: term.describe(self.pod.namespace)):
            owners = sorted(repelling.owners(term), key=lambda pod: pod.key)
            for domain, pods in by_domain(owners, self.view, term.topology_key).items():
                terms = found.setdefault(term.topology_key, {}).setdefault(domain, [])
                if len(terms) < MAX_NAMED:
                    terms.append((term, pods[:MAX_NAMED]))
        return found


def companions_query(pod: Pod) -> AllOf:
    """Only pods that match all the affinity terms count for any of them."""
    return tuple(dict.fromkeys(term.selector for term in pod.spec.affinity)) if pod.spec.affinity else ()
