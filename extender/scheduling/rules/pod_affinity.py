"""Required pod affinity, and required anti-affinity in both directions."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import islice
from typing import Any, Self

from extender.cluster.index.counts import summed
from extender.cluster.index.match_counts import count_by_keys
from extender.cluster.index.query import AllOf, Query, Sum, Weigh, grouped, weigher
from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import NAMESPACES, PODS, AnyKind
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.spec import Spec
from extender.model.term import PodSelector, Term
from extender.scheduling.ceilings import Ceiling, CeilingRule
from extender.scheduling.neighbours import MAX_NAMED, Neighbours, by_domain, domain_of
from extender.scheduling.rule import Cycle, Enforced, Reason, Refusal, Refused, Room, Violation
from extender.scheduling.triggers import Arrival, Departure, Edit, RepellerDeparture, Trigger

AFFINITY, ANTI_AFFINITY = "podAffinity", "podAntiAffinity"
NO_COMPANION = Refusal(AFFINITY, "node(s) didn't match pod affinity rules")
REPELS = Refusal(ANTI_AFFINITY, "node(s) didn't match pod anti-affinity rules", resolvable=True)
REPELLED = Refusal(ANTI_AFFINITY, "node(s) didn't satisfy existing pods anti-affinity rules", resolvable=True)
_UNCHECKABLE = "couldn't be checked for pod affinity rules: a namespace is not in the extender's cache"
UNKNOWN_NAMESPACE = Refusal("unknownNamespace", f"node(s) {_UNCHECKABLE}", uncertain=True)

_Repellers = dict[str, dict[str | None, list[tuple[Term, list[Pod]]]]]


class PodAffinity(CeilingRule):
    """Matching pods are counted once for the pod; judging a node is then a few lookups."""

    names = (AFFINITY, ANTI_AFFINITY, UNKNOWN_NAMESPACE.rule)
    enforced = Enforced.ALWAYS
    symmetric = (ANTI_AFFINITY,)
    scheduler_says = (NO_COMPANION.message, REPELS.message, REPELLED.message)

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        for query, terms in grouped(self.pod.spec.anti_affinity, self.view.topology.label_keys()):
            self.limit(REPELS, query, terms, 0)
        self.ceilings += self._others_ceilings()
        self._query = _companions_query(self.pod)
        self.cost += len(self._query) // 16
        self._companions: dict[str, Mapping[Any, int]] = {}
        """By topology key and domain, the number of companions: pods that match all its affinity terms."""
        if self._query:
            keys = dict.fromkeys(term.topology_key for term in self.pod.spec.affinity)
            self._companions = count_by_keys(self.view.matches, self.view.topology, self._query, keys)
        if self._rests_on_unknown_namespace():
            self.everywhere = UNKNOWN_NAMESPACE

    @classmethod
    def prepare(cls, cycle: Cycle) -> Self | None:
        rule = cls(cycle)
        can_refuse = cycle.pod.spec.anti_affinity or rule.ceilings or rule._companions or rule.everywhere
        return rule if can_refuse else None

    @classmethod
    def audit(cls, running: Sequence[Pod], view: View, settings: Settings) -> Iterator[Violation]:
        """Only for a pod's own terms. The counts, which include the pod, serve all pods with its spec."""
        alike: dict[Spec, list[Pod]] = {}
        for pod in running:
            if pod.spec.affinity or pod.spec.anti_affinity:
                alike.setdefault(pod.spec, []).append(pod)
        neighbours = Neighbours(view)
        for pods in alike.values():
            rule = cls(Cycle(pods[0], view, settings))
            rule.neighbours = neighbours
            for pod in pods:
                yield from rule._too_near(pod, view.nodes[pod.node])
                yield from rule._too_far(pod, view.nodes[pod.node])

    @staticmethod
    def queries(cycle: Cycle) -> Iterable[Query]:
        spec = cycle.pod.spec
        if spec.affinity:
            yield _companions_query(cycle.pod)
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
        topology, first = self.view.topology, self._companions and self._is_first()
        for key, counts in self._companions.items():
            if first:
                yield NO_COMPANION, set(names).difference(topology.domains(key))
            else:
                yield NO_COMPANION, topology.outside(names, key, counts)
        yield from super().refused(names)

    def rooms(self, names: Sequence[str], sibling: Pod) -> Iterable[Room] | None:
        return None if self._companions and self._is_first() else super().rooms(names, sibling)

    def survives(self, node: Node, victims: Collection[Pod]) -> bool:
        return not (self._companions and self._unmet_keys(self.pod, node, victims))

    def reasons(self, node: Node) -> Iterable[Reason]:
        if self.everywhere:
            yield Reason(UNKNOWN_NAMESPACE.rule, _UNCHECKABLE)
            return
        if unmet := self._unmet_keys(self.pod, node, ()):
            yield from islice(self._no_companion(node, unmet), MAX_NAMED)
        yield from self.own_reasons(node, "its own anti-affinity to")
        yield from self._repelled(node)

    @cached_property
    def _is_companion(self) -> Weigh:
        return weigher(self._query, self.view.namespaces)

    def _is_first(self) -> bool:
        """The first pod of a group that matches its own terms may start it anywhere."""
        return not any(self._companions.values()) and bool(self._is_companion(self.pod))

    def _unmet_keys(self, pod: Pod, node: Node, gone: Collection[Pod]) -> list[str]:
        """The topology keys by which the node has no companion for the pod, once `gone` have left it."""
        companions, labels = self._companions, node.labels
        lost = sum(map(self._is_companion, gone)) if companions else 0
        unmet = [key for key, counts in companions.items() if counts.get(labels.get(key), 0) <= lost]
        if unmet and len(unmet) == len(companions) and self._is_companion(pod):
            elsewhere = any(len(counts) > (labels.get(key) in counts) for key, counts in companions.items())
            if not elsewhere:  # the first pod of its group needs only the labels
                return [key for key in unmet if key not in labels]
        return unmet

    def _too_far(self, pod: Pod, node: Node) -> Iterator[Violation]:
        for key in self._unmet_keys(pod, node, [pod])[:MAX_NAMED]:
            problem, others = f"its node has no label {key}", []
            if key in node.labels:
                problem = f"{key}={node.labels[key]} has none"
                others = _besides(pod, self.neighbours.anywhere(self._query, tuple(self._companions)))
            yield Violation(pod, AFFINITY, f"must be near {self._wanted}, but {problem}", others, "elsewhere")

    def _too_near(self, pod: Pod, node: Node) -> Iterator[Violation]:
        exceeded = set(self.exceeded_without(pod, node))
        for term in filter(exceeded.__contains__, dict.fromkeys(pod.spec.anti_affinity)):
            key, domain = term.topology_key, node.labels[term.topology_key]
            if others := _besides(pod, self.neighbours.matching((term.selector,), key, domain)):
                shunned = term.selector.describe(pod.namespace)
                message = f"must keep away from {shunned}, but shares {key}={domain} with some"
                movers = [pod, *others]
                yield Violation(pod, ANTI_AFFINITY, message, others, "too near", False, len(others), movers)

    @cached_property
    def _wanted(self) -> str:
        return " and ".join(selector.describe(self.pod.namespace) for selector in self._query)

    def _others_ceilings(self) -> list[Ceiling]:
        """For other pods' anti-affinity. That of pending pods is included, as they may be nominated."""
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
        if other.spec not in self._against_us:
            self._against_us[other.spec] = Counter(term.topology_key for term in self._selecting_us(other))
        return self._against_us[other.spec][topology_key]

    @cached_property
    def _against_us(self) -> dict[Spec, Counter[str]]:
        """For each other pod asked about, how many of its terms select this one, by topology key."""
        return {}

    def _selecting_us(self, other: Pod) -> Iterator[Term]:
        selects = self.view.namespaces.selects
        return (term for term in other.spec.anti_affinity if selects(term.selector, self.pod))

    def _rests_on_unknown_namespace(self) -> bool:
        """Whether a node might pass only because the cache has yet to see some namespace's labels."""
        pod, view = self.pod, self.view
        attracting = [each for each in self._query if each.reads_namespace_labels]
        first = bool(attracting) and self._is_first()
        # Missing a companion only refuses nodes, unless the pod then seems to be the first.
        doubtful = [each for each in attracting if first or _selects_by_absence(each)]
        doubtful += [t.selector for t in pod.spec.anti_affinity if t.selector.reads_namespace_labels]
        if doubtful and (unknown := set(view.matches.namespaces()).difference(view.namespaces)):
            names = tuple(sorted(unknown))
            strangers = Sum(tuple(PodSelector(each.labels, names) for each in doubtful), (1,) * len(doubtful))
            if view.matches.count(strangers, None):
                return True
        if self._own_namespace_is_known():
            return False
        return first or any(
            selector.reads_namespace_labels and selector.labels and selector.labels.matches(pod.labels)
            for selector in (term.selector for term in view.repelling.candidates(pod))
        )

    def _own_namespace_is_known(self) -> bool:
        """A new pod in a namespace that was gone means that the namespace is back."""
        namespace = self.view.namespaces.get(self.pod.namespace)
        if namespace is None or not namespace.is_gone:
            return namespace is not None
        cached = self.view.table(PODS).get(self.pod.key)
        return cached is not None and cached.uid == self.pod.uid

    def _no_companion(self, node: Node, unmet: list[str]) -> Iterator[Reason]:
        unlabelled = [key for key in unmet if key not in node.labels]
        for key in unlabelled:
            yield Reason(AFFINITY, f"no label {key}, which its affinity to {self._wanted} needs")
        for key in () if unlabelled else unmet:
            where = "there" if self._companions[key] else "anywhere"
            summary = f"its affinity to {self._wanted}, by {key}: none runs {where}"
            yield Reason(AFFINITY, summary, domain_of(node, key))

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


def _besides(pod: Pod, pods: list[Pod]) -> list[Pod]:
    return [other for other in pods if other is not pod][:MAX_NAMED]


def _selects_by_absence(selector: PodSelector) -> bool:
    """Whether it may select a namespace only because we do not know that namespace's labels."""
    requirements = selector.namespace_selector.requirements if selector.namespace_selector else ()
    return any(each.matches({}) for each in requirements)


def _companions_query(pod: Pod) -> AllOf:
    """Only pods that match all the affinity terms count for any of them."""
    return tuple(dict.fromkeys(term.selector for term in pod.spec.affinity)) if pod.spec.affinity else ()
