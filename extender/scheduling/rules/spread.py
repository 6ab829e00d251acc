"""DoNotSchedule topology spread constraints."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from heapq import nsmallest
from typing import NamedTuple, Self

from extender.cluster.index.match_counts import Query
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.term import Spread
from extender.model.toleration import untolerated
from extender.scheduling.neighbours import MAX_NAMED, Neighbours
from extender.scheduling.rule import Cycle, Reason, Refusal, Refused, Rule, Shortfall
from extender.scheduling.triggers import Arrival, Departure, Trigger

NAME = "topologySpread"
SKEWED = Refusal(NAME, "node(s) didn't match pod topology spread constraints", resolvable=True)
UNLABELLED = Refusal(NAME, f"{SKEWED.message} (missing required label)")


class _Counted(NamedTuple):
    constraint: Spread
    counts: Mapping[str, int]
    """For every eligible domain, zeros included."""
    emptiest: list[str]
    """Two, so that one is left when a node's own domain is set aside."""
    itself: int
    """One if the constraint selects the pod."""


class TopologySpread(Rule):
    """Preparing it visits every node."""

    names = (NAME,)
    scheduler_says = (SKEWED.message,)

    def __init__(self, cycle: Cycle) -> None:
        super().__init__(cycle)
        self._keys = dict.fromkeys(constraint.topology_key for constraint in self.pod.spec.spread).keys()
        self._counted = [self._count(constraint) for constraint in self.pod.spec.spread]

    @classmethod
    def prepare(cls, cycle: Cycle) -> Self | None:
        return cls(cycle) if cycle.pod.spec.spread else None

    @staticmethod
    def queries(pod: Pod) -> Iterable[Query]:
        return [(constraint.selector,) for constraint in pod.spec.spread if _selects_some(constraint)]

    @staticmethod
    def triggers(pod: Pod) -> Iterable[Trigger]:
        for constraint in pod.spec.spread:
            yield from (Arrival(constraint.selector), Departure(constraint.selector))

    def refused(self, names: Sequence[str]) -> Refused:
        nodes = [self.view.nodes[name] for name in names]
        yield UNLABELLED, [node.key for node in nodes if not self._keys <= node.labels.keys()]
        yield SKEWED, [node.key for node in nodes if any(self._excesses(node))]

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
            placed = self._neighbours.matching((selector,), key, node.labels[key])
            yield Reason(
                NAME,
                f"its spread of {whom}, by {key}, maxSkew {constraint.max_skew}",
                f"skew would be {constraint.max_skew + excess}",
                [*nominees, *(pod for pod in placed if not pod.terminating)][:MAX_NAMED],
            )

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.view)

    def _excesses(self, node: Node) -> Iterator[tuple[Spread, int]]:
        """The constraints that the node would break, and by how many pods."""
        for constraint, counts, emptiest, itself in self._counted:
            domain = node.labels.get(constraint.topology_key)
            if domain is None or domain not in counts:
                continue
            # If this domain is the emptiest it always passes, so the limit rests on the others alone.
            others = [counts[other] for other in emptiest if other != domain]
            if len(counts) < constraint.min_domains:
                others = [0]
            if not others:
                continue
            # The scheduler counts a nominated pod even for an empty selector.
            nominated = sum(self._selects(constraint, nominee) for nominee in self.cycle.nominees(node.key))
            excess = counts[domain] + nominated + itself - others[0] - constraint.max_skew
            if excess > 0:
                yield constraint, excess

    def _counts_towards(self, constraint: Spread, pod: Pod) -> bool:
        return not pod.terminating and _selects_some(constraint) and self._selects(constraint, pod)

    def _selects(self, constraint: Spread, pod: Pod) -> bool:
        return self.view.namespaces.selects(constraint.selector, pod)

    def _count(self, constraint: Spread) -> _Counted:
        by_node: dict[str, int] = {}
        if _selects_some(constraint):
            by_node.update(self.view.matches.count((constraint.selector,), None))
            for pod in self.view.terminating():
                if self._selects(constraint, pod):
                    by_node[pod.node] -= 1
        eligible, domains = self._eligible(constraint), self.view.topology.domains(constraint.topology_key)
        counts = dict.fromkeys(map(domains.__getitem__, eligible), 0)
        for name in filter(eligible.__contains__, by_node):
            counts[domains[name]] += by_node[name]
        emptiest = nsmallest(2, counts, key=counts.__getitem__)
        return _Counted(constraint, counts, emptiest, self._selects(constraint, self.pod))

    def _eligible(self, constraint: Spread) -> Collection[str]:
        spec, nodes = self.pod.spec, self.view.nodes
        names = self.view.topology.labelled(
            spec.node_selector if constraint.honors_node_affinity else {}, self._keys
        )
        if constraint.honors_node_affinity and (affinity := spec.node_affinity):
            names = {name for name in names if affinity.matches(name, nodes[name].labels)}
        if constraint.honors_taints:
            tolerations = self.cycle.runtime.tolerations
            names = {name for name in names if not untolerated(nodes[name].taints, tolerations)}
        return names


def _selects_some(constraint: Spread) -> bool:
    """Unlike affinity, spread counts no pods for an empty selector."""
    return bool(constraint.selector.labels and constraint.selector.labels.requirements)
