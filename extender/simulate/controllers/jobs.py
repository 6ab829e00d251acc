"""What a Job makes of a pod that is evicted, preempted or lost with its node."""

from collections import Counter
from typing import NamedTuple

from extender.cluster.view import View
from extender.model.kinds import JOBS
from extender.model.owner import Job
from extender.model.pod import Pod
from extender.simulate.workloads.shapes import RawFailurePolicy, RawJobLimits

DEFAULT_BACKOFF_LIMIT = 6
_SIGNALLED = {128 + 9, 128 + 15}
"""The exit codes of a container that is killed or terminated."""


class JobFailure(NamedTuple):
    job: str
    pod: Pod
    """The pod whose loss ends it."""
    cause: str


class Jobs:
    def __init__(self, view: View) -> None:
        self._view = view
        self._limits: dict[str, RawJobLimits] = {}
        self._losses: Counter[object] = Counter()
        self.failed: dict[str, JobFailure] = {}
        self.doubts: dict[str, str] = {}
        """By Job, why we cannot tell whether it fails."""

    def record_of(self, pod: Pod) -> Job | None:
        return self._view.table(JOBS).get(pod.workload.key) if pod.owner_kind == "Job" else None

    def waits_for_the_end_of(self, pod: Pod) -> bool:
        """Whether its Job makes no other pod while this one terminates."""
        limits = self._limits_of(job) if (job := self.record_of(pod)) else RawJobLimits()
        return limits.pod_replacement_policy == "Failed" or limits.pod_failure_policy is not None

    def survives_loss_of(self, pod: Pod) -> bool:
        key, job = pod.workload.key, self.record_of(pod)
        if job is None:
            self.doubts[key] = "we could not read that Job, and so do not know its backoffLimit"
            return True
        self._losses.update([key, pod.uid])
        causes = {self._cause(action, job, pod) for action in _actions(self._limits_of(job))}
        if "" not in causes:
            self.failed.setdefault(key, JobFailure(key, pod, min(causes)))
        elif len(causes) > 1:
            self.doubts[key] = "its podFailurePolicy goes by the pod's exit code"
        return key not in self.failed

    def _cause(self, action: str, job: Job, pod: Pod) -> str:
        """Why this action of its policy would fail the Job. Empty if it would not."""
        if action != "Count":
            return "" if action == "Ignore" else f"its podFailurePolicy says {action}"
        limits, failures = self._limits_of(job), job.failed + self._losses[job.key]
        most, per_index = limits.backoff_limit, limits.backoff_limit_per_index
        if per_index is not None and self._losses[pod.uid] > per_index:
            return f"its backoffLimitPerIndex is {per_index}"
        if per_index is not None and job.failed + self._losses[pod.uid] > per_index:
            self.doubts[job.key] = "its earlier failures may have used up this index's backoffLimitPerIndex"
        most = DEFAULT_BACKOFF_LIMIT if most is None and per_index is None else most
        return (
            f"its backoffLimit is {most}, and this is failure {failures}"
            if most is not None and failures > most
            else ""
        )

    def _limits_of(self, job: Job) -> RawJobLimits:
        if job.key not in self._limits:
            self._limits[job.key] = job.spec(RawJobLimits)
        return self._limits[job.key]


def _actions(limits: RawJobLimits) -> set[str]:
    """Those that the first matching rule may call for. We do not know the pod's exit code."""
    possible = set[str]()
    for rule in (limits.pod_failure_policy or RawFailurePolicy()).rules or ():
        conditions = {(each.type, each.status.lower()) for each in rule.on_pod_conditions or ()}
        if ("DisruptionTarget", "true") in conditions:
            return possible | {rule.action}
        if codes := rule.on_exit_codes:
            listed = _SIGNALLED.intersection(codes.values or ())
            if listed if codes.operator == "In" else listed != _SIGNALLED:
                possible.add(rule.action)
    return possible | {"Count"}
