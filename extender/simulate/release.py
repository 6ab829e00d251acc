"""A workload put next to the cluster: how many pods it has there, and what becomes of the running ones."""

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from msgspec import structs

from extender.cluster.view import View
from extender.model.kinds import AUTOSCALERS, CONTROLLERS, LIMIT_RANGES, OWNERS, PODS
from extender.model.pod import REVISION_HASH, Pod, pod_from
from extender.model.spec import Spec
from extender.simulate.admission.defaults import admit, in_namespace
from extender.simulate.admission.limit_ranges import limit_range_rejection
from extender.simulate.admission.names import LONGEST_STATEFUL_SET
from extender.simulate.admission.namespace_selector import namespace_selector
from extender.simulate.admission.observed import Additions
from extender.simulate.admission.rejection import Rejection
from extender.simulate.revisions import is_held_back, up_to_date
from extender.simulate.workloads.built_in import API_VERSIONS, resized
from extender.simulate.workloads.daemons import daemon_nodes
from extender.simulate.workloads.live import live_record
from extender.simulate.workloads.workload import JOB_KINDS, Workload
from extender.util.errors import BadInput


class Idle(enum.Enum):
    """Why no running pod is replaced. The number of pods may still change."""

    UNCHANGED = enum.auto()
    PAUSED = enum.auto()
    ONLY_NEW_PODS = enum.auto()
    """As for a ReplicaSet, or with the OnDelete strategy."""


class Inadmissible(BadInput):
    def __init__(self, workload: Workload, error: BadInput) -> None:
        whom = "Pod" if workload.kind == "Pod" else f"the pods of {workload.kind}"
        super().__init__(f"the API server would reject {whom} {workload.key}: {error}")
        self.workload = workload


@dataclass(eq=False)
class Release:
    workload: Workload
    pods: list[Pod]
    """As the API server would store them."""
    running: list[Pod]
    """The workload's pods that the cluster already has."""
    rejection: Rejection | None = None
    """Set if the API server would refuse every one of the new pods."""
    idle: Idle | None = None
    updated: list[Pod] = field(default_factory=list)
    """In a rollout that is under way, the running pods that have this template already."""
    replicas_before: int | None = None
    assumed: list[str] = field(default_factory=list)
    """What we take admission to add to its pods."""
    doubts: list[str] = field(default_factory=list)
    doubts_if_stuck: list[str] = field(default_factory=list)

    def change_specs(self, change: Callable[[Spec], Spec]) -> None:
        changed = cache(change)  # so that replicas go on sharing one
        self.pods = [
            structs.replace(pod, spec=changed(pod.spec), requests=changed(pod.spec).requests)
            for pod in self.pods
        ]


def sized_for(workload: Workload, namespace: str, view: View) -> Workload:
    """The workload with as many pods as it would have here. `namespace` is for a manifest that names none."""
    workload = workload.placed_in(namespace)
    source = workload.source
    if source is None or workload.kind in JOB_KINDS:
        return workload
    try:
        if workload.kind == "DaemonSet":
            workload = resized(workload, nodes=daemon_nodes(source.spec.template.spec, view))
        elif source.spec.replicas is None:
            workload = resized(workload, _implied_replicas(workload, view))
    except BadInput as error:
        raise BadInput(f"{workload.title}: {error}") from error
    return workload.placed_in(namespace)


def at_present_size(workload: Workload, view: View) -> Workload:
    """With as many replicas as the cluster has of it, which may be none."""
    if workload.source is None or workload.kind in ("DaemonSet", *JOB_KINDS):
        return workload
    live = live_record(workload.subject, view)
    count = live.replicas if live else None
    count = sum(not pod.terminating for pod in _running(workload, view)) if count is None else count
    source = structs.replace(workload.source, spec=structs.replace(workload.source.spec, replicas=count))
    return resized(replace(workload, source=source)).placed_in(workload.namespace)


def release_of(
    workload: Workload,
    view: View,
    live: Workload | None = None,
    *,
    again: bool = False,
    running: Sequence[Pod] | None = None,
) -> Release:
    """`live` is a sample of the workload as the cluster has it. `again` replaces its pods in any case.

    Passing its `running` pods spares a look at all of the cluster's.
    """
    try:
        pods = [pod_from(raw) if workload.stored else admit(raw, view) for raw in workload.pods]
    except BadInput as error:
        raise Inadmissible(workload, error) from error
    own = _running(workload, view) if running is None else sorted(running, key=lambda pod: pod.key)
    release = Release(workload, pods, own)
    release.doubts, release.doubts_if_stuck = [*workload.doubts], [*workload.doubts_if_stuck]
    if workload.stored:
        return release
    record = live_record(workload.subject, view)
    release.replicas_before = record.replicas if record else None
    if pods:
        release.rejection = limit_range_rejection(workload.pods[0], view) or _too_long(workload)
        _add_namespace_selector(release, view)
        if live:
            _add_what_running_pods_got(release, live, view)
    if not (again or workload.stage.is_hook):
        _compare(release, live, view)
    return release


def _compare(release: Release, live: Workload | None, view: View) -> None:
    workload, running = release.workload, release.running
    spec, old = (each.source.spec if each and each.source else None for each in (workload, live))
    same = live is not None and live.fingerprint == workload.fingerprint
    if workload.kind in JOB_KINDS and spec and old:
        if same and (spec.parallelism or 1, bool(spec.suspend)) == (old.parallelism or 1, bool(old.suspend)):
            release.idle = Idle.UNCHANGED
        elif not same and workload.kind == "Job":
            release.doubts.append(
                "a Job's template cannot be changed, so this works only if the Job is deleted first"
            )
    elif same and not (live and _goes_on_rolling(release, live, view)):
        release.idle = Idle.UNCHANGED
    elif spec and spec.paused:
        release.idle = Idle.PAUSED
        release.pods = release.pods if running else []  # it has no ReplicaSet to scale, and makes none
    elif spec and old and old.paused and spec.paused is None:
        doubt = "it is paused, and stays so if that was done with `kubectl rollout pause`"
        release.doubts.append(doubt)
        release.doubts_if_stuck.append(doubt)
    elif (
        running
        and spec
        and (workload.kind in ("ReplicaSet", "ReplicationController") or spec.waits_for_deletions)
    ):
        release.idle = Idle.ONLY_NEW_PODS
    elif (
        workload.kind not in API_VERSIONS
        and running
        and release.pods
        and _look_alike(running, release.pods[0])
    ):
        release.doubts_if_stuck.append(
            "we do not read the live object, so it may be unchanged and not roll out"
        )


def _goes_on_rolling(release: Release, live: Workload, view: View) -> bool:
    """The live template has yet to reach some pods, and the manifest lets it. Notes those that it has."""
    source = release.workload.source
    if not source or source.spec.paused or source.spec.waits_for_deletions:
        return False
    updated = up_to_date(live, release.running, view)
    done = {pod.uid for pod in updated}
    if all(pod.uid in done or pod.terminating or is_held_back(pod, source, view) for pod in release.running):
        return False
    release.updated = updated
    if unready := next((pod for pod in updated if pod.node and pod.ready is False), None):
        release.doubts.append(f"its rollout is under way, and the new pod {unready.key} is not ready")
    return True


def _look_alike(running: list[Pod], new: Pod) -> bool:
    return all(
        (pod.spec.images, pod.spec.requests) == (new.spec.images, new.spec.requests) for pod in running
    )


def _too_long(workload: Workload) -> Rejection | None:
    if workload.kind == "StatefulSet" and len(workload.name) > LONGEST_STATEFUL_SET:
        problem = f"a name of over {LONGEST_STATEFUL_SET} characters makes the label {REVISION_HASH} too long"
        return Rejection("the API server", problem)
    return None


def _add_namespace_selector(release: Release, view: View) -> None:
    if (selector := namespace_selector(release.workload.namespace, view)) is None:
        return
    release.rejection = release.rejection or selector.rejection(release.pods[0].spec)
    release.change_specs(selector.added_to)
    release.assumed.append(str(selector))
    if not selector.seen:
        release.doubts_if_stuck.append(f"its pods get {selector} only if the PodNodeSelector plugin is on")


def _add_what_running_pods_got(release: Release, live: Workload, view: View) -> None:
    record = live_record(live.subject, view)
    if not (record and record.has_current_pods and live.pods):
        return
    current = up_to_date(live, release.running, view)
    try:
        expected = admit(live.pods[0], view)
    except BadInput:
        return  # the cluster would make no pod from it today
    if selector := namespace_selector(live.namespace, view):
        expected = structs.replace(expected, spec=selector.added_to(expected.spec))
    if current:
        ranges = in_namespace(view, LIMIT_RANGES, live.namespace)
        defaulted = {name for each in ranges for name in (*each.default_requests, *each.default_limits)}
        additions = Additions(expected, max(current, key=lambda pod: (pod.created_at, pod.key)), defaulted)
        release.change_specs(additions.added_to)
        release.assumed += additions.described()


def _implied_replicas(workload: Workload, view: View) -> int:
    kind = OWNERS.get(workload.kind) or CONTROLLERS.get(workload.kind)
    live = view.table(kind).get(workload.key) if kind else None
    count = live.replicas if live else None
    if count == 0:
        return 0  # an autoscaler leaves it so
    count = count or sum(not pod.terminating for pod in _running(workload, view)) or 1
    for autoscaler in view.table(AUTOSCALERS).values():
        if autoscaler.target == workload.title:
            return max(min(count, autoscaler.most or count), autoscaler.least)
    return count


def _running(workload: Workload, view: View) -> list[Pod]:
    if workload.kind == "Pod":
        return [pod for pod in [view.table(PODS).get(workload.key)] if pod]
    own = (pod for pod in view.table(PODS).values() if pod.namespace == workload.namespace)
    return sorted(filter(workload.owns, own), key=lambda pod: pod.key)
