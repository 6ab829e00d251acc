"""Who may be a victim of one preemptor."""

from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from extender.cluster.view import View
from extender.config import PreemptionSettings
from extender.model.kinds import PRIORITY_CLASSES
from extender.model.pod import Pod

SYSTEM_CRITICAL = 2_000_000_000
"""A preemptor of this priority overrides every protection: a node must be able to start its network agent."""


class Protection(NamedTuple):
    pod: Pod
    reason: str
    """Completes "… is protected by"."""
    until: float = inf
    """When to look again: zero if it may end at any moment."""


def protections(
    pods: Iterable[Pod], preemptor: Pod, view: View, settings: PreemptionSettings, now: float
) -> list[Protection]:
    """Those of the pods that their policy or their class protects. Budgets are judged on whole sets."""
    priority = preemptor.spec.priority
    if priority >= SYSTEM_CRITICAL:
        return []
    found, classes = [], view.table(PRIORITY_CLASSES)
    for pod in pods:
        spec = pod.spec
        if settings.protect_non_preempting and not spec.may_preempt:
            found.append(Protection(pod, "its preemptionPolicy Never"))
        elif spec.priority_class and (own := classes.get(spec.priority_class)):
            toleration = own.toleration
            if toleration is None or priority >= toleration.minimum_priority:
                continue
            timed = toleration.seconds >= 0 and pod.scheduled_at is not None
            until = (pod.scheduled_at or 0) + toleration.seconds if timed else inf
            if now < until:
                period = f" for {toleration.seconds}s after it was scheduled" if timed else ""
                reason = (
                    f"PriorityClass {own.key} from priorities below {toleration.minimum_priority}{period}"
                )
                found.append(Protection(pod, reason, until))
    return found
