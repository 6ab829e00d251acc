"""The nodes that the scheduler has offered, which have passed plugins and arguments that we do not know."""

from collections import Counter, deque
from collections.abc import Callable, Hashable, Sequence
from itertools import repeat
from math import inf

from cachetools import LRUCache

from extender.cluster.view import View
from extender.model.kinds import NODES
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.batches.favourites import Favourites
from extender.scheduling.choice import SMALLEST_SAMPLE
from extender.scheduling.placement import Placement

FRESH_SECONDS = 30.0
"""Long enough for the scheduler's samples to go round the cluster between batches."""
KEEP_SECONDS = 600.0
SETTLE_SECONDS = 1.0
"""An offer this soon after a node was relabelled may rest on its old labels."""
MAX_POOLS, MAX_UNREAD_NAMES = 32, 6000


class Pool:
    """For the pods of one profile with the same needs of a node."""

    def __init__(self, view: View, scheduler: str) -> None:
        self._view = view
        self.scheduler = scheduler
        self.offered_at: dict[str, float] = {}
        self.last_offer_at = -inf
        self.sample_size = 0
        self.favourites = Favourites(view.topology)
        self.withheld: frozenset[str] = frozenset()
        """Nodes that the scheduler keeps passing over, although we see nothing wrong with them."""
        self.lacked_offer = False
        """A batch has stopped because the scheduler had not offered the best node."""
        self._passed_over: Counter[str] = Counter()
        self._unread: deque[tuple[Sequence[str], float]] = deque()
        self._unread_names = 0

    def note(self, names: Sequence[str], now: float) -> None:
        """Keeps an offer for later. Its names are read only if a batch runs, so a lone pod pays nothing."""
        self._unread.append((names, now))
        self._unread_names += len(names)
        self.last_offer_at, self.sample_size = now, len(names)
        while self._unread_names - len(self._unread[0][0]) > MAX_UNREAD_NAMES:
            self._unread_names -= len(self._unread.popleft()[0])

    def read(self, relabelled_at: dict[str, float]) -> None:
        nodes = self._view.nodes
        for names, at in self._unread:
            offered = nodes.keys() & names
            if relabelled_at:
                offered = {name for name in offered if relabelled_at.get(name, -inf) + SETTLE_SECONDS < at}
            self.favourites.meet([nodes[name] for name in offered.difference(self.offered_at)])
            self.offered_at.update(zip(offered, repeat(at)))
            if not self.withheld.isdisjoint(offered):
                self.withheld -= offered
            for name in offered.intersection(self._passed_over):
                del self._passed_over[name]
        self._unread.clear()
        self._unread_names = 0

    def is_fresh(self, name: str, now: float) -> bool:
        return now - self.offered_at.get(name, -inf) < FRESH_SECONDS

    def find_withheld(self, placement: Placement, offered: int, now: float) -> None:
        """`placement` is that of the pod which was just offered that many nodes."""
        nodes, self.lacked_offer = self._view.nodes, False
        unoffered = [name for name in nodes.keys() - self.withheld if not self.is_fresh(name, now)]
        # A small offer has every node that fits. After a cluster's worth of samples, each has had its turn.
        share = len(nodes) if offered < SMALLEST_SAMPLE else offered
        self._passed_over.update(dict.fromkeys(placement.feasible(unoffered), share))
        self.withheld |= {name for name, passed in self._passed_over.items() if passed >= len(nodes)}

    def forget(self, name: str) -> None:
        self.offered_at.pop(name, None)
        self._passed_over.pop(name, None)
        if name in self.withheld:
            self.withheld -= {name}


class Offers:
    def __init__(self, view: View, now: Callable[[], float]) -> None:
        self._view, self._now = view, now
        self._pools: LRUCache[Hashable, Pool] = LRUCache(MAX_POOLS)
        self._relabelled_at: dict[str, float] = {}
        view.subscribe(NODES, self._node_changed)

    def note(self, pod: Pod, names: Sequence[str]) -> None:
        if len(names) > 1:  # or the pods of one DaemonSet would push out every other pool
            needs = _needs(pod)
            if (pool := self._pools.get(needs)) is None:
                pool = self._pools[needs] = Pool(self._view, pod.spec.scheduler)
            pool.note(names, self._now())

    def pool_of(self, pod: Pod) -> Pool | None:
        return self._pools.get(_needs(pod))

    def read(self) -> None:
        for pool in list(self._pools.values()):
            pool.read(self._relabelled_at)

    def never_offered(self, scheduler: str) -> frozenset[str]:
        """The nodes that were not offered for any pod of the profile, as far as we remember."""
        offered = (pool.offered_at for pool in list(self._pools.values()) if pool.scheduler == scheduler)
        return frozenset(self._view.nodes).difference(*offered)

    def clear(self) -> None:
        self._pools.clear()

    def sweep(self) -> None:
        now = self._now()
        if self._relabelled_at:
            self.read()
            self._relabelled_at = {
                name: at for name, at in self._relabelled_at.items() if at + SETTLE_SECONDS >= now
            }
        for needs, pool in list(self._pools.items()):
            if now - pool.last_offer_at > KEEP_SECONDS:
                del self._pools[needs]

    def _node_changed(self, before: Node | None, after: Node | None) -> None:
        if before and self._pools and (after is None or after.labels != before.labels):
            self._relabelled_at[before.key] = self._now()
            for pool in list(self._pools.values()):
                pool.forget(before.key)


def _needs(pod: Pod) -> Hashable:
    spec = pod.spec
    selector = frozenset(spec.node_selector.items())
    return spec.scheduler, selector, spec.node_affinity, spec.tolerations, spec.runtime_class
