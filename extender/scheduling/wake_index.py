"""From a change in the cluster to the pending pods that it could help, without visiting the others."""

from collections.abc import Collection, Iterator
from functools import partial

from extender.cluster.index.counts import file_under
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.pod_index import PodIndex
from extender.cluster.index.selector_index import SelectorIndex
from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import KINDS, NODES, PODS, AnyKind, Record
from extender.model.pod import Pod
from extender.model.term import PodSelector
from extender.scheduling.placement import triggers_of
from extender.scheduling.rules.cordon import tolerates_cordon
from extender.scheduling.triggers import (
    Arrival,
    Departure,
    Edit,
    RepellerDeparture,
    Trigger,
    VolumeUserDeparture,
)

ANY_NODE = ""
MAX_NODES_LISTED = 100
"""A pod that room on more nodes than this would help is filed under all of them at once."""

_Watch = tuple[str, PodSelector]


class WakeIndex:
    """Files pods under their triggers, and returns them by UID."""

    def __init__(self, namespaces: Namespaces) -> None:
        self._selects = namespaces.selects
        self._filed: dict[str, tuple[Pod, Collection[Trigger]]] = {}
        self._repellable = PodIndex()
        self._on_arrival: SelectorIndex[_Watch] = SelectorIndex()
        self._on_departure: SelectorIndex[_Watch] = SelectorIndex()
        self._on_edit: dict[Edit, set[str]] = {}
        self._volume_users: set[str] = set()
        self._by_node: dict[str, set[str]] = {}
        self._nodes: dict[str, Collection[str]] = {}

    def __contains__(self, uid: str) -> bool:
        return uid in self._filed

    def add(self, pod: Pod, triggers: set[Trigger]) -> None:
        if earlier := self._filed.get(pod.uid):
            self._change(*earlier, -1)
        self._filed[pod.uid] = pod, triggers
        self._change(pod, triggers, 1)

    def remove(self, uid: str) -> None:
        self._change(*self._filed.pop(uid), -1)
        self.wants_room_on(uid, ())

    def wants_room_on(self, uid: str, nodes: Collection[str]) -> None:
        for node in self._nodes.pop(uid, ()):
            file_under(self._by_node, node, uid, -1)
        if nodes and uid in self._filed:
            self._nodes[uid] = tuple(nodes) if len(nodes) <= MAX_NODES_LISTED else (ANY_NODE,)
            for node in self._nodes[uid]:
                file_under(self._by_node, node, uid, 1)

    def helped_by_arrival(self, pod: Pod) -> Iterator[str]:
        return self._watching(self._on_arrival, pod)

    def helped_by_departure(self, pod: Pod) -> Iterator[str]:
        yield from self._watching(self._on_departure, pod)
        if pod.mounts or pod.device_claims:
            yield from self._volume_users
        for term in pod.spec.anti_affinity:
            repelled = self._repellable.candidates(term.selector)[1]
            yield from (other.uid for other in repelled if self._selects(term.selector, other))

    def helped_by_room_on(self, node: str) -> list[str]:
        return [*self._by_node.get(node, ()), *self._by_node.get(ANY_NODE, ())]

    def helped_by_edit(self, kind: AnyKind, key: str) -> list[str]:
        return [*self._on_edit.get(Edit(kind, key), ()), *self._on_edit.get(Edit(kind), ())]

    def waits_for(self, edit: Edit) -> bool:
        """Whether exactly this edit is a trigger of some pod."""
        return edit in self._on_edit

    def _watching(self, index: SelectorIndex[_Watch], pod: Pod) -> Iterator[str]:
        return (uid for uid, selector in index.candidates(pod) if self._selects(selector, pod))

    def _change(self, pod: Pod, triggers: Collection[Trigger], sign: int) -> None:
        for trigger in triggers:
            match trigger:
                case RepellerDeparture():
                    self._repellable.change(pod, sign)
                case VolumeUserDeparture():
                    (self._volume_users.add if sign > 0 else self._volume_users.discard)(pod.uid)
                case Edit():
                    file_under(self._on_edit, trigger, pod.uid, sign)
                case Arrival(selector) | Departure(selector):
                    index = self._on_arrival if isinstance(trigger, Arrival) else self._on_departure
                    if sign > 0:
                        index.add((pod.uid, selector), selector)
                    else:
                        index.remove((pod.uid, selector))


class WaitingPods:
    """The UIDs of pods that fit on no node. Each drops out when a change to the view could help it."""

    def __init__(self, view: View, settings: Settings) -> None:
        self._view, self._settings = view, settings
        self._index = WakeIndex(view.namespaces)
        self._waiting: set[str] = set()
        """A pod that drops out stays in the index, since most are soon back."""
        self._tolerate_cordons: set[str] = set()
        for kind in KINDS:
            view.subscribe(kind, self._pod_changed if kind is PODS else partial(self._edited, kind))

    def __contains__(self, uid: str) -> bool:
        return uid in self._waiting

    def add(self, pod: Pod) -> None:
        self._waiting.add(pod.uid)
        if pod.uid not in self._index:
            self._index.add(pod, triggers_of(pod, self._view, self._settings))
            if tolerates_cordon(pod):
                self._tolerate_cordons.add(pod.uid)

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if before and before.uid in self._index:
            self._forget(before.uid)
        if not self._waiting or (before and after and before.footprint == after.footprint):
            return
        if before and (name := before.node or before.nominated_node):
            if (node := self._view.nodes.get(name)) and not node.cordoned:
                self._waiting.clear()  # any of them may want the room
            self._waiting.difference_update(self._tolerate_cordons, self._index.helped_by_departure(before))
        if after:
            self._waiting.difference_update(self._index.helped_by_arrival(after))

    def _edited(self, kind: AnyKind, before: Record | None, after: Record | None) -> None:
        if (record := after or before) is None or kind is NODES:
            self._waiting.clear()
        else:
            for uid in set(self._index.helped_by_edit(kind, record.key)):
                self._forget(uid)  # the edit may give it other triggers

    def _forget(self, uid: str) -> None:
        self._index.remove(uid)
        self._waiting.discard(uid)
        self._tolerate_cordons.discard(uid)
