"""Pods that evict nobody for a while, so that an autoscaler can bring a node first."""

from math import inf
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.kinds import PRIORITY_CLASSES
from extender.model.pod import UNSCHEDULABLE_SINCE, Pod
from extender.model.quantity import parse_integer
from extender.scheduling.preemption.protection import SYSTEM_CRITICAL
from extender.util.text import timestamp

ROUNDING = 1.0
"""The API server drops the fraction of a second."""
LATEST = 2**33
"""A recorded time after this is made up, and may be too large to format as a date."""


class Delay(NamedTuple):
    priority_class: str
    seconds: int
    since: float | None
    """None until the pod is known to be unschedulable."""
    recorded: bool = False

    @property
    def until(self) -> float | None:
        return None if self.since is None else self.since + self.seconds

    def left(self, now: float) -> float:
        return inf if self.until is None else self.until + ROUNDING - now

    def __str__(self) -> str:
        end = (
            f"it has been unschedulable for {self.seconds:,}s"
            if self.until is None
            else timestamp(self.until)
        )
        return f"until {end}, as PriorityClass {self.priority_class} asks"


def delay_of(
    pod: Pod, view: View, now: float, *, was_held_up: bool = False, ungated_at: float = 0
) -> Delay | None:
    """None if the pod need not wait, or no longer.

    A gate or an error also sets PodScheduled to False, whose time then stays. So for a pod that was held up
    by one, only the time that we have recorded counts. Anyone can write that record, so one from before the
    pod can have been unschedulable is ignored.
    """
    own = view.table(PRIORITY_CLASSES).get(pod.spec.priority_class)
    if not (own and own.preempt_after and pod.spec.may_preempt) or pod.spec.priority >= SYSTEM_CRITICAL:
        return None
    recorded = parse_integer(pod.annotations.get(UNSCHEDULABLE_SINCE, ""))
    earliest = inf if pod.failing_since is None else max(pod.failing_since, ungated_at)
    if recorded is not None and earliest - ROUNDING < recorded < LATEST:
        delay = Delay(own.key, own.preempt_after, recorded, recorded=True)
    else:
        trusted = pod.unschedulable and not (was_held_up or pod.flavor)
        delay = Delay(own.key, own.preempt_after, pod.failing_since if trusted else None)
    return delay if delay.left(now) > 0 else None
