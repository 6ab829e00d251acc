"""The order in which pods are given room. Replicas wait in one line, as does a group, and share a verdict."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.cluster.index.counts import bump
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor
from extender.scheduling.triggers import Edit, Trigger


class Rank(NamedTuple):
    gated: bool
    """Released pods go first: the scheduler will give them room whatever we decide."""
    negated_priority: int
    created_at: float
    first_version: int
    """Creation times are whole seconds; within one, the versions tell who came first."""
    uid: str


@dataclass(slots=True, eq=False)
class Line:
    key: object
    ranks: list[Rank] = field(default_factory=list)
    parked: bool = False
    triggers: set[object] = field(default_factory=set)
    """The types of its pods' triggers, and the edits among them."""
    choice: FlavorChoice | None = None
    """Why it was last parked."""


class _Entry(NamedTuple):
    pod: Pod
    rank: Rank
    line: Line


class GateQueue:
    """Higher priority first, then older. A parked line is passed over until `unpark`."""

    def __init__(self, triggers_of: Callable[[Pod], Collection[Trigger]]) -> None:
        self._triggers_of = triggers_of
        self._entries: dict[str, _Entry] = {}
        self.lines: dict[object, Line] = {}
        """A group's is under its name."""
        self._first_versions: dict[str, int] = {}
        self._ready: list[Rank] = []
        self._parked: list[Rank] = []
        """Like `_ready`, the first of each line, sorted."""
        self.gated = self.newest_version = 0
        self.awaited: dict[object, int] = {}
        """The lines' triggers, counted."""

    def put(self, pod: Pod, *, alone: bool = False) -> None:
        """`alone` keeps a member out of its group's line."""
        self.take(pod.uid)
        version = self._first_versions.setdefault(pod.uid, parse_integer(pod.version) or 0)
        self.newest_version = max(self.newest_version, version)
        rank = Rank(awaits_flavor(pod), -pod.spec.priority, pod.created_at, version, pod.uid)
        group = pod.membership.group if pod.membership and rank.gated and not alone else None
        key = group or pod.likeness
        line = self.lines.setdefault(key, Line(key))
        for trigger in self._triggers_of(pod) if group or not line.ranks else ():
            if (awaited := trigger if isinstance(trigger, Edit) else type(trigger)) not in line.triggers:
                line.triggers.add(awaited)
                bump(self.awaited, awaited, 1)
        self._entries[pod.uid] = _Entry(pod, rank, line)
        self.gated += rank.gated
        self._unlist(line)
        insort(line.ranks, rank)
        self._list(line)

    def take(self, uid: str) -> None:
        """Remove a pod, which gets its place back if it is put again."""
        if uid not in self._entries:
            return
        _, rank, line = self._entries.pop(uid)
        self.gated -= rank.gated
        self._unlist(line)
        del line.ranks[bisect_left(line.ranks, rank)]
        self._list(line)
        if not line.ranks:
            del self.lines[line.key]
            for awaited in line.triggers:
                bump(self.awaited, awaited, -1)

    def forget(self, uid: str) -> None:
        self.take(uid)
        self._first_versions.pop(uid, None)

    def get(self, uid: str) -> Pod | None:
        return self._entries[uid].pod if uid in self._entries else None

    def first(self) -> Pod | None:
        return self._entries[self._ready[0].uid].pod if self._ready else None

    def rank_of(self, pod: Pod) -> Rank:
        return self._entries[pod.uid].rank

    def line_of(self, pod: Pod) -> Line:
        return self._entries[pod.uid].line

    def pods_in(self, line: Line) -> list[Pod]:
        return [self._entries[rank.uid].pod for rank in line.ranks]

    def set_parked(self, line: Line, parked: bool) -> None:
        self._unlist(line)
        line.parked = parked
        self._list(line)

    def unpark(self) -> None:
        for rank in self._parked:
            self._entries[rank.uid].line.parked = False
        self._ready, self._parked = sorted(self._parked + self._ready), []

    @property
    def any_parked(self) -> bool:
        return bool(self._parked)

    @property
    def first_is_overtaking(self) -> bool:
        return bool(self._parked and self._ready) and self._parked[0] < self._ready[0]

    def _list(self, line: Line) -> None:
        if line.ranks:
            insort(self._parked if line.parked else self._ready, line.ranks[0])

    def _unlist(self, line: Line) -> None:
        if line.ranks:
            firsts = self._parked if line.parked else self._ready
            del firsts[bisect_left(firsts, line.ranks[0])]
