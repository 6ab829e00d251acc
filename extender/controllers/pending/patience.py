"""Starts a patient pod's delay, and says when it ends."""

from extender.controllers.context import Context
from extender.controllers.pending.state import PendingPod
from extender.scheduling.preemption.plan import can_preempt


async def wait_out_delay(context: Context, entry: PendingPod) -> float | None:
    """Returns when to look again, or None if the pod may evict now."""
    pod, now = entry.pod, context.clock.wall()
    delay = entry.delay(context.store, now)
    if delay is None:
        return None
    if not delay.recorded:
        if not pod.unschedulable:
            return delay.seconds
        since = max(now, pod.failing_since or 0) if delay.since is None else delay.since
        await context.writes.record_unschedulable(pod, int(since))
        return 0
    if can_preempt(pod, context.store):
        context.events.record(pod, "PreemptionDelayed", f"The pod evicts nobody {delay}")
    return delay.left(now)
