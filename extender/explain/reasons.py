"""Turns refusals into reasons for people: which term, whose it is, and which pods are in the way.

`Placement` alone decides whether a node is refused. This only finds the words.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from extender.model.node import Node
from extender.model.pod import MAX_PER_DOMAIN, Pod
from extender.model.quantity import format_amount
from extender.model.selector import NodeTerm
from extender.model.term import Term
from extender.scheduling.neighbours import MAX_NAMED, Neighbours, by_domain
from extender.scheduling.placement import Placement
from extender.scheduling.refusal import Refusal, Rule
from extender.scheduling.rules.fit import CORDONED, PORT_TAKEN, WRONG_AFFINITY, WRONG_LABELS, lack_of
from extender.scheduling.rules.pod_affinity import AT_CAP, NO_COMPANION, REPELLED, REPELS, companions_query
from extender.scheduling.rules.spread import SKEWED, UNLABELLED


class Reason(NamedTuple):
    rule: Rule
    summary: str
    """The same for every node refused this way."""
    detail: str = ""
    """What is particular to the node."""
    pods: Sequence[Pod] = ()
    """Those without a node are nominated to this one."""


class Blame:
    """Valid as long as the placement is."""

    def __init__(self, placement: Placement) -> None:
        self._placement = placement
        self._pod = placement.pod
        self._cluster = placement.cluster
        self._occupancy = placement.cluster.occupancy
        self._neighbours = Neighbours(placement.cluster)
        self._repelling = cache(self._holders_by_term)
        self._describe = cache(self._described)
        self._lacking = {lack_of(resource): resource for resource in self._pod.spec.requests}
        self._explainers = {
            REPELS: self._repels,
            AT_CAP: self._at_cap,
            REPELLED: self._repelled,
            NO_COMPANION: self._no_companion,
            SKEWED: self._skewed,
            UNLABELLED: self._unlabelled,
            PORT_TAKEN: self._port_taken,
            WRONG_LABELS: self._wrong_labels,
            WRONG_AFFINITY: self._wrong_affinity,
        }

    def reasons(self, node: Node, refusal: Refusal) -> list[Reason]:
        if refusal in self._explainers:
            return list(self._explainers[refusal](node))
        if refusal in self._lacking:
            return [self._no_room(node, self._lacking[refusal])]
        if refusal == CORDONED:
            return [Reason(refusal.rule, "cordoned")]
        words = refusal.message.removeprefix("node(s) ").removeprefix("were refused: ").removeprefix("had ")
        return [Reason(refusal.rule, words)]

    def _repels(self, node: Node) -> Iterator[Reason]:
        return self._over_ceiling(node, REPELS, "its own anti-affinity to")

    def _at_cap(self, node: Node) -> Iterator[Reason]:
        return self._over_ceiling(
            node, AT_CAP, f"its max-per-domain of {self._pod.annotations[MAX_PER_DOMAIN]} for"
        )

    def _over_ceiling(self, node: Node, refusal: Refusal, whose: str) -> Iterator[Reason]:
        affinity = self._placement.affinity
        for ceiling in affinity.ceilings:
            if ceiling.refusal == refusal and ceiling.term and affinity.excess(ceiling, node.key) > 0:
                key = ceiling.topology_key
                placed = self._neighbours.matching((ceiling.term.selector,), key, node.labels[key])
                pods = [*filter(ceiling.counted, self._nominees(node)), *placed][:MAX_NAMED]
                yield Reason(
                    refusal.rule, f"{whose} {self._describe(ceiling.term)}", _domain(node, key), pods
                )

    def _repelled(self, node: Node) -> Iterator[Reason]:
        found: dict[Term, list[Pod]] = {}
        for nominee in self._nominees(node):
            for term in dict.fromkeys(nominee.spec.anti_affinity):
                if term.topology_key in node.labels and self._cluster.namespaces.selects(
                    term.selector, self._pod
                ):
                    found.setdefault(term, []).append(nominee)
        for key, domains in self._repelling().items():
            for term, owners in domains.get(node.labels.get(key), ()):
                found.setdefault(term, []).extend(owners)
        for term, pods in found.items():
            summary = f"other pods' anti-affinity to {self._describe(term)}"
            yield Reason(REPELLED.rule, summary, _domain(node, term.topology_key), pods[:MAX_NAMED])

    def _holders_by_term(self) -> dict[str, dict[str | None, list[tuple[Term, list[Pod]]]]]:
        """By topology key and domain, the terms against the pod and who holds them there."""
        found: dict[str, dict[str | None, list[tuple[Term, list[Pod]]]]] = {}
        for held in sorted(
            self._occupancy.repelling.selecting(self._pod), key=lambda h: self._describe(h.term)
        ):
            key, owners = held.term.topology_key, sorted(held.owners, key=lambda pod: pod.key)
            for domain, pods in by_domain(owners, self._cluster, key).items():
                terms = found.setdefault(key, {}).setdefault(domain, [])
                if len(terms) < MAX_NAMED:
                    terms.append((held.term, pods[:MAX_NAMED]))
        return found

    def _no_companion(self, node: Node) -> Iterator[Reason]:
        companions = self._placement.affinity.companions
        wanted = " and ".join(
            selector.describe(self._pod.namespace) for selector in companions_query(self._pod)
        )
        unlabelled = [key for key in companions if key not in node.labels]
        for key in unlabelled:
            yield Reason(Rule.POD_AFFINITY, f"no label {key}, which its affinity to {wanted} needs")
        for key, counts in () if unlabelled else companions.items():
            if node.labels[key] not in counts:
                where = "there" if counts else "anywhere"
                summary = f"its affinity to {wanted}, by {key}: none runs {where}"
                yield Reason(Rule.POD_AFFINITY, summary, _domain(node, key))

    def _skewed(self, node: Node) -> Iterator[Reason]:
        for constraint, excess in self._placement.spread.excesses(node):
            key, selector = constraint.topology_key, constraint.selector
            nominees = [
                pod for pod in self._nominees(node) if self._cluster.namespaces.selects(selector, pod)
            ]
            placed = self._neighbours.matching((selector,), key, node.labels[key])
            spread = selector.describe(self._pod.namespace)
            yield Reason(
                Rule.TOPOLOGY_SPREAD,
                f"its spread of {spread}, by {key}, maxSkew {constraint.max_skew}",
                f"skew would be {constraint.max_skew + excess}",
                [*nominees, *(pod for pod in placed if not pod.terminating)][:MAX_NAMED],
            )

    def _unlabelled(self, node: Node) -> Iterator[Reason]:
        for key in dict.fromkeys(constraint.topology_key for constraint in self._pod.spec.spread):
            if key not in node.labels:
                yield Reason(Rule.TOPOLOGY_SPREAD, f"no label {key}, which its topology spread needs")

    def _port_taken(self, node: Node) -> Iterator[Reason]:
        others = [*self._nominees(node), *self._occupancy.residents(node.key).values()]
        for port in dict.fromkeys(self._pod.spec.host_ports):
            if owners := [pod for pod in others if any(map(port.clashes, pod.spec.host_ports))]:
                yield Reason(Rule.HOST_PORTS, f"host port {port.port}/{port.protocol} is taken", pods=owners)

    def _wrong_labels(self, node: Node) -> Iterator[Reason]:
        for key, wanted in self._pod.spec.node_selector.items():
            if node.labels.get(key) != wanted:
                has = f"has {key}={node.labels[key]}" if key in node.labels else ""
                yield Reason(Rule.NODE_SELECTOR, f"its node selector needs {key}={wanted}", has)

    def _wrong_affinity(self, _node: Node) -> Iterator[Reason]:
        wanted = "; or ".join(map(_node_term, self._pod.spec.node_affinity or ())) or _EMPTY_TERM
        yield Reason(Rule.NODE_AFFINITY, f"its node affinity needs {wanted}")

    def _no_room(self, node: Node, resource: str) -> Reason:
        nominees = [pod for pod in self._nominees(node) if pod.requests.get(resource)]
        total = node.allocatable.get(resource, 0)
        taken = self._occupancy.used(node.key).get(resource, 0) + sum(p.requests[resource] for p in nominees)
        needs = format_amount(resource, self._pod.spec.requests[resource])
        return Reason(
            Rule.RESOURCES,
            "too many pods" if resource == "pods" else f"insufficient {resource}: it needs {needs}",
            f"{format_amount(resource, max(total - taken, 0))} of {format_amount(resource, total)} free",
            nominees,
        )

    def _nominees(self, node: Node) -> list[Pod]:
        return sorted(self._occupancy.nominees_ahead_of(self._pod, node.key), key=lambda pod: pod.key)

    def _described(self, term: Term) -> str:
        return f"{term.selector.describe(self._pod.namespace)}, by {term.topology_key}"


_EMPTY_TERM = "an empty term, which no node matches"


def _node_term(term: NodeTerm) -> str:
    return ", ".join(map(str, (*term.expressions, *term.fields))) or _EMPTY_TERM


def _domain(node: Node, topology_key: str) -> str:
    domain = node.labels[topology_key]
    return "" if domain == node.key else f"{topology_key.rpartition('/')[2]}={domain}"
