"""Where each released pod would fit, kept true while the scheduler puts pods elsewhere.

A hold is a guess. When a pod lands on a held node, or in a domain that a held pod cares about, the holds
there come under suspicion. They must be checked before room is promised to anyone else, because one that
has lost its place needs the room that the landed pod did not use.
"""

from collections.abc import Iterator

from extender.cluster.index.counts import bump, file_under
from extender.cluster.overlay import Holds
from extender.cluster.store import Cluster
from extender.config import Settings
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.choice import NodeSearch
from extender.scheduling.placement import Placement
from extender.scheduling.rules.pod_affinity import RequiredAffinity

_Domain = tuple[str, str]


class HeldRoom:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._settings = settings
        self.holds = Holds(cluster)
        self.cluster = self.holds.cluster
        self.search = NodeSearch(self.cluster, settings)
        self._domains_of: dict[str, set[_Domain]] = {}
        self._held_in: dict[_Domain, set[str]] = {}
        self._topology_keys: dict[str, int] = {}
        self._disturbed: set[str] = set()
        self._suspects: set[str] = set()

    def hold(self, pod: Pod, node: str) -> None:
        labels = self.cluster.nodes[node].labels
        keys = {ceiling.topology_key for ceiling in RequiredAffinity(pod, self.cluster).ceilings}
        self._domains_of[pod.uid] = {(key, labels[key]) for key in keys if key in labels}
        self._file(pod.uid, 1)
        self.holds.add(pod.on(node))

    def drop(self, uid: str) -> bool:
        """Whether it held any room."""
        held = self.holds.remove(uid)
        if held:
            self._file(uid, -1)
            del self._domains_of[uid]
            self._suspects.discard(uid)
            self.search.reopen(held.node)
        return held is not None

    def disturb(self, node: str) -> None:
        """Something took room on the node."""
        if self.holds.on(node) or self._topology_keys:
            self._disturbed.add(node)

    def suspect_all(self) -> None:
        self._suspects.update(self.holds.pods)

    def node_changed(self, name: str, before: Node | None, after: Node | None) -> None:
        self.holds.node_changed(name)
        self.search.node_changed(name, before, after)
        self.disturb(name)

    def displaced(self) -> Iterator[Pod | None]:
        """Checks one suspect a step, and yields it if it no longer fits where it is held."""
        while self._disturbed or self._suspects:
            if self._disturbed:
                self._suspects.update(self._held_around(self._disturbed.pop()))
                yield None
            else:
                held = self.holds.pods[self._suspects.pop()]
                yield None if self._still_fits(held) else held

    def fits(self, pod: Pod, node: str) -> bool:
        return any(Placement(pod, self.cluster, self._settings).feasible([node]))

    def _still_fits(self, held: Pod) -> bool:
        self.holds.remove(held.uid)
        try:
            return self.fits(held, held.node)
        finally:
            self.holds.add(held)

    def _held_around(self, name: str) -> Iterator[str]:
        yield from self.holds.on(name)
        if node := self.cluster.nodes.get(name):
            for key in self._topology_keys.keys() & node.labels.keys():
                yield from self._held_in.get((key, node.labels[key]), ())

    def _file(self, uid: str, sign: int) -> None:
        for domain in self._domains_of[uid]:
            file_under(self._held_in, domain, uid, sign)
            bump(self._topology_keys, domain[0], sign)
