"""Which pods a batch can judge by every rule that the scheduler would apply."""

from extender.cluster.view import View
from extender.model.kinds import CLAIMS
from extender.model.pod import Pod
from extender.scheduling.devices.needs import wants_devices
from extender.scheduling.placement import unchecked
from extender.scheduling.scheduler_message import filter_failed, unmodelled_reasons, was_gated

_GANG_LABELS = frozenset({"scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io"})
"""The coscheduling plugin binds no such pod until all of its group have a place."""


def is_untried(pod: Pod) -> bool:
    """No cycle has judged it. One that ended because we could not answer does not count."""
    failure = pod.scheduling_failure
    return not pod.nominated_node and (not failure or was_gated(failure) or filter_failed(failure))


def is_plain(pod: Pod) -> bool:
    """Nothing in the pod itself needs a step of the scheduler's that a batch lacks."""
    return not (pod.spec.unchecked or pod.spec.outsized or pod.device_claims) and _GANG_LABELS.isdisjoint(
        pod.labels
    )


def can_judge_fully(pod: Pod, view: View) -> bool:
    if not is_plain(pod) or wants_devices(pod, view) or unchecked(pod, view):
        return False
    if pod.scheduling_failure and unmodelled_reasons(pod.scheduling_failure):
        return False
    return all(claim and claim.bound for claim in map(view.table(CLAIMS).get, pod.claims))
