"""Where each released pod would fit, kept true while the scheduler puts pods elsewhere.

A released pod is assumed on a node, in an overlay that only the choice of flavors reads. When a pod lands
on that node, or in a domain that the assumed pod cares about, the assumption must be checked before room
is promised to anyone else: a pod that has lost its place needs the room that the other did not use.
"""

from collections.abc import Collection, Iterator

from extender.cluster.index.counts import bump, file_under
from extender.cluster.overlay import Overlay
from extender.cluster.view import View
from extender.model.pod import Pod
from extender.scheduling.placement import put_on

_Domain = tuple[str, str]


class AssumedPods:
    def __init__(self, base: View) -> None:
        self.view = Overlay(base)
        self.view.follow_base()
        self.pods: dict[str, Pod] = {}
        """By UID, each on its assumed node."""
        self._domains_of: dict[str, set[_Domain]] = {}
        self._assumed_in: dict[_Domain, set[str]] = {}
        self._topology_keys: dict[str, int] = {}
        self._disturbed: set[str] = set()
        self._to_check: set[str] = set()

    def assume(self, pod: Pod, node: str, keys: Collection[str]) -> None:
        """`keys` are the topology keys of the domains that the pod cares about."""
        labels = self.view.nodes[node].labels
        self._domains_of[pod.uid] = {(key, labels[key]) for key in keys if key in labels}
        self._file(pod.uid, 1)
        self.pods[pod.uid] = placed = put_on(pod, node, self.view)
        self.view.add(placed)

    def take_again(self, pod: Pod) -> None:
        """It still fits, but a real pod may have got the very devices that it had."""
        if pod.allocations:
            self.pods[pod.uid] = placed = put_on(pod, pod.node, self.view)
            self.view.add(placed)

    def forget(self, uid: str) -> Pod | None:
        """Returns the pod if it was assumed."""
        if pod := self.pods.pop(uid, None):
            self.view.restore(pod)
            self._file(uid, -1)
            del self._domains_of[uid]
            self._to_check.discard(uid)
        return pod

    def disturb(self, node: str) -> None:
        """The node changed, or something took room on it."""
        if self.view.added_on(node) or self._topology_keys:
            self._disturbed.add(node)

    def disturb_all(self) -> None:
        self._to_check.update(self.pods)

    def in_doubt(self) -> Iterator[Pod | None]:
        """In short steps, the pods that may no longer fit where they are assumed."""
        while self._disturbed or self._to_check:
            if self._disturbed:
                self._to_check.update(self._assumed_around(self._disturbed.pop()))
                yield None
            else:
                yield self.pods[self._to_check.pop()]

    def _assumed_around(self, name: str) -> Iterator[str]:
        yield from self.view.added_on(name)
        if node := self.view.nodes.get(name):
            for key in self._topology_keys.keys() & node.labels.keys():
                yield from self._assumed_in.get((key, node.labels[key]), ())

    def _file(self, uid: str, sign: int) -> None:
        for domain in self._domains_of[uid]:
            file_under(self._assumed_in, domain, uid, sign)
            bump(self._topology_keys, domain[0], sign)
