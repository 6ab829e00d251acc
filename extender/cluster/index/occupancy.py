"""Where pods are: every index over them, changed through one function with a sign."""

from collections.abc import Mapping

from extender.cluster.index.counts import bump, file_under
from extender.cluster.index.match_counts import MatchCounts
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.terms import TermIndex
from extender.cluster.index.topology import Topology
from extender.model.devices import PoolName
from extender.model.node import Namespace, Node
from extender.model.pod import Pod
from extender.model.quantity import Amounts


class Occupancy:
    """Like the scheduler, counts a pod towards domains only while its node exists.

    The owner of the topology and the namespaces must report each change that it has made to them.
    """

    def __init__(self, topology: Topology, namespaces: Namespaces) -> None:
        self._nodes = topology.nodes
        self.matches = MatchCounts(topology, namespaces)
        self.repelling = TermIndex(namespaces)
        self.attracting = TermIndex(namespaces)
        self.preferring = TermIndex(namespaces)
        self.pending_repelling = TermIndex(namespaces)
        self.pending: dict[str, Pod] = {}
        self.nominees: dict[str, set[Pod]] = {}
        self.priorities: dict[int, int] = {}
        self.claim_users: dict[str, set[Pod]] = {}
        self.takers: dict[str | PoolName, set[Pod]] = {}
        self.mounted: dict[str, int] = {}
        self._residents: dict[str, dict[str, Pod]] = {}
        self._used: dict[str, dict[str, int]] = {}
        self._unrequested: dict[str, dict[str, int]] = {}

    def residents(self, node: str) -> Mapping[str, Pod]:
        return self._residents.get(node, {})

    def used(self, node: str) -> Amounts:
        return self._used.get(node, {})

    def unrequested(self, node: str) -> Amounts:
        return self._unrequested.get(node, {})

    def change(self, pod: Pod, sign: int) -> None:
        if not pod.node:
            self._change_pending(pod, sign)
            return
        residents = self._residents.setdefault(pod.node, {})
        _list_by_uid(residents, pod, sign)
        if not residents:
            del self._residents[pod.node]
        _add_up(self._used, pod.node, pod.requests, sign)
        if pod.unrequested:
            _add_up(self._unrequested, pod.node, pod.unrequested, sign)
        if pod.mounts:
            bump(self.mounted, pod.node, sign * pod.mounts.count)
            for claim in pod.mounts.claims:
                file_under(self.claim_users, claim, pod, sign)
        for allocation in pod.allocations or ():
            file_under(self.takers, allocation.claim, pod, sign)
            for use in allocation.uses:
                file_under(self.takers, use.pool, pod, sign)
        bump(self.priorities, pod.spec.priority, sign)
        if node := self._nodes.get(pod.node):
            self._count(pod, node, sign)

    def node_changed(self, before: Node | None, after: Node | None) -> None:
        if before and after and before.labels == after.labels:
            return
        for node, sign in ((before, -1), (after, 1)):
            if node:
                for pod in self.residents(node.key).values():
                    self._count(pod, node, sign)

    def namespace_changed(self, before: Namespace | None, after: Namespace | None) -> None:
        if either := before or after:
            old, new = ((known or Namespace.bare(either.key)).labels for known in (before, after))
            self.matches.namespace_relabelled(either.key, old, new)

    def _count(self, pod: Pod, node: Node, sign: int) -> None:
        spec = pod.spec
        self.matches.change(pod, node.labels, sign)
        if spec.anti_affinity:
            self.repelling.change(pod, spec.anti_affinity, node.labels, sign)
        if spec.affinity:
            self.attracting.change(pod, spec.affinity, node.labels, sign)
        if spec.preferences:
            self.preferring.change(pod, spec.preferences, node.labels, sign)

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


def _add_up(by_node: dict[str, dict[str, int]], node: str, amounts: Amounts, sign: int) -> None:
    total = by_node.setdefault(node, {})
    for resource, amount in amounts.items():
        bump(total, resource, sign * amount)
    if not total:
        del by_node[node]
