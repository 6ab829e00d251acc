"""The cluster as we know it: what was watched, with our own reservations on top.

The reply to a write can arrive before the watch's events for it. A record from a reply is therefore
kept until the watch has reached its version, so that no record ever goes back to an earlier one.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic

from msgspec.structs import replace

from extender.cluster.debits import Debits
from extender.cluster.index.covering import COVERING_KINDS, C, CoveringIndex
from extender.cluster.index.devices import INDEXED_DEVICES, DeviceIndex
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.node_sets import NodeSets
from extender.cluster.index.occupancy import Occupancy
from extender.cluster.index.outsized import OutsizedPods
from extender.cluster.index.storage import INDEXED_STORAGE, StorageIndex
from extender.cluster.index.topology import Topology
from extender.cluster.reservations import Event, Reservation, next_state
from extender.cluster.view import KIND_OF, View, nodes_of
from extender.model.devices import PoolName
from extender.model.kinds import NAMESPACES, NODES, PODS, AnyKind, Kind, R, Record
from extender.model.membership import FinishedPod
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.quantity import Amounts


@dataclass(slots=True)
class _Table(Generic[R]):
    records: dict[str, R]
    set: Callable[[str, R | None], None]
    observed: int = 0
    """The watch has delivered everything up to this resource version."""
    ahead: dict[str, int] = field(default_factory=dict)
    """The versions of the records that are newer than that."""
    awaited: list[tuple[int, Callable[[], object]]] = field(default_factory=list)


class Store(View):
    reservations: dict[str, Reservation]
    debits: Debits
    unread: set[AnyKind]

    def __init__(self) -> None:
        super().__init__()
        self.topology, self.namespaces = Topology(), Namespaces()
        self.nodes, self.node_sets = self.topology.nodes, NodeSets(self.topology)
        self.pods: dict[str, Pod] = {}
        self.reservations, self.debits = {}, Debits()
        self._kept: dict[str, Pod] = {}
        """By UID, pending pods as nominated to the node where we keep room for them."""
        self._occupancy = occupancy = Occupancy(self.topology, self.namespaces)
        self.matches, self.repelling = occupancy.matches, occupancy.repelling
        self.attracting, self.preferring = occupancy.attracting, occupancy.preferring
        self.pending_repelling = occupancy.pending_repelling
        self._tables: dict[type, _Table[Any]] = {
            record: _Table({}, partial(self._set, kind)) for record, kind in KIND_OF.items()
        }
        self._tables[NAMESPACES.record].records = self.namespaces
        self._tables[Node] = _Table(self.topology.nodes, self._set_node)
        self._tables[Pod] = _Table(self.pods, self._set_pod)
        self.subscribe(NAMESPACES, occupancy.namespace_changed)
        outsized = OutsizedPods(occupancy.matches.drop_outsized, self.node_sets.drop_outsized)
        self.subscribe(PODS, outsized.pod_changed)
        self._covering = {kind: CoveringIndex[Any]() for kind in COVERING_KINDS}
        for kind, index in self._covering.items():
            self.subscribe(kind, index.changed)
        self.storage, self.devices, self.unread = StorageIndex(), DeviceIndex(), set()
        for kind in INDEXED_STORAGE:
            self.subscribe(kind, self.storage.changed)

    def table(self, kind: Kind[R]) -> Mapping[str, R]:
        return self._tables[kind.record].records

    def current(self, key: str, uid: str) -> Pod | None:
        if reservation := self.reservations.get(uid):
            return reservation.pod
        return self._kept.get(uid) or self.watched(key, uid)

    def watched(self, key: str, uid: str) -> Pod | None:
        """The pod as the API server has it, without our reservation."""
        watched = self.pods.get(key)
        return watched if watched and watched.uid == uid else None

    def residents(self, node: str) -> Mapping[str, Pod]:
        return self._occupancy.residents(node)

    def used(self, node: str) -> Amounts:
        return self._occupancy.used(node)

    def unrequested(self, node: str) -> Amounts:
        return self._occupancy.unrequested(node)

    def claim_users(self, claim: str) -> Collection[Pod]:
        return self._occupancy.claim_users.get(claim, ())

    def takers(self, key: str | PoolName) -> Collection[Pod]:
        return self._occupancy.takers.get(key, ())

    def mounted(self, node: str) -> int:
        return self._occupancy.mounted.get(node, 0)

    def nominees(self) -> Mapping[str, Collection[Pod]]:
        return self._occupancy.nominees

    def pending(self) -> Iterable[Pod]:
        return self._occupancy.pending.values()

    def pending_pod(self, uid: str) -> Pod | None:
        return self._occupancy.pending.get(uid)

    def priorities(self) -> Mapping[int, int]:
        return self._occupancy.priorities

    def covering(self, kind: Kind[C], pod: Pod) -> list[C]:
        return self._covering[kind].covering(pod)

    def put(self, record: Record, version: int | None = None) -> None:
        """`version` is that of the event or list. What comes from a file has none, and always applies."""
        self._apply(self._tables[type(record)], record.key, record, version)

    def delete(self, kind: AnyKind, key: str, version: int | None = None) -> None:
        self._apply(self._tables[kind.record], key, None, version)

    def set_read(self, kind: AnyKind, read: bool) -> None:
        if read == (kind in self.unread):
            self.unread.symmetric_difference_update([kind])
            self._announce(kind, None, None)

    def put_written(self, record: Record, version: int) -> None:
        """Show the reply to a write at once, unless something as new is here already."""
        table = self._tables[type(record)]
        if version > max(table.observed, table.ahead.get(record.key, 0)):
            table.ahead[record.key] = version
            table.set(record.key, record)

    def is_ahead_of(self, kind: AnyKind, key: str, version: int | None) -> bool:
        """Whether the record is already newer than an event of this version, which need not be parsed."""
        return version is not None and version <= self._tables[kind.record].ahead.get(key, -1)

    def begin_relist(self, kind: AnyKind, version: int) -> None:
        """A list that is older than what we have observed comes from a restored etcd, and is the truth."""
        table = self._tables[kind.record]
        if version < table.observed:
            table.observed = 0
            table.ahead.clear()

    def observe(self, kind: AnyKind, version: int) -> None:
        """Note that every change to this kind up to the version has been applied."""
        table = self._tables[kind.record]
        table.observed = max(table.observed, version)
        for key in [key for key, written in table.ahead.items() if written <= version]:
            del table.ahead[key]
        for reached in [entry for entry in table.awaited if entry[0] <= version]:
            table.awaited.remove(reached)
            reached[1]()

    def observed(self, kind: AnyKind) -> int:
        return self._tables[kind.record].observed

    def when_observed(self, kind: AnyKind, version: int, callback: Callable[[], object]) -> None:
        self._tables[kind.record].awaited.append((version, callback))
        self.observe(kind, self.observed(kind))

    def reserve(self, pod: Pod, node: str, event: Event, now: float) -> Reservation:
        """Count a pending pod as placed, in place of any reservation that it had."""
        earlier = self.reservations.get(pod.uid)
        reservation = Reservation(pod.on(node), next_state(earlier.state if earlier else None, event), now)
        reservation.may_land_until = earlier.may_land_until if earlier else 0.0
        before = self.current(pod.key, pod.uid)
        self.reservations[pod.uid] = reservation
        self._kept.pop(pod.uid, None)
        self._swap(before, reservation.pod)
        return reservation

    def keep_room(self, pod: Pod, node: str) -> bool:
        """Count a pending pod as nominated to the node, or with no node stop. False if it is not pending."""
        watched, before = self.watched(pod.key, pod.uid), self.current(pod.key, pod.uid)
        if watched is None or before is None or before.node or watched.terminating:
            return False
        self._kept.pop(pod.uid, None)
        if node:
            self._kept[pod.uid] = replace(watched, nominated_node=node)
        if (after := self.current(pod.key, pod.uid)) is not before:
            self._swap(before, after)
        return True

    def is_live(self, reservation: Reservation) -> bool:
        return self.reservations.get(reservation.pod.uid) is reservation

    def advance(self, reservation: Reservation, event: Event, now: float) -> None:
        """Does nothing if the reservation has ended or been replaced."""
        if self.is_live(reservation) and reservation.step(event, now):
            pod = self.reservations.pop(reservation.pod.uid).pod
            self._swap(pod, self.current(pod.key, pod.uid))

    def drop_unused_tallies(self) -> None:
        self._occupancy.matches.drop_unused()

    def _apply(self, table: _Table[Any], key: str, record: Record | None, version: int | None) -> None:
        if version is None or version > table.ahead.get(key, -1):
            table.set(key, record)

    def _set(self, kind: Kind[R], key: str, after: R | None) -> None:
        records = self._tables[kind.record].records
        before = records.get(key)
        if before != after:
            if after is None:
                del records[key]
            else:
                records[key] = after
            self._announce(
                kind, before, after, self.devices.changed(before, after) if kind in INDEXED_DEVICES else ()
            )

    def _set_node(self, name: str, after: Node | None) -> None:
        before = self.nodes.get(name)
        if before == after:
            return
        self.topology.set(name, after)
        # Every pull changes a node's images. That is no reason to wake a pod or to judge the node again.
        if not (after and after.fits_same_pods_as(before)):
            self.node_sets.node_changed(name)
            self._occupancy.node_changed(before, after)
            self._announce(NODES, before, after, [name])

    def _set_pod(self, key: str, pod: Pod | None) -> None:
        known = self.pods.get(key)
        if known and (pod is None or pod.finished or pod.uid != known.uid):
            before = self.current(key, known.uid)
            del self.pods[key]
            self.reservations.pop(known.uid, None)
            self._kept.pop(known.uid, None)
            self._swap(before, None)
        if pod and pod.finished and pod.membership and pod.flavor and not pod.terminating:  # from a file
            self.put(FinishedPod(key, pod.membership, pod.flavor))
        if pod is None or pod.finished:
            return
        before = self.current(key, pod.uid)
        self.pods[key] = pod
        if (kept := self._kept.pop(pod.uid, None)) and not (pod.node or pod.terminating):
            self._kept[pod.uid] = replace(pod, nominated_node=kept.nominated_node)
        if pod.node:
            self.reservations.pop(pod.uid, None)
        elif reservation := self.reservations.get(pod.uid):
            reservation.pod = pod.on(reservation.pod.node)
        self._swap(before, self.current(key, pod.uid))

    def _swap(self, before: Pod | None, after: Pod | None) -> None:
        if before:
            self._occupancy.change(before, -1)
        if after:
            self._occupancy.change(after, 1)
        self._announce(PODS, before, after, nodes_of(before, after))
