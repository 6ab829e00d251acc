"""Keeps a stream of small pods from starving a group.

A waiting group closes a flavor to the pods behind it only while it would fit there but for pods that were
released after it was complete. So a group that would not have fitted anyway delays nobody.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.scheduling.flavors.choice import PODS_PER_STEP, was_released
from extender.scheduling.flavors.queue import Rank
from extender.scheduling.flavors.room import Room
from extender.util.steps import Steps

STAYS_AFTER = 600.0
"""A pod that has run this long, and longer than the group had waited before it, may never end."""


class Claimant(NamedTuple):
    group: str
    rank: Rank
    complete: Rank
    """That of the member who made it complete."""


class _Released(NamedTuple):
    pod: Pod
    version: int | None
    """At which it was released, if we saw that."""


class Overtaking:
    def __init__(self, assumed: View, settings: Settings) -> None:
        self._assumed, self._settings = assumed, settings
        self._released: dict[str, dict[str, _Released]] = {}
        """By flavor and UID."""
        self._absent: dict[str, Pod] = {}
        self._closed: dict[str, Claimant] = {}
        """By flavor."""

    def pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        version = parse_integer(after.version) if before and after else None
        if before and before.uid in self._released.get(before.flavor, ()):
            version = self._released[before.flavor].pop(before.uid).version
            if not self._released[before.flavor]:
                del self._released[before.flavor]
            if self._absent.pop(before.uid, None):
                self._what_if.view.restore(before)
        if after and was_released(after, self._assumed, self._settings):
            self._released.setdefault(after.flavor, {})[after.uid] = _Released(after, version)

    def closed_to(self, rank: Rank) -> dict[str, str]:
        """The flavors that are kept for a group ahead, each with that group."""
        return {flavor: each.group for flavor, each in self._closed.items() if each.rank < rank}

    def open(self, group: str) -> bool:
        """Returns whether the group had closed a flavor."""
        flavors = [flavor for flavor, each in self._closed.items() if each.group == group]
        for flavor in flavors:
            del self._closed[flavor]
        return bool(flavors)

    def close(self, flavor: str, claimant: Claimant) -> None:
        self._closed[flavor] = claimant

    def took_room_of(self, claimant: Claimant, members: Sequence[Pod], now: float) -> Steps[bool]:
        """The members are narrowed to the flavor in question."""
        released = self._released.get(members[0].flavor, {}).values()
        overtakers = {each.pod.uid: each.pod for each in released if _overtook(each, claimant, now)}
        if not overtakers:
            return False
        room = self._what_if
        room.end_trial()
        for count, uid in enumerate(overtakers.keys() ^ self._absent.keys(), 1):
            if back := self._absent.pop(uid, None):
                room.view.restore(back)
            elif uid in overtakers and uid in self._released.get(members[0].flavor, ()):
                self._absent[uid] = overtakers[uid]
                room.view.remove(overtakers[uid])
            if count % PODS_PER_STEP == 0:
                yield
        room.now = now
        reason = yield from room.try_together(members)
        room.end_trial()
        return not reason

    @cached_property
    def _what_if(self) -> Room:
        return Room(self._assumed, self._settings)


def _overtook(released: _Released, group: Claimant, now: float) -> bool:
    (pod, version), since = released, group.complete.created_at
    if -pod.spec.priority < group.rank.negated_priority:
        return False
    if (started := pod.scheduled_at) and now - started > max(STAYS_AFTER, started - since):
        return False
    return version > group.complete.first_version if version else (started or pod.created_at) > since
