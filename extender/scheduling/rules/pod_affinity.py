"""Required pod affinity and anti-affinity, and max-per-domain.

Matching pods are counted once per pod; judging a node is then a few lookups.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from extender.cluster.index.counts import summed
from extender.cluster.index.match_counts import Query
from extender.cluster.store import Cluster
from extender.model.node import NAMESPACE_NAME_LABEL
from extender.model.pod import MAX_PER_DOMAIN, Pod
from extender.model.quantity import parse_integer
from extender.model.term import PodSelector, Term
from extender.scheduling.refusal import Refusal, Rule, Shortfall
from extender.util.text import quoted

NO_COMPANION = Refusal(Rule.POD_AFFINITY, "node(s) didn't match pod affinity rules")
REPELS = Refusal(Rule.POD_ANTI_AFFINITY, "node(s) didn't match pod anti-affinity rules", resolvable=True)
REPELLED = Refusal(
    Rule.POD_ANTI_AFFINITY, "node(s) didn't satisfy existing pods anti-affinity rules", resolvable=True
)
AT_CAP = Refusal(
    Rule.MAX_PER_DOMAIN, f"node(s) were in a domain at the pod's {MAX_PER_DOMAIN}", resolvable=True
)
UNKNOWN_NAMESPACE = Refusal(
    Rule.UNKNOWN_NAMESPACE,
    "node(s) couldn't be checked for pod anti-affinity: a namespace is not in the extender's cache",
)


class Ceiling(NamedTuple):
    """At most `limit` counted pods may be in a node's domain."""

    refusal: Refusal
    topology_key: str
    counts: Mapping[str, int]
    limit: int
    counted: Callable[[Pod], int]
    term: Term | None
    """The pod's own term, or None for the terms that other pods hold against it."""


def required_queries(pod: Pod) -> Iterator[Query]:
    """What `RequiredAffinity` counts for the pod's affinity and anti-affinity."""
    if pod.spec.affinity:
        yield companions_query(pod)
    for term in pod.spec.anti_affinity:
        yield (term.selector,)


def companions_query(pod: Pod) -> Query:
    """Only pods that match all the affinity terms count for any of them."""
    return tuple(dict.fromkeys(term.selector for term in pod.spec.affinity))


def capped_terms(pod: Pod) -> list[Term]:
    if MAX_PER_DOMAIN not in pod.annotations:
        return []
    return [term for term in pod.spec.preferences if term.weight < 0]


def interact(first: Pod, second: Pod, cluster: Cluster) -> bool:
    """Where one goes bears on where the other may or would rather go."""
    return any(
        cluster.namespaces.selects(term.selector, other)
        for owner, other in ((first, second), (second, first))
        for term in (*owner.spec.anti_affinity, *owner.spec.affinity, *owner.spec.preferences)
    )


class RequiredAffinity:
    """Valid until the cluster next changes. The pod must not be among the placed ones."""

    def __init__(self, pod: Pod, cluster: Cluster) -> None:
        self._pod = pod
        self._cluster = cluster
        self._occupancy = occupancy = cluster.occupancy
        self.everywhere: Refusal | None = None
        """Refuses every node."""
        self.ceilings = [self._own_ceiling(REPELS, term, 0) for term in pod.spec.anti_affinity]
        self.ceilings += self._others_ceilings()
        if MAX_PER_DOMAIN in pod.annotations:
            self._add_caps(pod.annotations[MAX_PER_DOMAIN])
        if self._rests_on_unknown_namespace():
            self.everywhere = UNKNOWN_NAMESPACE
        self._query = companions_query(pod)
        self.companions = {
            term.topology_key: occupancy.matches.count(self._query, term.topology_key)
            for term in pod.spec.affinity
        }
        """By topology key, the matching pods in each domain."""

    @property
    def applies(self) -> bool:
        """The pod takes part in a hard rule, its own or that of a placed or pending pod."""
        return bool(self.ceilings or self.companions or self.everywhere)

    def refused(self, names: Sequence[str]) -> Iterator[tuple[Refusal, Collection[str]]]:
        """The nodes that each rule refuses, unresolvable rules first. The nodes must all be known."""
        if self.everywhere:
            yield self.everywhere, names
            return
        topology = self._occupancy.topology
        # The first pod of a group that matches its own terms may start it anywhere.
        first = not any(self.companions.values()) and self._is_companion(self._pod)
        for key, counts in self.companions.items():
            lonely = (
                set(names).difference(topology.domains(key))
                if first
                else topology.outside(names, key, counts)
            )
            yield NO_COMPANION, lonely
        nominated = (
            self._occupancy.nominees.keys() & names if self.ceilings and self._occupancy.nominees else ()
        )
        for ceiling in self.ceilings:
            full = topology.within(names, ceiling.topology_key, ceiling.counts)
            if ceiling.limit:
                counts, domains = ceiling.counts, topology.domains(ceiling.topology_key)
                full = {name for name in full if counts[domains[name]] > ceiling.limit}
            if nominated:
                full.update(name for name in nominated if self.excess(ceiling, name) > 0)
            yield ceiling.refusal, full

    def shortfalls(self, node: str) -> list[Shortfall]:
        return [
            Shortfall(ceiling.refusal, excess, ceiling.counted)
            for ceiling in self.ceilings
            if (excess := self.excess(ceiling, node)) > 0
        ]

    def has_companions(self, node: str, evicted: Collection[Pod] = ()) -> bool:
        """Whether required affinity holds on the node once these pods have left it."""
        if not self.companions:
            return True
        labels = self._cluster.nodes[node].labels
        if not self.companions.keys() <= labels.keys():
            return False
        lost = sum(map(self._is_companion, evicted))
        left = [counts.get(labels[key], 0) - lost for key, counts in self.companions.items()]
        if all(left):
            return True
        elsewhere = any(len(counts) > (labels[key] in counts) for key, counts in self.companions.items())
        return not elsewhere and not any(left) and self._is_companion(self._pod)

    def _is_companion(self, pod: Pod) -> bool:
        return all(self._cluster.namespaces.selects(selector, pod) for selector in self._query)

    def excess(self, ceiling: Ceiling, node: str) -> int:
        domain = self._occupancy.topology.domains(ceiling.topology_key).get(node)
        if domain is None:
            return 0
        # Like the scheduler, count a nominated pod on its node alone, not across the domain.
        nominated = sum(map(ceiling.counted, self._occupancy.nominees_ahead_of(self._pod, node)))
        return ceiling.counts.get(domain, 0) + nominated - ceiling.limit

    def _own_ceiling(self, refusal: Refusal, term: Term, limit: int) -> Ceiling:
        counts = self._occupancy.matches.count((term.selector,), term.topology_key)
        counted = partial(self._cluster.namespaces.selects, term.selector)
        return Ceiling(refusal, term.topology_key, counts, limit, counted, term)

    def _others_ceilings(self) -> list[Ceiling]:
        by_key: dict[str, list[Mapping[str, int]]] = {}
        for index in (self._occupancy.repelling, self._occupancy.pending_repelling):
            for key, counts in index.domains_selecting(self._pod):
                by_key.setdefault(key, []).append(counts)
        return [
            Ceiling(REPELLED, key, summed(parts), 0, partial(self._terms_against_us, key), None)
            for key, parts in by_key.items()
        ]

    def _terms_against_us(self, topology_key: str, other: Pod) -> int:
        terms, selects = other.spec.anti_affinity, self._cluster.namespaces.selects
        return (
            sum(t.topology_key == topology_key and selects(t.selector, self._pod) for t in terms)
            if terms
            else 0
        )

    def _add_caps(self, annotation: str) -> None:
        cap, terms = parse_integer(annotation), capped_terms(self._pod)
        if cap is None or cap < 1:
            problem = f"is {quoted(annotation, 40)}, not a positive integer"
        elif not terms:
            problem = "has no preferred pod anti-affinity term to apply to"
        else:
            for term in terms:
                itself = self._cluster.namespaces.selects(term.selector, self._pod)
                self.ceilings.append(self._own_ceiling(AT_CAP, term, cap - itself))
            return
        self.everywhere = Refusal(Rule.MAX_PER_DOMAIN, f"node(s) were refused: {MAX_PER_DOMAIN} {problem}")

    def _rests_on_unknown_namespace(self) -> bool:
        pod, matches = self._pod, self._occupancy.matches
        for term in pod.spec.anti_affinity:
            if reads_namespace_labels(term.selector):
                strangers = PodSelector(term.selector.labels, matches.unknown_namespaces())
                if matches.count((strangers,), None):
                    return True
        return pod.namespace not in self._cluster.namespaces and any(
            reads_namespace_labels(selector) and selector.labels and selector.labels.matches(pod.labels)
            for selector in (held.term.selector for held in self._occupancy.repelling.candidates(pod))
        )


def reads_namespace_labels(selector: PodSelector) -> bool:
    by_label = selector.namespace_selector
    return by_label is not None and any(r.key != NAMESPACE_NAME_LABEL for r in by_label.requirements)
