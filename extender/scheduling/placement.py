"""The rules put together: those that `filter` enforces, and all that decide whether a pod fits.

Both classes are valid until the cluster next changes. A pod that is placed or reserved must be
judged inside `cluster.without(pod)`.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from extender.cluster.store import Cluster
from extender.config import Settings
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.refusal import Refusal, Rule, Shortfall
from extender.scheduling.rules.fit import room_shortfalls, selection_refusals, taint_refusals
from extender.scheduling.rules.pod_affinity import RequiredAffinity, required_queries
from extender.scheduling.rules.runtime_class import runtime_of
from extender.scheduling.rules.spread import UNLABELLED, TopologySpread

UNKNOWN_NODE = Refusal(Rule.UNKNOWN_NODE, "node(s) were not in the extender's cache")


def warm_up(pod: Pod, cluster: Cluster) -> Iterator[None]:
    """Count what the pod's terms need in slices, so that judging it afterwards is quick."""
    matches = cluster.occupancy.matches
    for query in required_queries(pod):
        yield from matches.warm(query)
    yield from warm_up_scores(pod, cluster)


def warm_up_scores(pod: Pod, cluster: Cluster) -> Iterator[None]:
    for term in pod.spec.preferences:
        yield from cluster.occupancy.matches.warm((term.selector,))


class OwnRules:
    """Pod affinity and anti-affinity, max-per-domain and the RuntimeClass."""

    def __init__(self, pod: Pod, cluster: Cluster, settings: Settings) -> None:
        self.pod = pod
        self.cluster = cluster
        self.affinity = RequiredAffinity(pod, cluster)
        self.runtime = runtime_of(pod, cluster, settings.runtime_classes)

    def refused(self, names: Sequence[str]) -> Iterator[tuple[Refusal, Collection[str]]]:
        """The nodes that each rule refuses, unresolvable rules first."""
        if not (self.affinity.applies or self.runtime.name):
            return
        yield from self.runtime.refused(self.cluster, names)
        nodes = self.cluster.nodes
        if not self.cluster.occupancy.topology.names.issuperset(names):
            yield UNKNOWN_NODE, [name for name in names if name not in nodes]
            names = [name for name in names if name in nodes]
        yield from self.affinity.refused(names)

    def first_refused(self, names: Sequence[str]) -> list[tuple[Refusal, set[str]]]:
        """Like `refused`, with each node under its first reason only."""
        groups: list[tuple[Refusal, set[str]]] = []
        for refusal, refused in self.refused(names):
            if fresh := set(refused).difference(*(earlier for _, earlier in groups)):
                groups.append((refusal, fresh))
        return groups

    def first_refusals(self, names: Sequence[str]) -> dict[str, Refusal]:
        """One reason for each refused node."""
        refusals: dict[str, Refusal] = {}
        for refusal, refused in self.first_refused(names):
            refusals.update(dict.fromkeys(refused, refusal))
        return refusals

    def passing(self, names: Sequence[str]) -> list[str]:
        refusals = self.first_refusals(names)
        return [name for name in names if name not in refusals]


class Placement(OwnRules):
    """Our rules and the scheduler's, except for what is in `pod.spec.unchecked`."""

    def __init__(self, pod: Pod, cluster: Cluster, settings: Settings) -> None:
        super().__init__(pod, cluster, settings)
        self.spread = TopologySpread(pod, cluster, self.runtime.tolerations)

    def feasible(self, names: Iterable[str] | None = None) -> Iterator[str]:
        """Lazily, the known nodes that the pod fits."""
        return filter(self.scheduler_accepts, self.passing(self._known(names)))

    def scheduler_accepts(self, name: str) -> bool:
        node = self.cluster.nodes[name]
        return not any(self.node_refusals(node)) and not any(self.room_shortfalls(node))

    def all_refusals(self, names: Iterable[str] | None = None) -> dict[str, list[Refusal]]:
        """Every reason, for each known node that is refused."""
        known = self._known(names)
        found: dict[str, list[Refusal]] = {}
        for name in known:
            node = self.cluster.nodes[name]
            if refusals := [*self.node_refusals(node), *(s.refusal for s in self.room_shortfalls(node))]:
                found[name] = list(dict.fromkeys(refusals))
        for refusal, refused in self.refused(known):
            # The scheduler's check of the same taints has already named the taint.
            for name in refused if refusal.rule is not Rule.TAINTS else ():
                if refusal not in found.setdefault(name, []):
                    found[name].append(refusal)
        return found

    def node_refusals(self, node: Node) -> Iterator[Refusal]:
        """The scheduler's reasons that no eviction cures."""
        yield from taint_refusals(self.runtime.tolerations, node)
        yield from selection_refusals(self.pod.spec, node)
        if self.pod.spec.spread and self.spread.lacks_label(node):
            yield UNLABELLED

    def room_shortfalls(self, node: Node) -> Iterator[Shortfall]:
        """The scheduler's reasons that evictions might cure."""
        yield from room_shortfalls(self.pod, node, self.cluster)
        if self.pod.spec.spread:
            yield from self.spread.shortfalls(node)

    def _known(self, names: Iterable[str] | None) -> list[str]:
        nodes = self.cluster.nodes
        return list(nodes if names is None else filter(nodes.__contains__, names))
