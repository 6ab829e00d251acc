"""Where pods are: every index over them, changed through one function with a sign."""

from collections.abc import Mapping

from extender.cluster.index.counts import bump, file_under
from extender.cluster.index.match_counts import MatchCounts
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.terms import TermIndex
from extender.cluster.index.topology import Topology
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.quantity import Amounts


class Occupancy:
    """Like the scheduler, counts a pod towards domains only while its node exists."""

    def __init__(self, namespaces: Namespaces) -> None:
        self.topology = Topology()
        self.matches = MatchCounts(self.topology, namespaces)
        self.repelling = TermIndex(namespaces)
        """Placed pods' required anti-affinity."""
        self.attracting = TermIndex(namespaces)
        """Placed pods' required affinity."""
        self.preferring = TermIndex(namespaces)
        self.pending_repelling = TermIndex(namespaces)
        """Required anti-affinity of the pods that have no node yet."""
        self.pending: dict[str, Pod] = {}
        """By UID."""
        self.nominees: dict[str, set[Pod]] = {}
        self.terminating: set[Pod] = set()
        self.priorities: dict[int, int] = {}
        """How many placed pods have each."""
        self._residents: dict[str, dict[str, Pod]] = {}
        self._used: dict[str, dict[str, int]] = {}

    def residents(self, node: str) -> Mapping[str, Pod]:
        """By UID, reserved pods included."""
        return self._residents.get(node, {})

    def used(self, node: str) -> Amounts:
        return self._used.get(node, {})

    def nominees_ahead_of(self, pod: Pod, node: str) -> list[Pod]:
        """The pods for which the node holds room against this one."""
        priority = pod.spec.priority
        return [p for p in self.nominees.get(node, ()) if p.spec.priority >= priority and p.uid != pod.uid]

    def change(self, pod: Pod, sign: int) -> None:
        if not pod.node:
            self._change_pending(pod, sign)
            return
        residents = self._residents.setdefault(pod.node, {})
        used = self._used.setdefault(pod.node, {})
        _list_by_uid(residents, pod, sign)
        for resource, amount in pod.requests.items():
            bump(used, resource, sign * amount)
        if not residents:
            del self._residents[pod.node], self._used[pod.node]
        bump(self.priorities, pod.spec.priority, sign)
        if node := self.topology.nodes.get(pod.node):
            self._count(pod, node, sign)

    def set_node(self, name: str, node: Node | None) -> None:
        old = self.topology.nodes.get(name)
        moving = () if old and node and old.labels == node.labels else self.residents(name).values()
        for pod in moving:
            if old:
                self._count(pod, old, -1)
        self.topology.set(name, node)
        for pod in moving:
            if node:
                self._count(pod, node, 1)

    def _count(self, pod: Pod, node: Node, sign: int) -> None:
        spec = pod.spec
        self.matches.change(pod, node.labels, sign)
        if spec.anti_affinity:
            self.repelling.change(pod, spec.anti_affinity, node.labels, sign)
        if spec.affinity:
            self.attracting.change(pod, spec.affinity, node.labels, sign)
        if spec.preferences:
            self.preferring.change(pod, spec.preferences, node.labels, sign)
        if pod.terminating:
            (self.terminating.add if sign > 0 else self.terminating.remove)(pod)

    def _change_pending(self, pod: Pod, sign: int) -> None:
        _list_by_uid(self.pending, pod, sign)
        self.pending_repelling.change(pod, pod.spec.anti_affinity, {}, sign)
        if pod.nominated_node:
            file_under(self.nominees, pod.nominated_node, pod, sign)


def _list_by_uid(pods: dict[str, Pod], pod: Pod, sign: int) -> None:
    if sign > 0:
        pods[pod.uid] = pod
    else:
        pods.pop(pod.uid, None)
