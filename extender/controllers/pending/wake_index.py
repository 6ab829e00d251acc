"""From a change in the cluster to the waiting pods that it could help, without visiting the others."""

from collections.abc import Collection, Iterator

from extender.cluster.index.counts import file_under
from extender.cluster.index.pod_index import PodIndex
from extender.cluster.index.selector_index import SelectorIndex
from extender.cluster.store import Cluster
from extender.model.pod import Pod
from extender.model.term import PodSelector
from extender.scheduling.rules.pod_affinity import capped_terms

ANY_NODE = ""
MAX_NODES_LISTED = 100
"""A pod that room on more nodes than this would help is filed under all of them at once."""

_Watch = tuple[str, PodSelector]


class Interests:
    """Pods are given and returned by UID."""

    def __init__(self, cluster: Cluster) -> None:
        self._selects = cluster.namespaces.selects
        self._pods: dict[str, Pod] = {}
        self._by_labels = PodIndex()
        self._on_arrival: SelectorIndex[_Watch] = SelectorIndex()
        self._on_departure: SelectorIndex[_Watch] = SelectorIndex()
        self._by_runtime_class: dict[str, set[str]] = {}
        self._by_node: dict[str, set[str]] = {}
        self._nodes: dict[str, Collection[str]] = {}

    def add(self, pod: Pod) -> None:
        if previous := self._pods.get(pod.uid):
            self._change(previous, -1)
        self._pods[pod.uid] = pod
        self._change(pod, 1)

    def remove(self, uid: str) -> None:
        self._change(self._pods.pop(uid), -1)
        self.wants_room_on(uid, ())

    def wants_room_on(self, uid: str, nodes: Collection[str]) -> None:
        for node in self._nodes.pop(uid, ()):
            file_under(self._by_node, node, uid, -1)
        if nodes and uid in self._pods:
            self._nodes[uid] = nodes if len(nodes) <= MAX_NODES_LISTED else (ANY_NODE,)
            for node in self._nodes[uid]:
                file_under(self._by_node, node, uid, 1)

    def helped_by_arrival(self, pod: Pod) -> Iterator[str]:
        return self._watching(self._on_arrival, pod)

    def helped_by_departure(self, pod: Pod, node: str) -> Iterator[str]:
        yield from self._watching(self._on_departure, pod)
        for term in pod.spec.anti_affinity:
            repelled = self._by_labels.candidates(term.selector)[1]
            yield from (other.uid for other in repelled if self._selects(term.selector, other))
        yield from self._by_node.get(node, ())
        yield from self._by_node.get(ANY_NODE, ())

    def of_runtime_class(self, name: str) -> Collection[str]:
        return self._by_runtime_class.get(name, ())

    def _watching(self, index: SelectorIndex[_Watch], pod: Pod) -> Iterator[str]:
        return (uid for uid, selector in index.candidates(pod) if self._selects(selector, pod))

    def _change(self, pod: Pod, sign: int) -> None:
        spec = pod.spec
        self._by_labels.change(pod, sign)
        file_under(self._by_runtime_class, spec.runtime_class, pod.uid, sign)
        # A departure can satisfy affinity too: the first pod of a group may go anywhere.
        either = {term.selector for term in spec.affinity} | {spread.selector for spread in spec.spread}
        blocking = {term.selector for term in (*spec.anti_affinity, *capped_terms(pod))}
        for index, selectors in ((self._on_arrival, either), (self._on_departure, either | blocking)):
            for selector in selectors:
                if sign > 0:
                    index.add((pod.uid, selector), selector)
                else:
                    index.remove((pod.uid, selector))
