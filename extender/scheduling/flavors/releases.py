"""Releases a group so that nothing can split it.

One member goes first, and the others only once it shows its flavor. Every patch names the pod's version, so
of two decisions about that member, by one replica or by two, at most one lands. The group has that flavor.
"""

from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

from extender.model.pod import Pod
from extender.scheduling.flavors.choice import FlavorChoice


class FlavorDecision(NamedTuple):
    """Release the pod, or if the choice has no flavor, tell it why it waits."""

    pod: Pod
    choice: FlavorChoice


class Releases:
    def __init__(self) -> None:
        self.firsts: dict[str, str] = {}
        """By group, the UID of its first member. It stays first, as a patch that failed may still land."""
        self._followers: dict[str, Sequence[FlavorDecision]] = {}
        """By group, the decisions that wait for its first member's patch."""
        self.due: deque[FlavorDecision] = deque()

    def begin(self, group: str, first: Pod, others: Sequence[FlavorDecision]) -> None:
        self.firsts[group], self._followers[group] = first.uid, others

    def under_way(self, group: str) -> bool:
        return group in self._followers

    def behind(self, pod: Pod) -> Sequence[FlavorDecision]:
        return self._followers.get(self._led_by(pod), ())

    def call_off(self, pod: Pod) -> Sequence[FlavorDecision]:
        """Returns the decisions that waited for the pod's patch."""
        return self._followers.pop(self._led_by(pod), ())

    def end(self, pod: Pod) -> None:
        """The pod no longer awaits a flavor in its group, so the decisions that waited for it come due."""
        self.due += self.call_off(pod)
        self.firsts.pop(self._led_by(pod), None)

    def _led_by(self, pod: Pod) -> str:
        group = pod.membership.group if pod.membership else ""
        return group if self.firsts.get(group) == pod.uid else ""
