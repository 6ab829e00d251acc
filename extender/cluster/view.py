"""The cluster as the rules see it. A view can be read and listened to, but not changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from itertools import count, takewhile
from typing import Any

from extender.cluster.debits import Debit
from extender.cluster.index.covering import C
from extender.cluster.index.devices import DeviceIndex
from extender.cluster.index.match_counts import Matches
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.node_sets import NodeSets
from extender.cluster.index.storage import StorageIndex
from extender.cluster.index.terms import Terms
from extender.cluster.index.topology import Topology
from extender.cluster.reservations import Reservation
from extender.model.budget import Budget
from extender.model.devices import PoolName
from extender.model.kinds import ALL_KINDS, BUDGETS, FINISHED_PODS, OWNERS, AnyKind, Kind, R
from extender.model.node import Node
from extender.model.owner import PodSet
from extender.model.pod import Pod
from extender.model.quantity import Amounts

KIND_OF: dict[type, AnyKind] = {kind.record: kind for kind in (*ALL_KINDS, FINISHED_PODS)}
"""By the class of its records, every kind that a view has a table for."""

_revisions = count(1)
"""Shared, so that an overlay's revisions and its base's can be compared."""


class View(ABC):
    """A reserved pod appears as placed. Whatever is returned is valid until the view next changes."""

    topology: Topology
    nodes: Mapping[str, Node]
    node_sets: NodeSets
    namespaces: Namespaces
    matches: Matches
    repelling: Terms
    """Placed pods' required anti-affinity."""
    attracting: Terms
    """Placed pods' required affinity."""
    preferring: Terms
    """Placed pods' preferred affinity and anti-affinity."""
    pending_repelling: Terms
    """Required anti-affinity of the pods that have no node yet."""
    storage: StorageIndex
    devices: DeviceIndex
    unread: Collection[AnyKind]
    """The kinds whose tables may lack objects: we may not list them, or a snapshot has none."""
    reservations: Mapping[str, Reservation]
    """By UID."""
    debits: Mapping[str, Mapping[str, Debit]]
    """By the budget's key, then by the victim's UID."""

    def __init__(self) -> None:
        self._revision = 0
        self._node_revisions: dict[str, int] = {}
        """Oldest first."""
        self._listeners: dict[AnyKind, list[Callable[[Any, Any], None]]] = {}

    @abstractmethod
    def table(self, kind: Kind[R]) -> Mapping[str, R]:
        """By key. Pods are as the API server has them, without reservations; see `current`."""

    @abstractmethod
    def current(self, key: str, uid: str) -> Pod | None:
        """The pod as the rules count it: on its reserved node, if it has one."""

    @abstractmethod
    def residents(self, node: str) -> Mapping[str, Pod]:
        """The pods on the node, by UID."""

    @abstractmethod
    def used(self, node: str) -> Amounts: ...

    @abstractmethod
    def unrequested(self, node: str) -> Amounts:
        """The sum of its residents' `Pod.unrequested`."""

    @abstractmethod
    def claim_users(self, claim: str) -> Collection[Pod]:
        """The placed pods that mount the claim."""

    @abstractmethod
    def takers(self, key: str | PoolName) -> Collection[Pod]:
        """The placed pods whose `allocations` have this ResourceClaim, or a device of this pool."""

    @abstractmethod
    def mounted(self, node: str) -> int:
        """An upper bound on the number of volumes that the node's pods attach."""

    @abstractmethod
    def nominees(self) -> Mapping[str, Collection[Pod]]:
        """Pending pods, by nominated node."""

    @abstractmethod
    def pending(self) -> Iterable[Pod]: ...

    @abstractmethod
    def priorities(self) -> Mapping[int, int]:
        """By priority, the number of placed pods."""

    @abstractmethod
    def covering(self, kind: Kind[C], pod: Pod) -> list[C]:
        """The Services, or the budgets, whose selectors match the pod."""

    def budgets_of(self, pod: Pod) -> list[Budget]:
        return self.covering(BUDGETS, pod)

    def controller_of(self, pod: Pod) -> PodSet | None:
        """None unless the controller is of one of the kinds in `OWNERS`."""
        kind, _, name = pod.owner.partition("/")
        return self.table(OWNERS[kind]).get(f"{pod.namespace}/{name}") if kind in OWNERS else None

    @property
    def revision(self) -> int:
        """Grows with every change. The store leaves out, and does not announce, changes to node images."""
        return self._revision

    def changed_nodes(self, since: int) -> list[str]:
        """The nodes that changed after that revision, or whose residents, nominees or devices did."""
        revisions = self._node_revisions
        return list(takewhile(lambda name: revisions[name] > since, reversed(revisions)))

    def subscribe(self, kind: Kind[R], listener: Callable[[R | None, R | None], None]) -> None:
        """The listener gets the record before and after each change. It must be quick, and only read.

        It gets neither if the change concerns the kind as a whole, as when it becomes read or unread.
        """
        self._listeners.setdefault(kind, []).append(listener)

    def _announce(self, kind: Kind[R], before: R | None, after: R | None, nodes: Iterable[str] = ()) -> None:
        self._revision = next(_revisions)
        for name in nodes:
            self._node_revisions.pop(name, None)
            if name in self.nodes:
                self._node_revisions[name] = self._revision
        self._tell(kind, before, after)

    def _tell(self, kind: Kind[R], before: R | None, after: R | None) -> None:
        for listener in self._listeners.get(kind, ()):
            listener(before, after)


def nodes_of(*pods: Pod | None) -> list[str]:
    """Where these pods take room."""
    return [pod.node or pod.nominated_node for pod in pods if pod]
