"""The order in which pods are given room. Replicas wait in one line, as does a group, and share a verdict."""

from bisect import bisect_left, insort
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor
from extender.scheduling.placement import triggers_of
from extender.scheduling.preemption.plan import READS
from extender.scheduling.triggers import Edit, Trigger
from extender.scheduling.wake_index import WakeIndex


class Rank(NamedTuple):
    gated: bool
    """Released pods go first: the scheduler will give them room whatever we decide."""
    negated_priority: int
    created_at: float
    first_version: int
    """Creation times are whole seconds; within one, the versions tell who came first."""
    uid: str


@dataclass(slots=True, eq=False)
class WaitingLine:
    key: object
    ranks: list[Rank] = field(default_factory=list)
    parked: bool = False
    triggers: set[Trigger] = field(default_factory=set)
    filed_as: list[str] = field(default_factory=list)
    """Its made-up UIDs in the wake index. A pod's own will not do, as the line may outlast the pod."""
    choice: FlavorChoice | None = None
    """Why it was last parked."""


class _Entry(NamedTuple):
    pod: Pod
    rank: Rank
    line: WaitingLine


class GateQueue:
    """Higher priority first, then older. A parked line is passed over until `unpark`."""

    def __init__(self, view: View, settings: Settings) -> None:
        self._view, self._settings = view, settings
        self.wake_index, self._serial = WakeIndex(view.namespaces), count()
        self._entries: dict[str, _Entry] = {}
        self.lines: dict[object, WaitingLine] = {}
        """A group's is under its name."""
        self._first_versions: dict[str, int] = {}
        self._ready: list[Rank] = []
        self._parked: list[Rank] = []
        """Like `_ready`, the first of each line, sorted."""
        self.gated = self.newest_version = self.times_parked = 0

    def put(self, pod: Pod, *, alone: bool = False) -> None:
        """`alone` keeps a member out of its group's line."""
        self.take(pod.uid)
        version = self._first_versions.setdefault(pod.uid, parse_integer(pod.version) or 0)
        self.newest_version = max(self.newest_version, version)
        rank = Rank(awaits_flavor(pod), -pod.spec.priority, pod.created_at, version, pod.uid)
        group = pod.membership.group if pod.membership and rank.gated and not alone else None
        key = group or pod.likeness
        line = self.lines.setdefault(key, WaitingLine(key))
        if group or not line.ranks:
            self._file_triggers(pod, line)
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
            for filed in line.filed_as:
                self.wake_index.remove(filed)

    def forget(self, uid: str) -> None:
        self.take(uid)
        self._first_versions.pop(uid, None)

    def get(self, uid: str) -> Pod | None:
        return self._entries[uid].pod if uid in self._entries else None

    def first(self) -> Pod | None:
        return self._entries[self._ready[0].uid].pod if self._ready else None

    def rank_of(self, pod: Pod) -> Rank:
        return self._entries[pod.uid].rank

    def line_of(self, pod: Pod) -> WaitingLine:
        return self._entries[pod.uid].line

    def pods_in(self, line: WaitingLine) -> list[Pod]:
        return [self._entries[rank.uid].pod for rank in line.ranks]

    def waits_for_arrival(self, pod: Pod) -> bool:
        return any(self.wake_index.helped_by_arrival(pod))

    def set_parked(self, line: WaitingLine, parked: bool) -> None:
        self.times_parked += parked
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

    def _file_triggers(self, pod: Pod, line: WaitingLine) -> None:
        triggers = triggers_of(pod, self._view, self._settings)
        if any(each.room_by_preemption for each in self._settings.flavors):
            triggers.update(map(Edit, READS))
        if new := triggers - line.triggers:
            line.triggers |= new
            line.filed_as.append(str(next(self._serial)))
            self.wake_index.add(replace(pod, uid=line.filed_as[-1]), new)

    def _list(self, line: WaitingLine) -> None:
        if line.ranks:
            insort(self._parked if line.parked else self._ready, line.ranks[0])

    def _unlist(self, line: WaitingLine) -> None:
        if line.ranks:
            firsts = self._parked if line.parked else self._ready
            del firsts[bisect_left(firsts, line.ranks[0])]
