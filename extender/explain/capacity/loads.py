"""What each node has and holds, in sums: a bound on how many nodes could go, and a guess at which."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import accumulate, takewhile
from typing import NamedTuple

from cachetools import cached

from extender.cluster.view import View
from extender.config import Settings
from extender.model.kinds import DEVICE_CLASSES
from extender.model.migration import ZONE
from extender.model.node import HOSTNAME
from extender.model.pod import Pod
from extender.scheduling.rules.cordon import tolerates_cordon
from extender.simulate.nodes import TIED_TO_THEIR_NODE
from extender.simulate.revisions import successor_of


class Load(NamedTuple):
    pods: list[Pod]
    """Those that would have to run elsewhere."""
    asked: Counter[str]
    """By their replacements."""
    largest: Counter[str]
    free: Counter[str]
    """For other nodes' pods."""


class Loads:
    def __init__(self, view: View, settings: Settings) -> None:
        self._view = view
        # A pod that tolerates the cordon may come back. Asking once for each spec saves seconds.
        comes_back = cached({}, key=lambda pod: pod.spec)(tolerates_cordon)
        self.of = {name: _load(name, view, comes_back) for name in view.nodes}
        asked = {name for load in self.of.values() for name in load.asked}
        profiles = {settings.profile_of(pod.spec.scheduler) for pod in self._unlike_pods()}
        self.resources = sorted(
            name
            for name in asked
            if not any(each.ignores(name) for each in profiles)
            and not ("/" in name and view.table(DEVICE_CLASSES))
        )
        self._free = {name: sum(load.free[name] for load in self.of.values()) for name in self.resources}

    def at_most(self, candidates: Collection[str]) -> int:
        """Each node that goes takes its free room away, and its pods need as much again of the others'."""
        most = len(candidates)
        for name in self.resources:
            costs = accumulate(
                sorted(self.of[node].free[name] + self.of[node].asked[name] for node in candidates)
            )
            most = min(most, sum(1 for _ in takewhile(self._free[name].__ge__, costs)))
        return most

    def lacking(self, gone: Collection[str]) -> Callable[[str], str]:
        """For one more node, a resource of which the others then have too little in all. Or empty."""
        left = {
            name: free - sum(self.of[node].free[name] + self.of[node].asked[name] for node in gone)
            for name, free in self._free.items()
        }
        return lambda node: next(
            (name for name in left if self.of[node].free[name] + self.of[node].asked[name] > left[name]), ""
        )

    def fullness(self, node: str) -> float:
        room = self._view.nodes[node].allocatable
        return max(
            (amount / room[name] for name, amount in self.of[node].asked.items() if room.get(name)), default=0
        )

    def largest_pod(self, node: str) -> float:
        """As a share of all the free room, so that the scarce resource counts."""
        return max(
            (self.of[node].largest[name] / max(free, 1) for name, free in self._free.items()), default=0
        )

    def guess(self, order: Sequence[str]) -> list[str]:
        """As many of these, from the first, as leave room for their pods on nodes of their own sort.

        The scheduler spreads pods, so the last to come finds each node with the same small gap.
        """
        chosen = []
        for cell in self._cells():
            own = [name for name in order if name in cell]
            chosen += own[: bisect_left(range(1, len(own) + 1), True, key=partial(self._overflow, own, cell))]
        return chosen

    def _overflow(self, order: Sequence[str], cell: set[str], count: int) -> bool:
        gone = order[:count]
        leaving, staying = [self.of[name] for name in gone], [self.of[name] for name in cell.difference(gone)]
        for name in self.resources:
            gap = max(load.largest[name] for load in leaving)
            room = sum(max(load.free[name] - gap, 0) for load in staying)
            if sum(load.asked[name] for load in leaving) > room:
                return True
        return False

    def _cells(self) -> list[set[str]]:
        """Nodes that no pod's selector, volume or tolerations tell apart."""
        keys = set[str]()
        for pod in self._unlike_pods():
            terms = pod.spec.node_affinity.terms if pod.spec.node_affinity else ()
            keys.update(pod.spec.node_selector, (each.key for term in terms for each in term.expressions))
            keys.update(
                *([each.topology_key for each in terms] for terms in (pod.spec.spread, pod.spec.affinity))
            )
            keys.update([ZONE] * bool(pod.claims))
        cells: dict[object, set[str]] = {}
        for name, node in self._view.nodes.items():
            values = frozenset(
                (key, value) for key, value in node.labels.items() if key in keys and key != HOSTNAME
            )
            cells.setdefault((values, node.taints), set()).add(name)
        return list(cells.values())

    def _unlike_pods(self) -> Collection[Pod]:
        return {(pod.spec, bool(pod.mounts)): pod for load in self.of.values() for pod in load.pods}.values()


def _load(name: str, view: View, needs_no_room: Callable[[Pod], bool]) -> Load:
    node, residents = view.nodes[name], view.residents(name).values()
    pods = [pod for pod in residents if pod.owner_kind not in TIED_TO_THEIR_NODE and not pod.terminating]
    asked, largest = Counter[str](), Counter[str]()
    for pod in (each for each in pods if not needs_no_room(each)):
        successor = successor_of(pod, view) if pod.owner_kind == "StatefulSet" else None
        for resource, amount in (successor or pod).spec.requests.items():
            asked[resource] += amount
            if amount > largest[resource]:
                largest[resource] = amount
    free = Counter(node.allocatable)
    free.subtract(view.used(name))
    for pod in (each for each in residents if each.terminating):
        free.update(pod.requests)
    return Load(pods, asked, largest, +free)
