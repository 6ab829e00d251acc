"""Releases a group so that nothing can split it.

One member goes first, and the others only once it shows its flavor. Every patch names the pod's version, so
of two decisions about that member, by one replica or by two, at most one lands. The group has that flavor.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from extender.model.pod import Pod
from extender.scheduling.flavors.choice import FlavorChoice


class Decision(NamedTuple):
    """Release the pod, or if the choice has no flavor, tell it why it waits."""

    pod: Pod
    choice: FlavorChoice


class Releases:
    def __init__(self) -> None:
        self.firsts: dict[str, str] = {}
        """By group, the UID of its first member. It stays first, as a patch that failed may still land."""
        self._held: dict[str, Sequence[Decision]] = {}
        self.due: deque[Decision] = deque()

    def begin(self, group: str, first: Pod, others: Sequence[Decision]) -> None:
        self.firsts[group], self._held[group] = first.uid, others

    def under_way(self, group: str) -> bool:
        return group in self._held

    def behind(self, pod: Pod) -> Sequence[Decision]:
        return self._held.get(self._led_by(pod), ())

    def call_off(self, pod: Pod) -> Sequence[Decision]:
        """Returns what was held behind the pod."""
        return self._held.pop(self._led_by(pod), ())

    def end(self, pod: Pod) -> None:
        """It no longer awaits a flavor in its group, so what was held behind it comes due."""
        self.due += self.call_off(pod)
        self.firsts.pop(self._led_by(pod), None)

    def _led_by(self, pod: Pod) -> str:
        group = pod.membership.group if pod.membership else ""
        return group if self.firsts.get(group) == pod.uid else ""
