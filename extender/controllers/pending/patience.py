"""Starts a patient pod's delay, and says when it ends."""

from extender.controllers.context import Context
from extender.controllers.pending.registry import PendingPods
from extender.model.pod import Pod
from extender.scheduling.preemption.plan import can_preempt


async def wait_out_delay(context: Context, pending: PendingPods, pod: Pod) -> float | None:
    """Returns when to look again, or None if the pod may evict now."""
    now = context.clock.wall()
    delay = pending.delay(pod, now)
    if delay is None:
        return None
    if not delay.recorded:
        if not pod.unschedulable:
            return delay.seconds
        await context.writes.record_unschedulable(pod, int(now if delay.since is None else delay.since))
        return 0
    if can_preempt(pod, context.store):
        context.events.record(pod, "PreemptionDelayed", f"The pod evicts nobody {delay}")
    return delay.left(now)
