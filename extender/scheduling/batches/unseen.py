"""The pods that batches placed lately. The scheduler's cache may not have them yet, so its plugins may
offer a node that they have filled."""

from collections.abc import Collection, Iterator, Sequence
from itertools import takewhile

from extender.cluster.index.counts import file_under
from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.scheduling.placement import Placement
from extender.scheduling.rule import Refusal

LAG_SECONDS = 60.0
"""How far the scheduler's watch is taken to lag at most."""
HANDLERS_SECONDS = 1.0
"""How far the scheduler's cache may lag its queue: each takes the watch's events at its own pace."""


class Unseen:
    def __init__(self, view: View) -> None:
        self._view = view
        self._placed: dict[str, tuple[str, float]] = {}
        """By UID, the node and the time, oldest first."""
        self._by_node: dict[str, set[str]] = {}
        self._newest = 0
        """The highest resource version that the watch has shown for any of them."""

    def __bool__(self) -> bool:
        return bool(self._placed)

    def __contains__(self, uid: str) -> bool:
        return uid in self._placed

    def add(self, pod: Pod, now: float) -> None:
        self._drop(pod.uid)
        self._placed[pod.uid] = pod.node, now
        file_under(self._by_node, pod.node, pod.uid, 1)

    def confirmed(self, pod: Pod) -> None:
        self._newest = max(self._newest, parse_integer(pod.version) or 0)

    def scheduler_has(self, pod: Pod, now: float) -> None:
        """The scheduler has seen this version of a pod. Call it only with every binding confirmed."""
        if (parse_integer(pod.version) or 0) > self._newest:
            self.drop_older_than(now - HANDLERS_SECONDS)

    def drop_older_than(self, moment: float) -> None:
        for uid, _ in list(takewhile(lambda item: item[1][1] < moment, self._placed.items())):
            self._drop(uid)

    def refused(
        self, pod: Pod, names: Sequence[str], settings: Settings
    ) -> Iterator[tuple[Refusal, Collection[str]]]:
        """By the rules that are the scheduler's, the nodes that these pods may have spoilt."""
        placement = Placement.left_to_scheduler(pod, self._view, settings)
        touched = list(self._by_node.keys() & names & self._view.nodes.keys())
        for rule in placement.rules:
            asked = names if rule.topology_keys else touched
            for refusal, nodes in Placement(placement.cycle, [rule]).first_refused(asked).items():
                if not refusal.resolvable:
                    continue
                # Only what they cause: the scheduler may know better about all else.
                if spoilt := nodes if rule.topology_keys else self._fitting_without(pod, nodes, settings):
                    yield refusal, spoilt

    def _fitting_without(self, pod: Pod, names: Collection[str], settings: Settings) -> list[str]:
        overlay = Overlay(self._view)
        for name in names:
            for resident in filter(None, map(self._view.residents(name).get, self._by_node[name])):
                overlay.remove(resident)
        local, _ = Placement.left_to_scheduler(pod, overlay, settings).split(
            lambda rule: not rule.topology_keys
        )
        return local.feasible(list(names))

    def _drop(self, uid: str) -> None:
        if placed := self._placed.pop(uid, None):
            file_under(self._by_node, placed[0], uid, -1)
