"""A what-if: a transaction on a view of the cluster.

`Overlay(view)` forks any view in constant time. Change the fork, then commit it to the overlay that it came
from, or just drop it. Nothing is ever committed to the store.

Pod indexes are layered: the base's counts, plus `_added`, less `_removed`. The base counts a pod under its
own node and namespace labels, so when those differ here, the pod is put in both layers. The indexes of nodes,
namespaces, storage and devices are shared with the base until the first change to them.
"""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import Any

from extender.cluster.debits import Debit, Debits
from extender.cluster.index.counts import summed
from extender.cluster.index.covering import COVERING_KINDS, C, CoveringIndex
from extender.cluster.index.devices import INDEXED_DEVICES
from extender.cluster.index.layered import LayeredMatches, LayeredTable, LayeredTerms
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.node_sets import NodeSets
from extender.cluster.index.occupancy import Occupancy
from extender.cluster.index.storage import INDEXED_STORAGE
from extender.cluster.view import KIND_OF, View, nodes_of
from extender.model.devices import PoolName
from extender.model.kinds import BUDGETS, NAMESPACES, NODES, PODS, AnyKind, Kind, R, Record
from extender.model.node import Namespace, Node
from extender.model.pod import Pod
from extender.model.quantity import Amounts
from extender.model.selector import Selector
from extender.model.term import PodSelector
from extender.util.errors import IllegalStep


class Overlay(View):
    """Valid until its base next changes, unless it follows the base.

    `put` and `delete` change objects of any kind. `add` and `remove` change only where a pod counts, as a
    reservation does in the store: they go by UID, and leave the table of pods alone.
    """

    def __init__(self, base: View) -> None:
        super().__init__()
        self._base = base
        self._begin()

    def fork(self) -> "Overlay":
        return Overlay(self)

    def commit(self) -> None:
        """Make the same changes to the base, whose listeners hear of them. This overlay is then empty."""
        base = self._base
        if not isinstance(base, Overlay):
            raise IllegalStep("a what-if cannot be committed to the store")
        for kind, changes in self._changes.items():
            for key, record in changes.items():
                base._set(kind, key, record)
        for (key, uid), pod in self._own.items():
            if base.current(key, uid) is not pod:
                base._stand_in(key, uid, pod)
        for kind in {*self.unread}.symmetric_difference(base.unread):
            base.set_read(kind, kind not in self.unread)
        if self.debits is not base.debits:
            base.add_debits(each for by_victim in self.debits.values() for each in by_victim.values())
        self._begin()

    def follow_base(self) -> None:
        """Stay valid as the base changes, for as long as the base lives. Then change nothing but pods."""
        for kind in KIND_OF.values():
            listener = self._base_pod_changed if kind is PODS else partial(self._base_changed, kind)
            self._base.subscribe(kind, listener)

    def put(self, record: Record) -> None:
        finished = isinstance(record, Pod) and record.finished
        self._set(KIND_OF[type(record)], record.key, None if finished else record)

    def delete(self, kind: AnyKind, key: str) -> None:
        self._set(kind, key, None)

    def set_read(self, kind: AnyKind, read: bool) -> None:
        if read == (kind in self.unread):
            self.unread = {*self.unread} ^ {kind}
            self._announce(kind, None, None)

    def add_debits(self, debits: Iterable[Debit]) -> None:
        self.debits = own = Debits({budget: dict(by_victim) for budget, by_victim in self.debits.items()})
        own.add(debits)
        self._announce(BUDGETS, None, None)

    def add(self, pod: Pod) -> None:
        """Count it in place of any pod with its UID."""
        self._stand_in(pod.key, pod.uid, pod)

    def remove(self, pod: Pod) -> None:
        self._stand_in(pod.key, pod.uid, None)

    def restore(self, pod: Pod) -> None:
        """Count the base's pod of this UID again, after `add` or `remove`."""
        if (pod.key, pod.uid) in self._own:
            before, after = self._own.pop((pod.key, pod.uid)), self._base.current(pod.key, pod.uid)
            _change(self._added, before, -1)
            _change(self._removed, after, -1)
            if after and (NODES in self._changes or NAMESPACES in self._changes):
                self._take_over([after])
            self._pod_changed(before, after)

    def added_on(self, node: str) -> Mapping[str, Pod]:
        return self._added.residents(node)

    def table(self, kind: Kind[R]) -> Mapping[str, R]:
        records = self._base.table(kind)
        return LayeredTable(records, self._changes[kind]) if kind in self._changes else records

    def covering(self, kind: Kind[C], pod: Pod) -> list[C]:
        found = self._base.covering(kind, pod)
        if kind not in self._covering:
            return found
        unchanged = [each for each in found if each.key not in self._changes[kind]]
        return unchanged + self._covering[kind].covering(pod)

    def current(self, key: str, uid: str) -> Pod | None:
        return self._own[key, uid] if (key, uid) in self._own else self._base.current(key, uid)

    def residents(self, node: str) -> Mapping[str, Pod]:
        base, added = self._base.residents(node), self._added.residents(node)
        if gone := self._removed.residents(node):
            base = {uid: pod for uid, pod in base.items() if uid not in gone}
        return {**base, **added} if added else base

    def used(self, node: str) -> Amounts:
        return self._load(node)[0]

    def unrequested(self, node: str) -> Amounts:
        return self._load(node)[1]

    def claim_users(self, claim: str) -> Collection[Pod]:
        added, gone = (layer.claim_users.get(claim, ()) for layer in (self._added, self._removed))
        return _net_pods(self._base.claim_users(claim), added, gone)

    def takers(self, key: str | PoolName) -> Collection[Pod]:
        return _net_pods(
            self._base.takers(key), self._added.takers.get(key, ()), self._removed.takers.get(key, ())
        )

    def mounted(self, node: str) -> int:
        return (
            self._base.mounted(node) + self._added.mounted.get(node, 0) - self._removed.mounted.get(node, 0)
        )

    def nominees(self) -> Mapping[str, Collection[Pod]]:
        base, added, gone = self._base.nominees(), self._added.nominees, self._removed.nominees
        if not (added or gone):
            return base
        changed = {
            node: {*base.get(node, ())}.difference(gone.get(node, ())).union(added.get(node, ()))
            for node in added.keys() | gone.keys()
        }
        return {node: pods for node, pods in {**base, **changed}.items() if pods}

    def pending(self) -> Iterable[Pod]:
        return [
            *(pod for pod in self._base.pending() if pod.uid not in self._removed.pending),
            *self._added.pending.values(),
        ]

    def priorities(self) -> Mapping[int, int]:
        return summed([self._base.priorities(), self._added.priorities], less=self._removed.priorities)

    @property
    def revision(self) -> int:
        return max(self._revision, self._base.revision)

    def changed_nodes(self, since: int) -> list[str]:
        return self._base.changed_nodes(since) + super().changed_nodes(since)

    def _begin(self) -> None:
        self._changes: dict[AnyKind, dict[str, Any]] = {}
        """By kind and key, the records that differ from the base's. None is a deletion."""
        self._covering: dict[AnyKind, CoveringIndex[Any]] = {}
        self._own: dict[tuple[str, str], Pod | None] = {}
        """By key and UID, what counts in place of the base's pod."""
        self._loads: dict[str, tuple[Amounts, Amounts]] = {}
        """By node, what is used and what is unrequested."""
        self._loads_as_of = -1
        self._share_with_base()
        self._build_layers()

    def _share_with_base(self) -> None:
        base = self._base
        self.topology, self.nodes, self.node_sets = base.topology, base.nodes, base.node_sets
        self.namespaces, self.storage, self.unread = base.namespaces, base.storage, base.unread
        self.devices, self.reservations, self.debits = base.devices, base.reservations, base.debits

    def _build_layers(self) -> None:
        """Again whenever this overlay or its base gets a topology or namespaces of its own."""
        base = self._base
        self._added = added = Occupancy(self.topology, self.namespaces)
        self._removed = removed = Occupancy(base.topology, base.namespaces)
        for (key, uid), pod in self._own.items():
            _change(added, pod, 1)
            _change(removed, base.current(key, uid), 1)
        self.matches = LayeredMatches(base.matches, added.matches, removed.matches)
        terms = partial(LayeredTerms, self.namespaces, self._changes.get(NAMESPACES, ()))
        self.repelling = terms(base.repelling, added.repelling, removed.repelling)
        self.attracting = terms(base.attracting, added.attracting, removed.attracting)
        self.preferring = terms(base.preferring, added.preferring, removed.preferring)
        self.pending_repelling = terms(
            base.pending_repelling, added.pending_repelling, removed.pending_repelling
        )

    def _set(self, kind: AnyKind, key: str, after: Any) -> None:
        before = self.table(kind).get(key)
        if before == after and kind is not PODS:
            return
        changes = self._changes.setdefault(kind, {})
        if kind in COVERING_KINDS:
            self._covering.setdefault(kind, CoveringIndex()).changed(changes.get(key), after)
        changes[key] = after
        if kind is PODS:
            if before and not (after and after.uid == before.uid):
                self.remove(before)
            if after:
                self.add(after)
            return
        nodes: Iterable[str] = [key] if kind is NODES else ()
        if kind is NODES:
            self._set_node(key, before, after)
        elif kind is NAMESPACES:
            self._set_namespace(key, before, after)
        elif kind in INDEXED_STORAGE:
            if self.storage is self._base.storage:
                self.storage = self.storage.copy()
            self.storage.changed(before, after)
        elif kind in INDEXED_DEVICES:
            if self.devices is self._base.devices:
                self.devices = self.devices.copy()
            nodes = self.devices.changed(before, after)
        self._announce(kind, before, after, nodes)

    def _set_node(self, name: str, before: Node | None, after: Node | None) -> None:
        if self.topology is self._base.topology:
            self.topology = self.topology.copy()
            self.nodes, self.node_sets = self.topology.nodes, NodeSets(self.topology, self._base.node_sets)
            self._build_layers()
        if not (before and after and before.labels == after.labels):
            self._take_over(self._base.residents(name).values())
        self.topology.set(name, after)
        self.node_sets.node_changed(name)
        self._added.node_changed(before, after)

    def _set_namespace(self, name: str, before: Namespace | None, after: Namespace | None) -> None:
        if self.namespaces is self._base.namespaces:
            self.namespaces = Namespaces(self.namespaces)
            self._build_layers()
        if (before or Namespace.bare(name)) != (after or Namespace.bare(name)):
            self._take_over(self._base.matches.matching((PodSelector(Selector(), (name,)),)))
        if after:
            self.namespaces[name] = after
        else:
            del self.namespaces[name]
        self._added.namespace_changed(before, after)

    def _take_over(self, pods: Iterable[Pod]) -> None:
        """Count these pods of the base under this overlay's labels. Listeners see no change."""
        for pod in pods:
            if (pod.key, pod.uid) not in self._own:
                self._own[pod.key, pod.uid] = pod
                self._removed.change(pod, 1)
                self._added.change(pod, 1)

    def _stand_in(self, key: str, uid: str, after: Pod | None) -> None:
        before = self.current(key, uid)
        if (key, uid) in self._own:
            _change(self._added, before, -1)
        else:
            _change(self._removed, before, 1)
        self._own[key, uid] = after
        _change(self._added, after, 1)
        if before or after:
            self._pod_changed(before, after)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        nodes = nodes_of(before, after)
        for node in nodes:
            self._loads.pop(node, None)
        self._announce(PODS, before, after, nodes)

    def _load(self, node: str) -> tuple[Amounts, Amounts]:
        base, added, removed = self._base, self._added, self._removed
        if self._loads_as_of != (revision := base.revision):
            self._loads, self._loads_as_of = {}, revision
        if (load := self._loads.get(node)) is None:
            load = self._loads[node] = (
                _net(base.used(node), added.used(node), removed.used(node)),
                _net(base.unrequested(node), added.unrequested(node), removed.unrequested(node)),
            )
        return load

    def _base_pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if (pod := before or after) and (pod.key, pod.uid) in self._own:
            self._loads.clear()  # an earlier listener may have asked
            _change(self._removed, before, -1)
            _change(self._removed, after, 1)
        else:
            self.unread = self._base.unread
            self._tell(PODS, before, after)  # another overlay may follow this one

    def _base_changed(self, kind: AnyKind, before: Any, after: Any) -> None:
        base = self._base
        same_indexes = self.topology is base.topology and self.namespaces is base.namespaces
        self._share_with_base()
        if not same_indexes:
            self._build_layers()
        elif kind in (NODES, NAMESPACES):
            for layer in (self._added, self._removed):
                (layer.node_changed if kind is NODES else layer.namespace_changed)(before, after)
        self._tell(kind, before, after)


def without(view: View, pod: Pod) -> View:
    """The view with the pod off its node, so that it is not judged against itself."""
    placed = view.current(pod.key, pod.uid)
    if placed is None or not placed.node:
        return view
    overlay = Overlay(view)
    overlay.remove(placed)
    return overlay


def with_nodes(view: View, nodes: Iterable[Node]) -> View:
    """The view with these versions of the nodes. It is the view itself if none of them differs."""
    differing = [node for node in nodes if not node.fits_same_pods_as(view.nodes.get(node.key))]
    if not differing:
        return view
    overlay = Overlay(view)
    for node in differing:
        overlay.put(node)
    return overlay


def _change(layer: Occupancy, pod: Pod | None, sign: int) -> None:
    if pod:
        layer.change(pod, sign)


def _net_pods(base: Collection[Pod], added: Collection[Pod], gone: Collection[Pod]) -> Collection[Pod]:
    return {*base}.difference(gone).union(added) if added or gone else base


def _net(base: Amounts, added: Amounts, removed: Amounts) -> Amounts:
    return summed([base, added], less=removed) if added or removed else base
