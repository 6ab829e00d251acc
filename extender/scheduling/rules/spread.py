"""DoNotSchedule topology spread constraints."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from heapq import nsmallest
from typing import NamedTuple

from extender.cluster.store import Cluster
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.term import Spread
from extender.model.toleration import Toleration, untolerated
from extender.scheduling.refusal import Refusal, Rule, Shortfall
from extender.scheduling.rules.fit import selection_refusals

SKEWED = Refusal(
    Rule.TOPOLOGY_SPREAD, "node(s) didn't match pod topology spread constraints", resolvable=True
)
UNLABELLED = Refusal(Rule.TOPOLOGY_SPREAD, f"{SKEWED.message} (missing required label)")


class _Counted(NamedTuple):
    constraint: Spread
    counts: Mapping[str, int]
    """For every eligible domain, zeros included."""
    emptiest: list[str]
    """Two, so that one is left when a node's own domain is set aside."""


class TopologySpread:
    """Valid until the cluster next changes. Building it visits every node, if the pod has constraints."""

    def __init__(self, pod: Pod, cluster: Cluster, tolerations: tuple[Toleration, ...]) -> None:
        self._pod = pod
        self._cluster = cluster
        self._tolerations = tolerations
        self._keys = {constraint.topology_key for constraint in pod.spec.spread}
        self._counted = [self._count(constraint) for constraint in pod.spec.spread]

    def lacks_label(self, node: Node) -> bool:
        return not self._keys <= node.labels.keys()

    def shortfalls(self, node: Node) -> Iterator[Shortfall]:
        for constraint, excess in self.excesses(node):
            yield Shortfall(SKEWED, excess, partial(self._counts_towards, constraint))

    def excesses(self, node: Node) -> Iterator[tuple[Spread, int]]:
        """The constraints that the node would break, and by how many pods."""
        for constraint, counts, emptiest in self._counted:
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
            nominees = self._cluster.occupancy.nominees_ahead_of(self._pod, node.key)
            nominated = sum(self._selects(constraint, nominee) for nominee in nominees)
            itself = self._cluster.namespaces.selects(constraint.selector, self._pod)
            excess = counts[domain] + nominated + itself - others[0] - constraint.max_skew
            if excess > 0:
                yield constraint, excess

    def _counts_towards(self, constraint: Spread, pod: Pod) -> bool:
        return not pod.terminating and _selects_some(constraint) and self._selects(constraint, pod)

    def _selects(self, constraint: Spread, pod: Pod) -> bool:
        return self._cluster.namespaces.selects(constraint.selector, pod)

    def _count(self, constraint: Spread) -> _Counted:
        occupancy = self._cluster.occupancy
        by_node: dict[str, int] = {}
        if _selects_some(constraint):
            by_node.update(occupancy.matches.count((constraint.selector,), None))
            for pod in occupancy.terminating:
                if self._selects(constraint, pod):
                    by_node[pod.node] -= 1
        eligible, domains = self._eligible(constraint), occupancy.topology.domains(constraint.topology_key)
        counts = dict.fromkeys(map(domains.__getitem__, eligible), 0)
        for name in filter(eligible.__contains__, by_node):
            counts[domains[name]] += by_node[name]
        return _Counted(constraint, counts, nsmallest(2, counts, key=counts.__getitem__))

    def _eligible(self, constraint: Spread) -> Collection[str]:
        spec, nodes = self._pod.spec, self._cluster.nodes
        selector = spec.node_selector if constraint.honors_node_affinity else {}
        names = self._cluster.occupancy.topology.labelled(selector, self._keys)
        if constraint.honors_node_affinity and spec.node_affinity is not None:
            names = {name for name in names if not any(selection_refusals(spec, nodes[name]))}
        if constraint.honors_taints:
            names = {name for name in names if not untolerated(nodes[name].taints, self._tolerations)}
        return names


def _selects_some(constraint: Spread) -> bool:
    """Unlike affinity, spread counts no pods for an empty selector."""
    return bool(constraint.selector.labels and constraint.selector.labels.requirements)
