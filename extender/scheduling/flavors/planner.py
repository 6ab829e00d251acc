"""Decides, one pod at a time and in order, who gets which flavor. It does no I/O.

A pod is queued, or holds room, or neither; never both. Room is held from the moment of the decision, so
the order of the patches does not matter. Everything here is rebuilt from the pods after a restart.
`observe` only takes notes, at a cost that does not depend on how many pods wait; `plan` does the work.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple, TypeVar

from extender.cluster.store import Cluster
from extender.config import Settings
from extender.model.flavor import Flavor
from extender.model.kinds import Record
from extender.model.node import Namespace, Node
from extender.model.pod import Pod
from extender.model.runtime_class import RuntimeClass
from extender.scheduling.choice import NodeSearch, Steps
from extender.scheduling.flavors.assumed import HeldRoom
from extender.scheduling.flavors.choice import FlavorChoice, awaits_flavor, choosing, needs_hold, was_released
from extender.scheduling.flavors.queue import GateQueue, Group

_R = TypeVar("_R")

UNREADABLE = "ResourceFlavors cannot be read at the moment"
_NOT_TRIED_YET = ("", "Scheduling is blocked due to non-empty scheduling gates")


class Release(NamedTuple):
    pod: Pod
    released: Pod


class Wait(NamedTuple):
    pod: Pod
    reason: str


class GatePlanner:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._settings = settings
        self._queue = GateQueue()
        self._room = HeldRoom(cluster, settings)
        self._tracked: set[str] = set()
        self._refused: set[str] = set()
        self._written_off: set[str] = set()
        self._untold: set[str] = set()
        self._flavors_readable = True
        self._rules_changed = False
        self._unparked_at = 0
        self._gave_way = ""
        self._round_due = False
        self._changed = False
        for pod in cluster.occupancy.pending.values():
            self.observe(None, pod)

    @property
    def waiting(self) -> int:
        return self._queue.gated

    @property
    def has_work(self) -> bool:
        return self.waiting > 0 and bool(
            self._queue.first() or self._untold or self._round_due or self._rules_changed
        )

    @property
    def outdated(self) -> bool:
        """Something happened that may let a parked pod fit."""
        return self._changed and self._queue.any_parked and not self._round_due

    def observe(self, before: Record | None, after: Record | None) -> bool:
        """False at once while no pod concerns us."""
        if not self._tracked:
            if not (isinstance(after, Pod) and self._concerns_us(after)):
                return False
            # What the last search remembers went out of date while we ignored the cluster.
            self._room.search = NodeSearch(self._room.cluster, self._settings)
            self._unparked_at = 0
        record = after or before
        if isinstance(record, Pod):
            self._pod_changed(record.uid, _as(Pod, before), _as(Pod, after))
        elif isinstance(record, Node):
            self._room.node_changed(record.key, _as(Node, before), _as(Node, after))
            self._changed = True
        elif isinstance(record, Namespace):
            self._room.holds.namespace_changed(record.key, _as(Namespace, before))
            self._changed = True
        elif isinstance(record, RuntimeClass | Flavor):
            self._rules_changed = True
        return True

    def set_flavors_readable(self, readable: bool) -> None:
        self._rules_changed |= readable != self._flavors_readable
        self._flavors_readable = readable

    def reconsider(self) -> None:
        """Have `plan` look at the parked pods again."""
        self._round_due = True

    def retry(self, pod: Pod) -> None:
        """Decide again about a pod whose patch failed."""
        self._track(pod)

    def withdraw(self, uid: str) -> None:
        """The pod neither holds room nor asks for any, until it changes or is retried."""
        self._queue.take(uid)
        self._free_room(uid)

    def review(self) -> None:
        """To be called now and then. A pod that the scheduler was refusing at two calls in a row, although
        we see room for it, is stuck on something we do not model: it stops counting."""
        held = (self._cluster.occupancy.pending.get(uid) for uid in self._room.holds.pods)
        refused = {pod.uid for pod in held if pod and pod.scheduling_failure not in _NOT_TRIED_YET}
        for uid in refused & self._refused:
            self._written_off.add(uid)
            self._free_room(uid)
        self._refused = refused
        self._room.suspect_all()
        self._changed = True

    def repeat_reasons(self) -> None:
        self._untold.update(self._tracked)

    def plan(self) -> Iterator[Release | Wait | None]:
        """In short steps, between which the cluster may change, until every pod is released or parked."""
        while self.has_work:
            if self._round_due or self._rules_changed:
                self._start_round()
            yield from self._requeue_displaced()
            if pod := self._queue.first():
                yield from self._serve(pod) if awaits_flavor(pod) else self._find_room(pod)
            elif self._untold and (pod := self._queue.get(self._untold.pop())) and awaits_flavor(pod):
                yield Wait(pod, self._queue.group_of(pod).reason)
            yield None

    def _start_round(self) -> None:
        if self._rules_changed:
            self._room.suspect_all()
        self._changed = self._rules_changed = self._round_due = False
        self._unparked_at = self._room.search.clock
        self._queue.unpark()

    def _serve(self, pod: Pod) -> Iterator[Release | None]:
        choice = yield from self._choose(pod)
        revision = self._cluster.revision
        yield from self._requeue_displaced()
        if self._queue.first() is not pod or self._rules_changed:
            return
        if choice.released is None:
            self._park(self._queue.group_of(pod), choice.reasons)
            return
        if choice.node:
            if revision != self._cluster.revision and not self._room.fits(choice.released, choice.node):
                return
            if self._must_give_way(pod, choice.node):
                self._gave_way = pod.uid
                self.reconsider()
                return
            self._hold(choice.released, choice.node)
        self._queue.take(pod.uid)
        yield Release(pod, choice.released)

    def _choose(self, pod: Pod) -> Steps[FlavorChoice]:
        flavors = self._settings.flavors
        # Passing over a flavor that we merely cannot see would be a choice that cannot be undone.
        known = flavors if self._flavors_readable else list(takewhile(lambda each: each.inline, flavors))
        choice = yield from choosing(pod, self._room.cluster, self._settings, known, self._room.search)
        if choice.released is None and len(known) < len(flavors):
            choice.passed_over[flavors[len(known)].name] = UNREADABLE
        return choice

    def _must_give_way(self, pod: Pod, node: str) -> bool:
        """The room may have come free since a pod ahead of this one was parked. Once is enough: in a busy
        cluster something has always just come free."""
        if not (self._changed and self._queue.first_is_overtaking) or self._gave_way == pod.uid:
            return False
        beyond_the_node = pod.spec.anti_affinity or pod.spec.affinity or pod.spec.spread
        return bool(beyond_the_node) or self._room.search.reopened_since(node, self._unparked_at)

    def _find_room(self, pod: Pod) -> Iterator[None]:
        found = yield from self._room.search.find(pod)
        if self._queue.get(pod.uid) is not pod:
            return
        if found.node:
            self._queue.take(pod.uid)
            self._hold(pod, found.node)
        else:
            self._queue.park(self._queue.group_of(pod))

    def _hold(self, pod: Pod, node: str) -> None:
        self._room.hold(pod, node)
        self._changed |= self._queue.needing_company > 0

    def _free_room(self, uid: str) -> None:
        self._changed |= self._room.drop(uid)

    def _park(self, group: Group, reason: str) -> None:
        self._queue.park(group)
        if reason != group.reason:
            group.reason = reason
            self._untold.update(rank.uid for rank in group.ranks)

    def _requeue_displaced(self) -> Iterator[None]:
        for held in self._room.displaced():
            if held:
                self._free_room(held.uid)
                pod = self._cluster.occupancy.pending[held.uid]
                self._queue.put(pod if was_released(pod) else held.on(""))  # its patch is on the way
            yield

    def _concerns_us(self, pod: Pod) -> bool:
        if pod.node:
            return False
        return (awaits_flavor(pod) and pod.spec.scheduler in self._settings.scheduler_names) or was_released(
            pod
        )

    def _pod_changed(self, uid: str, before: Pod | None, after: Pod | None) -> None:
        if before and after and (before.version, before.node) == (after.version, after.node):
            return  # the watch, repeating the reply to a patch
        if _footprint(before) != _footprint(after):
            self._footprint_changed(before, after)
        if after and self._concerns_us(after):
            self._tracked.add(uid)
            self._track(after)
        elif uid in self._tracked:
            self._queue.forget(uid)
            self._free_room(uid)
            for uids in (self._tracked, self._untold, self._written_off):
                uids.discard(uid)

    def _footprint_changed(self, before: Pod | None, after: Pod | None) -> None:
        if before and (left := before.node or before.nominated_node):
            self._room.search.reopen(left)
            self._changed = True
        if after and (taken := after.node or after.nominated_node):
            self._room.disturb(taken)
            self._changed |= self._queue.needing_company > 0

    def _track(self, pod: Pod) -> None:
        if awaits_flavor(pod):
            self._free_room(pod.uid)
            self._queue.put(pod)
            self._untold.add(pod.uid)
        elif not needs_hold(pod) or pod.uid in self._written_off:
            self.withdraw(pod.uid)
        elif not _held_as_is(self._room.holds.pods.get(pod.uid), pod):
            self._free_room(pod.uid)
            self._queue.put(pod)


def _footprint(pod: Pod | None) -> object:
    """What other pods' room depends on. Most updates of a running pod leave it alone."""
    if pod is None or not (pod.node or pod.nominated_node):
        return None
    return pod.node or pod.nominated_node, bool(pod.node), pod.labels, pod.requests, pod.terminating


def _held_as_is(held: Pod | None, pod: Pod) -> bool:
    return held is not None and _demands(held) == _demands(pod)


def _demands(pod: Pod) -> object:
    return pod.labels, pod.requests, pod.spec.node_selector, pod.spec.node_affinity, pod.spec.tolerations


def _as(kind: type[_R], record: Record | None) -> _R | None:
    return record if isinstance(record, kind) else None
