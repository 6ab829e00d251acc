"""The bodies of our writes."""

from extender.model.labels import Labels
from extender.model.pod import NOMINATION, PREEMPTED, UNSCHEDULABLE_SINCE, Pod
from extender.model.spec import Spec
from extender.model.toleration import Toleration
from extender.scheduling.flavors.narrowing import check_narrowing
from extender.util.text import timestamp

Body = dict[str, object]


def binding(pod: Pod) -> Body:
    return {
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid},
        "target": {"kind": "Node", "name": pod.node},
    }


def nomination_patch(pod: Pod, token: str | None, node: str) -> Body:
    # A bound pod would accept this too; the version makes sure that it is still the pending one.
    return {
        "metadata": {"resourceVersion": pod.version, "annotations": {NOMINATION: token}},
        "status": {"nominatedNodeName": node or None},
    }


def unschedulable_patch(pod: Pod, since: int) -> Body:
    return {"metadata": {"resourceVersion": pod.version, "annotations": {UNSCHEDULABLE_SINCE: str(since)}}}


def narrowing_patch(pod: Pod, after: Spec, annotations: Labels | None = None) -> Body:
    """For this version of the pod only. It names just what changes, so fields that we skip are kept."""
    before = pod.spec
    check_narrowing(before, after)
    spec: Body = {}
    if added := {k: v for k, v in after.node_selector.items() if k not in before.node_selector}:
        spec["nodeSelector"] = added
    if after.tolerations != before.tolerations:
        spec["tolerations"] = [_as_written(toleration) for toleration in after.tolerations]
    if after.gates != before.gates:
        spec["schedulingGates"] = [{"name": gate} for gate in after.gates] or None
    metadata: Body = {"resourceVersion": pod.version}
    if annotations:
        metadata["annotations"] = dict(annotations)
    return {"metadata": metadata, "spec": spec}


def disruption_patch(victim: Pod, preemptor: Pod, now: float) -> Body:
    condition = {
        "type": "DisruptionTarget",
        "status": "True",
        "reason": PREEMPTED,
        "message": f"{preemptor.spec.scheduler}: preempting to accommodate a higher priority pod",
        "lastTransitionTime": timestamp(now),
    }
    return {"metadata": {"uid": victim.uid}, "status": {"conditions": [condition]}}


def scheduled_patch(pod: Pod, now: float) -> Body:
    condition = {
        "type": "PodScheduled",
        "status": "True",
        "reason": None,
        "message": None,
        "lastTransitionTime": timestamp(now),
    }
    return {"metadata": {"resourceVersion": pod.version}, "status": {"conditions": [condition]}}


def scheduled_event(pod: Pod, now: float) -> Body:
    """In the scheduler's words, which people's tools look for."""
    message = f"Successfully assigned {pod.key} to {pod.node}"
    return {**event(pod, "Scheduled", message, now, warning=False), "action": "Binding"}


def event(pod: Pod, reason: str, message: str, now: float, *, warning: bool) -> Body:
    return {
        "metadata": {"name": f"{pod.name[:200].rstrip('.-')}.{int(now * 1e9):x}"},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": pod.namespace,
            "name": pod.name,
            "uid": pod.uid,
        },
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": message,
        "source": {"component": "kube-extender"},
        "firstTimestamp": timestamp(now),
        "lastTimestamp": timestamp(now),
        "count": 1,
    }


def _as_written(toleration: Toleration) -> Body:
    fields = {
        "key": toleration.key,
        "operator": toleration.operator,
        "value": toleration.value,
        "effect": toleration.effect,
        "tolerationSeconds": toleration.seconds,
    }
    return {name: value for name, value in fields.items() if value not in ("", None)}
