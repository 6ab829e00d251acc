"""The cluster as we know it: what was watched, with our own reservations on top."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from extender.cluster.debits import Debits
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.occupancy import Occupancy
from extender.cluster.index.selector_index import SelectorIndex
from extender.cluster.reservations import Reservation, State
from extender.model.budget import Budget
from extender.model.flavor import Flavor
from extender.model.kinds import Kind, Record
from extender.model.node import Namespace, Node
from extender.model.pod import Pod
from extender.model.priority_class import PriorityClass
from extender.model.runtime_class import RuntimeClass

Listener = Callable[[Record | None, Record | None], None]
"""Called with the record before and after each change; a reserved pod appears as placed.
It must be quick and must not change the cluster."""


class Cluster:
    def __init__(self) -> None:
        self.namespaces = Namespaces()
        self.occupancy = Occupancy(self.namespaces)
        self.nodes: Mapping[str, Node] = self.occupancy.topology.nodes
        self.pods: dict[str, Pod] = {}
        """As watched, by `namespace/name`."""
        self.runtime_classes: dict[str, RuntimeClass] = {}
        self.priority_classes: dict[str, PriorityClass] = {}
        self.budgets: dict[str, Budget] = {}
        self.flavors: dict[str, Flavor] = {}
        self.reservations: dict[str, Reservation] = {}
        """By UID."""
        self.debits = Debits()
        self.revision = 0
        """Grows with every change."""
        self.listeners: list[Listener] = []
        self._budget_index: SelectorIndex[Budget] = SelectorIndex()
        self._tables: dict[type[Record], Any] = {
            Pod: self.pods,
            Node: self.nodes,
            Namespace: self.namespaces,
            RuntimeClass: self.runtime_classes,
            PriorityClass: self.priority_classes,
            Budget: self.budgets,
            Flavor: self.flavors,
        }

    def table(self, kind: Kind) -> Mapping[str, Record]:
        table: Mapping[str, Record] = self._tables[kind.record]
        return table

    def put(self, record: Record) -> None:
        if isinstance(record, Pod):
            self._put_pod(record)
        else:
            self._set(type(record), record.key, record)

    def delete(self, kind: Kind, key: str) -> None:
        if kind.record is Pod:
            self._delete_pod(key)
        else:
            self._set(kind.record, key, None)

    def budgets_of(self, pod: Pod) -> list[Budget]:
        return [b for b in self._budget_index.candidates(pod) if self.namespaces.selects(b.selector, pod)]

    def current(self, key: str, uid: str) -> Pod | None:
        """The pod as the indexes hold it."""
        if reservation := self.reservations.get(uid):
            return reservation.pod
        watched = self.pods.get(key)
        return watched if watched and watched.uid == uid else None

    def reserve(self, pod: Pod, node: str, state: State, now: float) -> Reservation:
        """Count a pending pod as placed, in place of any reservation that it had."""
        before = self.current(pod.key, pod.uid)
        reservation = self.reservations[pod.uid] = Reservation(pod.on(node), state, now)
        self._swap(before, reservation.pod)
        return reservation

    def release(self, reservation: Reservation) -> None:
        """Does nothing if the reservation has already ended."""
        pod = reservation.pod
        if self.reservations.get(pod.uid) is reservation:
            del self.reservations[pod.uid]
            self._swap(pod, self.current(pod.key, pod.uid))

    @contextmanager
    def without(self, pod: Pod) -> Iterator[None]:
        """Take the pod off its node, so that it is not judged against itself. Never await inside."""
        placed = self.current(pod.key, pod.uid)
        if placed is None or not placed.node:
            yield
            return
        self.occupancy.change(placed, -1)
        try:
            yield
        finally:
            self.occupancy.change(placed, 1)

    @contextmanager
    def with_nodes(self, nodes: Iterable[Node]) -> Iterator[None]:
        """For a moment, let these stand in for the cached nodes of the same names. Never await inside."""
        differing = {node.key: node for node in nodes if node != self.nodes.get(node.key)}
        cached = {name: self.nodes.get(name) for name in differing}
        for name, node in differing.items():
            self.occupancy.set_node(name, node)
        try:
            yield
        finally:
            for name, original in cached.items():
                self.occupancy.set_node(name, original)

    def _put_pod(self, pod: Pod) -> None:
        known = self.pods.get(pod.key)
        if pod.finished or (known and known.uid != pod.uid):
            self._delete_pod(pod.key)
        if pod.finished:
            return
        before = self.current(pod.key, pod.uid)
        self.pods[pod.key] = pod
        if pod.node:
            self.reservations.pop(pod.uid, None)
        elif reservation := self.reservations.get(pod.uid):
            reservation.pod = pod.on(reservation.pod.node)
        self._swap(before, self.current(pod.key, pod.uid))

    def _delete_pod(self, key: str) -> None:
        if watched := self.pods.pop(key, None):
            reservation = self.reservations.pop(watched.uid, None)
            self._swap(reservation.pod if reservation else watched, None)

    def _swap(self, before: Pod | None, after: Pod | None) -> None:
        if before:
            self.occupancy.change(before, -1)
        if after:
            self.occupancy.change(after, 1)
        self._tell(before, after)

    def _set(self, record_type: type[Record], key: str, after: Record | None) -> None:
        table = self._tables[record_type]
        before = table.get(key)
        if before == after:
            return
        namespace_labels = self.namespaces.labels_of(key)
        if record_type is Node:
            self.occupancy.set_node(key, after if isinstance(after, Node) else None)
        elif after is None:
            del table[key]
        else:
            table[key] = after
        if record_type is Namespace:
            self.occupancy.matches.namespace_relabelled(key, namespace_labels, self.namespaces.labels_of(key))
        if isinstance(before, Budget):
            self._budget_index.remove(before)
        if isinstance(after, Budget):
            self._budget_index.add(after, after.selector)
        self._tell(before, after)

    def _tell(self, before: Record | None, after: Record | None) -> None:
        self.revision += 1
        for listener in self.listeners:
            listener(before, after)
