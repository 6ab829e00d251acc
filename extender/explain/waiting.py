"""Why an existing pod does not run, other than that no node fits, as words to put after its name."""

from extender.cluster.view import View
from extender.model.kinds import CLAIMS
from extender.model.pod import Pod, RawPod, RawStatus
from extender.model.spec import DEFAULT_SCHEDULER
from extender.scheduling.scheduler_message import found_no_node, unmodelled_reasons
from extender.simulate.disks import disks_in_use, used_away_from


def why_waiting(pod: Pod, view: View, *, fits: bool) -> str:
    """For a pod that has no node. The words contain no count, so that pods can be grouped by them."""
    scheduler, message = pod.spec.scheduler, pod.scheduling_failure
    if pod.terminating:
        return "is being deleted, and will not be scheduled"
    if gates := pod.spec.gates:
        return f"is held by the scheduling gate{'s' * (len(gates) > 1)} {', '.join(gates)}"
    if any(other.preempted for other in view.residents(pod.nominated_node).values()):
        return "waits for the pods that were evicted for it to end"
    unseen = f"has never been looked at by its scheduler, {scheduler}"
    if not fits:
        return "" if message or scheduler == DEFAULT_SCHEDULER else unseen
    if any(claim.selected_node for claim in map(view.table(CLAIMS).get, pod.claims) if claim):
        return "waits for its volume to be provisioned"
    if not message:
        return unseen
    if not found_no_node(message):
        return f"was failed by {scheduler}: {message}"
    if unknown := unmodelled_reasons(message):
        return f"is refused by {scheduler} for a reason that we do not check: {'; '.join(sorted(unknown))}"
    return f"was refused by {scheduler}, which has not tried again or knows something that we do not"


def why_not_running(pod: Pod, raw: RawPod, view: View) -> str:
    """For a pod that has a node. Empty if its status says that it runs."""
    bound = f"is bound to {pod.node}"
    if pod.node not in view.nodes:
        return f"{bound}, which does not exist"
    if pod.terminating:
        return f"{bound} and is being deleted: that is not a scheduling problem"
    if pod.starting and (disk := used_away_from(pod.node, disks_in_use(pod, view))):
        user = f"{disk.user.key} on {disk.user.node}"
        return f"{bound} and cannot start: its ReadWriteOnce claim {disk.claim} is in use by {user}"
    status = raw.status or RawStatus()
    states = [
        each.state for each in (*(status.init_container_statuses or ()), *(status.container_statuses or ()))
    ]
    reasons = [state.waiting.reason for state in states if state and state.waiting and state.waiting.reason]
    if pod.starting or reasons:
        why = f" ({reasons[0]})" if reasons else ""
        return f"{bound} and is not running{why}: that is not a scheduling problem"
    if any(each.type == "Ready" and each.status != "True" for each in status.conditions or ()):
        return f"{bound} and is not ready: that is not a scheduling problem"
    return ""
