"""DoNotSchedule topology spread constraints."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from heapq import nsmallest
from typing import NamedTuple

from extender.cluster.index.node_sets import NodeFilter, NodeSet
from extender.cluster.index.query import Query
from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import SERVICES
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.term import Spread
from extender.scheduling.neighbours import MAX_NAMED, by_domain, first_by_name
from extender.scheduling.rule import (
    Audited,
    Cycle,
    Enforced,
    Reason,
    Refusal,
    Refused,
    Room,
    Rule,
    Shortfall,
    Violation,
)
from extender.scheduling.spreading import constraints_of, count_in_domains, eligible_nodes, inclusion_filters
from extender.scheduling.triggers import Arrival, Departure, Edit, Trigger

NAME = "topologySpread"
SKEWED = Refusal(NAME, "node(s) didn't match pod topology spread constraints", resolvable=True)
UNLABELLED = Refusal(NAME, f"{SKEWED.message} (missing required label)")


class _DomainCounts(NamedTuple):
    constraint: Spread
    domains: Collection[str]
    """The domains of the eligible nodes."""
    counts: Mapping[str, int]
    """The matching pods in each of those domains. Empty domains are left out."""
    least: list[int]
    """The two lowest counts, so that one is left when a node's own domain is set aside."""
    itself: int
    """One if the constraint selects the pod."""


class TopologySpread(Rule):
    names = (NAME,)
    enforced = Enforced.IN_FULL_MODE
    audited = Audited.AS_DRIFT
    counts_pods = True
    compares_nodes = True
    checked_once = True
    scheduler_says = (SKEWED.message,)

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self._keys = dict.fromkeys(each.topology_key for each in constraints_of(cycle, hard=True)).keys()
        constraints, keys = _countable(cycle)
        self._counted = list(map(self._count, constraints, eligible_nodes(constraints, keys, cycle)))

    @staticmethod
    def applies(cycle: Cycle) -> object:
        return constraints_of(cycle, hard=True)

    @classmethod
    def audit(cls, running: Sequence[Pod], view: View, settings: Settings) -> Iterator[Violation]:
        """Each constraint is checked once for the nodes that it spans, however many pods have it."""
        seen: dict[NodeFilter, set[Spread]] = {}
        for pod in {pod.likeness: pod for pod in running}.values():
            constraints, keys = _countable(cycle := Cycle(pod, view, settings))
            filters = inclusion_filters(constraints, keys, cycle)
            done = {policies: seen.setdefault(wanted, set()) for policies, wanted in filters.items()}
            if any(each not in done[each.policies] for each in constraints):
                rule = cls(cycle)
                for counted in rule._counted:
                    if (constraint := counted.constraint) not in done[constraint.policies]:
                        done[constraint.policies].add(constraint)
                        yield from rule._present_skew(counted)

    @staticmethod
    def queries(cycle: Cycle) -> Iterable[Query]:
        return [(constraint.selector,) for constraint in _countable(cycle)[0]]

    @staticmethod
    def node_filters(cycle: Cycle) -> Iterable[NodeFilter]:
        return inclusion_filters(*_countable(cycle), cycle).values()

    @staticmethod
    def triggers(cycle: Cycle) -> Iterable[Trigger]:
        for constraint in constraints_of(cycle, hard=True):
            yield from (Arrival(constraint.selector), Departure(constraint.selector))
            if not cycle.pod.spec.spread:
                yield Edit(SERVICES)

    @property
    def topology_keys(self) -> Collection[str]:
        return self._keys

    def refused(self, names: Sequence[str]) -> Refused:
        topology, nominees = self.view.topology, self.view.nominees()
        for key in self._keys:
            if len(labelled := topology.domains(key)) < len(topology.nodes):
                yield UNLABELLED, set(names).difference(labelled) if labelled else names
                if not labelled:
                    return
        for constraint, _, counts, least, itself in self._counted:
            most = (least[0] if least else 0) + constraint.max_skew - itself
            if counts and max(counts.values()) > most:
                yield SKEWED, topology.over(names, constraint.topology_key, counts, most)
        if nominees:
            nominated = nominees.keys() & names
            yield SKEWED, [name for name in nominated if any(self._excesses(topology.nodes[name]))]

    def rooms(self, names: Sequence[str], sibling: Pod) -> Iterable[Room]:
        for constraint, domains, counts, least, itself in self._counted:
            most = (least[0] if least else 0) + constraint.max_skew
            if itself and constraint.counts_pods:
                left = {domain: most - counts.get(domain, 0) for domain in domains}
                yield Room(
                    SKEWED, constraint.topology_key, left, rises=len(domains) >= constraint.min_domains
                )
            else:
                full = (domain for domain, count in counts.items() if count + itself > most)
                yield Room(SKEWED, constraint.topology_key, dict.fromkeys(full, 0))

    def shortfalls(self, node: Node) -> Iterable[Shortfall]:
        for constraint, excess in self._excesses(node):
            yield Shortfall(excess, partial(self._counts_towards, constraint))

    def reasons(self, node: Node) -> Iterable[Reason]:
        for key in self._keys:
            if key not in node.labels:
                yield Reason(NAME, f"no label {key}, which its topology spread needs")
        for constraint, excess in self._excesses(node):
            key, selector = constraint.topology_key, constraint.selector
            nominees = [pod for pod in self.cycle.nominees(node.key) if self._selects(constraint, pod)]
            whom = selector.describe(self.pod.namespace)
            placed = self.neighbours.matching((selector,), key, node.labels[key])
            yield Reason(
                NAME,
                f"its spread of {whom}, by {key}, maxSkew {constraint.max_skew}",
                f"skew would be {constraint.max_skew + excess}",
                [*nominees, *placed][:MAX_NAMED],
            )

    def _excesses(self, node: Node) -> Iterator[tuple[Spread, int]]:
        """The constraints that the node would break, and by how many pods."""
        for constraint, domains, counts, least, itself in self._counted:
            domain = node.labels.get(constraint.topology_key)
            if domain is None or domain not in domains:
                continue
            # If this domain is the emptiest it always passes, so the limit rests on the others alone.
            count = counts.get(domain, 0)
            others = least[1:] if count == least[0] else least
            if not others:
                continue
            # The scheduler counts a nominated pod even for an empty selector.
            nominated = sum(self._selects(constraint, nominee) for nominee in self.cycle.nominees(node.key))
            excess = count + nominated + itself - others[0] - constraint.max_skew
            if excess > 0:
                yield constraint, excess

    def _present_skew(self, counted: _DomainCounts) -> Iterator[Violation]:
        constraint, _, counts, least, _ = counted
        key, most = constraint.topology_key, max(counts, key=lambda each: (counts[each], each), default="")
        if counts and (skew := counts[most] - least[0]) > constraint.max_skew:
            message = (
                f"has a skew of {skew} by {key}, above its maxSkew of {constraint.max_skew}: "
                f"{most} has {counts[most]} of its pods, and the emptiest domain {least[0]}"
            )
            crowds = by_domain(self.view.matches.matching((constraint.selector,)), self.view, key)
            excess = {
                d: over for d, count in counts.items() if (over := count - least[0] - constraint.max_skew) > 0
            }
            # Squared, so that a pod's leaving the fullest domain counts most.
            amount, movers = sum(over**2 for over in excess.values()), [p for d in excess for p in crowds[d]]
            yield Violation(
                self.pod,
                NAME,
                message,
                first_by_name(crowds[most]),
                of_workload=True,
                amount=amount,
                movers=movers,
            )

    def _counts_towards(self, constraint: Spread, pod: Pod) -> bool:
        return constraint.counts_pods and self._selects(constraint, pod)

    def _selects(self, constraint: Spread, pod: Pod) -> bool:
        return self.view.namespaces.selects(constraint.selector, pod)

    def _count(self, constraint: Spread, eligible: NodeSet) -> _DomainCounts:
        domains = eligible.domains(constraint.topology_key)
        counts = count_in_domains(constraint, eligible, self.view)
        empty = 2 if len(domains) < constraint.min_domains else min(len(domains) - len(counts), 2)
        least = [0] * empty + (nsmallest(2 - empty, counts.values()) if empty < 2 else [])
        return _DomainCounts(constraint, domains, counts, least, self._selects(constraint, self.pod))


def _countable(cycle: Cycle) -> tuple[Sequence[Spread], frozenset[str]]:
    """The constraints to count pods for, and their keys. If no node has some key, all nodes fail anyway."""
    constraints = constraints_of(cycle, hard=True)
    keys = frozenset([constraint.topology_key for constraint in constraints])
    return constraints if all(map(cycle.view.topology.domains, keys)) else (), keys
