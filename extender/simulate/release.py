"""A workload put next to the cluster: how many pods it has there, and which running ones it replaces."""

from dataclasses import dataclass, replace

from extender.cluster.view import View
from extender.model.kinds import AUTOSCALERS, DEPLOYMENTS, OWNERS, PODS
from extender.model.pod import Pod, pod_from
from extender.simulate.admission import Rejection, admit
from extender.simulate.daemons import daemon_nodes
from extender.simulate.limit_ranges import limit_range_rejection
from extender.simulate.workloads import JOBS, Workload, workload_from
from extender.util.errors import BadInput


@dataclass(frozen=True, eq=False)
class Release:
    workload: Workload
    pods: list[Pod]
    """As the API server would store them."""
    running: list[Pod]
    """The workload's pods that the cluster already has."""
    rejection: Rejection | None = None
    """Set if the API server would refuse every one of the new pods."""


def sized_for(workload: Workload, namespace: str, view: View) -> Workload:
    """The workload with as many pods as it would have here. `namespace` is for a manifest that names none."""
    workload = workload.placed_in(namespace)
    source = workload.source
    if source is None or workload.kind in JOBS:
        return workload
    try:
        if workload.kind == "DaemonSet":
            sized = workload_from(workload.kind, source, nodes=daemon_nodes(source.spec.template.spec, view))
        elif source.spec.replicas is None:
            sized = workload_from(workload.kind, source, _implied_replicas(workload, view))
        else:
            return workload
    except BadInput as error:
        raise BadInput(f"{workload.title}: {error}") from error
    return replace(sized.placed_in(namespace), warnings=workload.warnings)


def release_of(workload: Workload, view: View) -> Release:
    try:
        pods = [pod_from(raw) if workload.stored else admit(raw, view) for raw in workload.pods]
    except BadInput as error:
        whom = "Pod" if workload.kind == "Pod" else f"the pods of {workload.kind}"
        raise BadInput(f"the API server would reject {whom} {workload.key}: {error}") from error
    rejection = limit_range_rejection(workload.pods[0], view) if pods and not workload.stored else None
    return Release(workload, pods, _running(workload, view), rejection)


def _implied_replicas(workload: Workload, view: View) -> int:
    live = view.table(OWNERS.get(workload.kind, DEPLOYMENTS)).get(workload.key)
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
