"""A what-if: a view with these pods and nodes added and those removed. Its base is never changed."""

from collections.abc import Collection, Iterable, Mapping
from functools import partial
from typing import cast

from extender.cluster.index.counts import summed
from extender.cluster.index.layered import LayeredMatches, LayeredTerms
from extender.cluster.index.node_sets import NodeSets
from extender.cluster.index.occupancy import Occupancy
from extender.cluster.view import View, nodes_of
from extender.model.budget import Budget
from extender.model.kinds import NAMESPACES, NODES, PODS, Kind, R
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.quantity import Amounts


class Overlay(View):
    """Valid until its base next changes, unless it follows the base."""

    def __init__(self, base: View, nodes: Mapping[str, Node | None] | None = None) -> None:
        """`nodes` stand in for the base's of the same names. None removes one.

        Only if they are given, even empty, can nodes be set later.
        """
        super().__init__()
        self._base = base
        self.topology = base.topology if nodes is None else base.topology.copy()
        for name, node in (nodes or {}).items():
            self.topology.set(name, node)
        self.nodes, self.namespaces = self.topology.nodes, base.namespaces
        self.node_sets = base.node_sets if nodes is None else NodeSets(self.topology)
        self.reservations, self.debits = base.reservations, base.debits
        self.services, self.storage, self.unread = base.services, base.storage, base.unread
        self._added = added = Occupancy(self.topology, base.namespaces)
        self._removed = removed = Occupancy(base.topology, base.namespaces)
        self.matches = LayeredMatches(base.matches, added.matches, removed.matches)
        self.repelling = LayeredTerms(base.repelling, added.repelling, removed.repelling)
        self.attracting = LayeredTerms(base.attracting, added.attracting, removed.attracting)
        self.preferring = LayeredTerms(base.preferring, added.preferring, removed.preferring)
        self.pending_repelling = LayeredTerms(
            base.pending_repelling, added.pending_repelling, removed.pending_repelling
        )
        self._own: dict[str, Pod | None] = {}
        """By UID, what stands in for the base's pod."""
        self._loads: dict[str, tuple[Amounts, Amounts]] = {}
        """By node, what is used and what is unrequested."""
        self._loads_as_of = -1
        for name in nodes or ():
            for pod in base.residents(name).values():
                self.add(pod)  # moves it to the domains of the new node

    def set_node(self, name: str, node: Node | None) -> None:
        """Add a node, remove an empty one, or change anything of one but its labels."""
        if self.topology is self._base.topology:
            raise ValueError("this overlay shares its base's nodes")
        before = self.nodes.get(name)
        self.topology.set(name, node)
        self.node_sets.node_changed(name)
        self._announce(NODES, before, node, [name])

    def follow_base(self) -> None:
        """Stay valid as the base changes, for as long as the base lives. Not with nodes of its own."""
        self._base.subscribe(PODS, self._base_pod_changed)
        for layer in (self._added, self._removed):
            self._base.subscribe(NODES, layer.node_changed)
            self._base.subscribe(NAMESPACES, layer.namespace_changed)
        self._base.subscribe(NODES, partial(self._tell, NODES))
        self._base.subscribe(NAMESPACES, partial(self._tell, NAMESPACES))

    def add(self, pod: Pod) -> None:
        """In place of any pod with its UID."""
        self._stand_in(pod, pod)

    def remove(self, pod: Pod) -> None:
        self._stand_in(pod, None)

    def restore(self, pod: Pod) -> None:
        """Show the base's pod of this UID again."""
        if pod.uid in self._own:
            before, after = self._own.pop(pod.uid), self._base.current(pod.key, pod.uid)
            _change(self._added, before, -1)
            _change(self._removed, after, -1)
            self._pod_changed(before, after)

    def added_on(self, node: str) -> Mapping[str, Pod]:
        return self._added.residents(node)

    def table(self, kind: Kind[R]) -> Mapping[str, R]:
        return cast("Mapping[str, R]", self.nodes) if kind.record is Node else self._base.table(kind)

    def current(self, key: str, uid: str) -> Pod | None:
        return self._own[uid] if uid in self._own else self._base.current(key, uid)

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
        base = self._base.claim_users(claim)
        return {*base}.difference(gone).union(added) if added or gone else base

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
            *(pod for pod in self._base.pending() if pod.uid not in self._own),
            *self._added.pending.values(),
        ]

    def priorities(self) -> Mapping[int, int]:
        return summed([self._base.priorities(), self._added.priorities], less=self._removed.priorities)

    def budgets_of(self, pod: Pod) -> list[Budget]:
        return self._base.budgets_of(pod)

    @property
    def revision(self) -> int:
        return max(self._revision, self._base.revision)

    def changed_nodes(self, since: int) -> list[str]:
        return self._base.changed_nodes(since) + super().changed_nodes(since)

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

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        nodes = nodes_of(before, after)
        for node in nodes:
            self._loads.pop(node, None)
        self._announce(PODS, before, after, nodes)

    def _stand_in(self, pod: Pod, after: Pod | None) -> None:
        before = self.current(pod.key, pod.uid)
        if pod.uid in self._own:
            _change(self._added, before, -1)
        else:
            _change(self._removed, before, 1)
        self._own[pod.uid] = after
        _change(self._added, after, 1)
        if before or after:
            self._pod_changed(before, after)

    def _base_pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if (pod := before or after) and pod.uid in self._own:
            self._loads.clear()  # an earlier listener may have asked
            _change(self._removed, before, -1)
            _change(self._removed, after, 1)
        else:
            self._tell(PODS, before, after)  # another overlay may follow this one


def without(view: View, pod: Pod) -> View:
    """The view with the pod off its node, so that it is not judged against itself."""
    placed = view.current(pod.key, pod.uid)
    if placed is None or not placed.node:
        return view
    overlay = Overlay(view)
    overlay.remove(placed)
    return overlay


def with_nodes(view: View, nodes: Iterable[Node]) -> View:
    differing = {node.key: node for node in nodes if not node.fits_same_pods_as(view.nodes.get(node.key))}
    return Overlay(view, differing) if differing else view


def _change(layer: Occupancy, pod: Pod | None, sign: int) -> None:
    if pod:
        layer.change(pod, sign)


def _net(base: Amounts, added: Amounts, removed: Amounts) -> Amounts:
    return summed([base, added], less=removed) if added or removed else base
