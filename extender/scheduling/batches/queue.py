"""The scheduler's queue, as far as the watch shows it: by priority, then by arrival."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from heapq import merge
from itertools import count, islice, takewhile
from math import inf
from operator import attrgetter

from extender.cluster.view import View
from extender.model.kinds import NODES, PODS
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.batches.eligibility import is_plain, is_untried

READ_AHEAD = 64

_RANK = attrgetter("rank")


@dataclass(slots=True, eq=False)
class Queued:
    pod: Pod
    rank: tuple[int, int]
    """The lowest is first."""
    since: float
    untried: bool = True
    listed: bool = False


class Queue:
    def __init__(self, view: View, now: Callable[[], float]) -> None:
        self._view, self._now = view, now
        self._serial = count()
        self._known: dict[str, Queued] = {}
        """By UID. A gated or reserved pod is not listed, but keeps its rank."""
        self._levels: dict[str, dict[int, dict[str, Queued]]] = {}
        """The listed pods, by scheduler name and priority."""
        self._unsorted: set[tuple[str, int]] = set()
        self._candidates: dict[str, dict[str, Queued]] = {}
        """By scheduler name, those that are untried and plain."""
        self._first_newcomer: tuple[float, float] = (inf, inf)
        self._opened: dict[str, float] = {}
        """When room last came free on each node while a pod was waiting, oldest first."""
        for pod in view.pending():
            self._pod_changed(None, pod)
        view.subscribe(PODS, self._pod_changed)
        view.subscribe(NODES, self._node_changed)

    def get(self, uid: str) -> Queued | None:
        return self._known.get(uid)

    def had_its_turn(self, uid: str) -> None:
        if (queued := self._known.get(uid)) and queued.untried:
            queued.untried = False
            self._drop_candidate(queued)

    def candidates(self, schedulers: Collection[str]) -> tuple[int, float]:
        """How many pods a batch might place, and since when the first has waited."""
        groups = [group for name, group in self._candidates.items() if name in schedulers]
        return sum(map(len, groups)), min((next(iter(each.values())).since for each in groups), default=inf)

    def has_candidates(self, schedulers: Collection[str]) -> bool:
        return not self._candidates.keys().isdisjoint(schedulers)

    def in_order(self, schedulers: Collection[str]) -> Iterator[Queued]:
        """Each listed pod once. The queue may change between them."""
        seen: set[Queued] = set()
        while True:
            self._first_newcomer = (inf, inf)
            unseen = (each for each in self._merged(schedulers) if each not in seen)
            if not (following := list(islice(unseen, READ_AHEAD + len(seen)))):
                return
            for queued in following:
                if self._first_newcomer < queued.rank:
                    break
                if queued.listed:
                    seen.add(queued)
                    yield queued

    def opened_since(self, moment: float) -> list[str]:
        opened = self._opened
        return list(takewhile(lambda name: opened[name] >= moment, reversed(opened)))

    def opened_at(self, node: str) -> float:
        return self._opened.get(node, -inf)

    def _merged(self, schedulers: Collection[str]) -> Iterator[Queued]:
        for scheduler, priority in self._unsorted:
            if level := self._levels.get(scheduler, {}).get(priority):
                self._levels[scheduler][priority] = dict(sorted(level.items(), key=lambda item: item[1].rank))
        self._unsorted.clear()
        levels = [level.values() for name in schedulers for level in self._levels.get(name, {}).values()]
        return iter(levels[0] if len(levels) == 1 else merge(*levels, key=_RANK))

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if not self._known and (after is None or after.node):
            return
        if before and _leaves_room(before, after):
            self._open(before.node or before.nominated_node)
        if (pod := after or before) is None:
            return
        queued = self._known.get(pod.uid)
        if after and not (after.node or after.terminating):
            if queued is None:
                rank = (-after.spec.priority, next(self._serial))
                queued = self._known[pod.uid] = Queued(after, rank, self._now())
            queued.pod = after
            if not after.spec.gates:
                self._list(queued)
        elif queued:
            self._unlist(queued)
            queued.untried = False
            if after is None or after.uid not in self._view.reservations:
                del self._known[pod.uid]

    def _list(self, queued: Queued) -> None:
        pod = queued.pod
        if not queued.listed:
            level = self._levels.setdefault(pod.spec.scheduler, {}).setdefault(pod.spec.priority, {})
            if level and next(reversed(level.values())).rank > queued.rank:
                self._unsorted.add((pod.spec.scheduler, pod.spec.priority))
            level[pod.uid], queued.listed, queued.since = queued, True, self._now()
            self._first_newcomer = min(self._first_newcomer, queued.rank)
        queued.untried &= is_untried(pod)
        if queued.untried and is_plain(pod):
            self._candidates.setdefault(pod.spec.scheduler, {})[pod.uid] = queued
        else:
            self._drop_candidate(queued)

    def _unlist(self, queued: Queued) -> None:
        if queued.listed:
            queued.listed, spec = False, queued.pod.spec
            levels = self._levels[spec.scheduler]
            del levels[spec.priority][queued.pod.uid]
            if not levels[spec.priority]:
                del levels[spec.priority]
            if not levels:
                del self._levels[spec.scheduler]
            self._drop_candidate(queued)

    def _drop_candidate(self, queued: Queued) -> None:
        scheduler = queued.pod.spec.scheduler
        if (group := self._candidates.get(scheduler)) and group.pop(queued.pod.uid, None) and not group:
            del self._candidates[scheduler]

    def _node_changed(self, before: Node | None, after: Node | None) -> None:
        if after is None:
            self._opened.pop(before.key if before else "", None)
        elif self._known:
            self._open(after.key)

    def _open(self, node: str) -> None:
        if node in self._view.nodes:
            self._opened.pop(node, None)
            self._opened[node] = self._now()


def _leaves_room(before: Pod, after: Pod | None) -> bool:
    node = before.node or before.nominated_node
    if not node or after is None:
        return bool(node)
    moved = (after.node or after.nominated_node) != node
    return moved or after.labels != before.labels or after.requests != before.requests
