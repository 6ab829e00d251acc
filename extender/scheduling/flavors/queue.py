"""The order in which pods are given room. Replicas wait as one group, so one verdict serves them all."""

from bisect import bisect_left, insort
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from extender.cluster.index.counts import bump
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor
from extender.scheduling.triggers import Edit, Trigger


class _Rank(NamedTuple):
    gated: bool
    """Released pods go first: the scheduler will give them room whatever we decide."""
    negated_priority: int
    created_at: float
    first_version: int
    """Creation times are whole seconds; within one, the versions tell who came first."""
    uid: str


@dataclass(slots=True, eq=False)
class Group:
    ranks: list[_Rank] = field(default_factory=list)
    parked: bool = False
    triggers: Collection[Trigger] = ()
    choice: FlavorChoice | None = None
    """Why it was last parked."""


class GateQueue:
    """Higher priority first, then older. A parked group is passed over until `unpark`."""

    def __init__(self, triggers_of: Callable[[Pod], Collection[Trigger]]) -> None:
        self._triggers_of = triggers_of
        self._entries: dict[str, tuple[Pod, _Rank]] = {}
        self._groups: dict[object, Group] = {}
        self._first_versions: dict[str, int] = {}
        self._ready: list[_Rank] = []
        self._parked: list[_Rank] = []
        """Like `_ready`, the first member of each group, sorted."""
        self.gated = 0
        self.awaited: dict[object, int] = {}
        """The types of the groups' triggers, and the edits among them, counted."""

    def put(self, pod: Pod) -> None:
        self.take(pod.uid)
        version = self._first_versions.setdefault(pod.uid, parse_integer(pod.version) or 0)
        rank = _Rank(awaits_flavor(pod), -pod.spec.priority, pod.created_at, version, pod.uid)
        group = self._groups.get(pod.likeness)
        if group is None:
            group = self._groups[pod.likeness] = Group(triggers=self._triggers_of(pod))
            self._count_triggers(group, 1)
        self._entries[pod.uid] = pod, rank
        self.gated += rank.gated
        self._unlist(group)
        insort(group.ranks, rank)
        self._list(group)

    def take(self, uid: str) -> None:
        """Remove a pod, which gets its place back if it is put again."""
        if uid not in self._entries:
            return
        pod, rank = self._entries.pop(uid)
        group = self.group_of(pod)
        self.gated -= rank.gated
        self._unlist(group)
        del group.ranks[bisect_left(group.ranks, rank)]
        self._list(group)
        if not group.ranks:
            del self._groups[pod.likeness]
            self._count_triggers(group, -1)

    def forget(self, uid: str) -> None:
        self.take(uid)
        self._first_versions.pop(uid, None)

    def get(self, uid: str) -> Pod | None:
        return self._entries[uid][0] if uid in self._entries else None

    def first(self) -> Pod | None:
        return self._entries[self._ready[0].uid][0] if self._ready else None

    def group_of(self, pod: Pod) -> Group:
        return self._groups[pod.likeness]

    def park(self, group: Group) -> None:
        self._unlist(group)
        group.parked = True
        self._list(group)

    def unpark(self) -> None:
        for rank in self._parked:
            self.group_of(self._entries[rank.uid][0]).parked = False
        self._ready, self._parked = sorted(self._parked + self._ready), []

    @property
    def any_parked(self) -> bool:
        return bool(self._parked)

    @property
    def first_is_overtaking(self) -> bool:
        return bool(self._parked and self._ready) and self._parked[0] < self._ready[0]

    def _count_triggers(self, group: Group, sign: int) -> None:
        for trigger in group.triggers:
            bump(self.awaited, trigger if isinstance(trigger, Edit) else type(trigger), sign)

    def _list(self, group: Group) -> None:
        if group.ranks:
            insort(self._parked if group.parked else self._ready, group.ranks[0])

    def _unlist(self, group: Group) -> None:
        if group.ranks:
            firsts = self._parked if group.parked else self._ready
            del firsts[bisect_left(firsts, group.ranks[0])]
