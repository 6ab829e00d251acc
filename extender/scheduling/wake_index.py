"""From a change in the cluster to the pending pods that it could help, without visiting the others."""

from collections.abc import Collection, Iterator

from extender.cluster.index.counts import file_under
from extender.cluster.index.namespaces import Namespaces
from extender.cluster.index.pod_index import PodIndex
from extender.cluster.index.selector_index import SelectorIndex
from extender.model.kinds import AnyKind
from extender.model.pod import Pod
from extender.model.term import PodSelector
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
    """Pods are returned by UID."""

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
        if pod.mounts:
            yield from self._volume_users
        for term in pod.spec.anti_affinity:
            repelled = self._repellable.candidates(term.selector)[1]
            yield from (other.uid for other in repelled if self._selects(term.selector, other))

    def helped_by_room_on(self, node: str) -> list[str]:
        return [*self._by_node.get(node, ()), *self._by_node.get(ANY_NODE, ())]

    def helped_by_edit(self, kind: AnyKind, key: str) -> list[str]:
        return [*self._on_edit.get(Edit(kind, key), ()), *self._on_edit.get(Edit(kind), ())]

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
