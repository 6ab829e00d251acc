"""The cluster's pending pods that a what-if has tried in vain, until a change could help them."""

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import NODES, PODS
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.toleration import untolerated
from extender.scheduling.placement import triggers_of
from extender.scheduling.rules.cordon import CORDON_TAINT
from extender.scheduling.wake_index import WakeIndex


class Sleepers:
    def __init__(self, view: View, settings: Settings) -> None:
        self._view, self._settings = view, settings
        self._index = WakeIndex(view.namespaces)
        self._filed: set[str] = set()
        self._pass_cordons: set[str] = set()
        self.asleep: set[str] = set()
        """By UID."""
        view.subscribe(PODS, self._pod_changed)
        view.subscribe(NODES, self._node_changed)

    def add(self, pod: Pod) -> None:
        self.asleep.add(pod.uid)
        if pod.uid not in self._filed:
            self._filed.add(pod.uid)
            self._index.add(pod, triggers_of(pod, self._view, self._settings))
            if not untolerated((CORDON_TAINT,), pod.spec.tolerations):
                self._pass_cordons.add(pod.uid)

    def _node_changed(self, _before: Node | None, _after: Node | None) -> None:
        self.asleep.clear()

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if not self.asleep:
            return
        if before and (node := self._view.nodes.get(before.node or before.nominated_node)):
            if not node.cordoned:
                self.asleep.clear()
            self.asleep.difference_update(self._pass_cordons, self._index.helped_by_departure(before))
        if after:
            self.asleep.difference_update(self._index.helped_by_arrival(after))
