"""The pods that Kubernetes' own kinds make."""

import dataclasses
from collections.abc import Collection, Iterable, Sequence
from hashlib import blake2b

from msgspec.structs import replace

from extender.model.claim import RawClaim, parse_claim
from extender.model.mounts import RawClaimSource, RawMount
from extender.model.pod import REVISION_HASH, TEMPLATE_HASH, RawPod
from extender.model.selector import parse_selector
from extender.model.shape import RawMetadata, RawOwner
from extender.model.spec import RawSpec
from extender.simulate.workloads.daemons import as_daemon
from extender.simulate.workloads.pace import daemon_pace, deployment_pace
from extender.simulate.workloads.shapes import (
    RawPodManifest,
    RawStrategy,
    RawUpdateStrategy,
    RawWorkload,
    RawWorkloadSpec,
)
from extender.simulate.workloads.workload import JOB_KINDS, Workload, within_limit
from extender.util.errors import BadInput

API_VERSIONS = {
    "Pod": "v1",
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "DaemonSet": "apps/v1",
    "ReplicaSet": "apps/v1",
    "ReplicationController": "v1",
    "Job": "batch/v1",
    "CronJob": "batch/v1",
}


def single_pod(raw: RawPodManifest) -> Workload:
    namespace, name = raw.metadata.namespace or "", raw.metadata.own_name()
    pod = RawPod(replace(raw.metadata, name=name, namespace=namespace), raw.spec, raw.status)
    stored = bool(raw.metadata.uid and raw.metadata.creation_timestamp)  # as `kubectl get` writes it
    return Workload("Pod", namespace, name, [pod], stored=stored)


def stored_pod(raw: RawPod) -> Workload:
    return Workload(
        "Pod", raw.metadata.namespace or "default", raw.metadata.required_name(), [raw], stored=True
    )


def workload_from(
    kind: str, raw: RawWorkload, *, revision_label: str = "", only: int | None = None
) -> Workload:
    """With one pod unless the manifest gives a number. `only` makes just the pod with that ordinal."""
    selector = None
    if kind not in JOB_KINDS:
        selector = parse_selector(raw.spec.selector, "spec.selector")
        if selector is None or not selector.requirements:
            raise BadInput("spec.selector: is required")
        if not selector.matches(raw.spec.template.metadata.labels or {}):
            raise BadInput("spec.selector: does not match spec.template.metadata.labels")
    workload = Workload(
        kind,
        raw.metadata.namespace or "",
        raw.metadata.own_name(),
        [],
        selector,
        claim_templates=_claim_templates(raw.spec) if kind == "StatefulSet" else {},
        source=raw,
        revision_label=TEMPLATE_HASH if kind == "Deployment" else revision_label,
    )
    return resized(workload) if only is None else with_ordinals(workload, [only])


def with_ordinals(workload: Workload, ordinals: Iterable[int]) -> Workload:
    """With just these of the pods that it could have. A lone pod is taken for a template."""
    if workload.source:
        return dataclasses.replace(workload, pods=_pods(workload, workload.source.spec, ordinals))
    model = workload.pods[0]
    names = (f"{workload.name}-new-{index + 1}" for index in ordinals)
    pods = [RawPod(replace(model.metadata, name=name, uid=None), model.spec) for name in names]
    return dataclasses.replace(workload, pods=pods, stored=False)


def resized(workload: Workload, replicas: int = 1, nodes: Sequence[str] = ()) -> Workload:
    """`replicas` applies if the manifest gives no number. A DaemonSet gets a pod for each of the `nodes`."""
    if workload.source is None:
        return workload
    spec, pace = workload.source.spec, None
    if workload.kind == "DaemonSet":
        count, pace = len(nodes), daemon_pace(spec.update_strategy or RawUpdateStrategy(), len(nodes))
    elif workload.kind in JOB_KINDS:
        count = pods_of_job(spec)
    else:
        count = within_limit(replicas if spec.replicas is None else spec.replicas, "spec.replicas")
    if workload.revision_label:
        pace = deployment_pace(spec.strategy or RawStrategy(), count)
    first = spec.ordinals.start if spec.ordinals else 0
    return dataclasses.replace(
        workload, pods=_pods(workload, spec, range(first, first + count)), pace=pace, nodes=nodes
    )


def pods_of_job(spec: RawWorkloadSpec) -> int:
    count = 1 if spec.parallelism is None else spec.parallelism
    return within_limit(
        count if spec.completions is None else min(count, spec.completions), "spec.parallelism"
    )


def template_in(kind: str, spec: object) -> object:
    """The pod template of a workload's spec, as it was written."""
    for name in ("jobTemplate", "spec", "template") if kind == "CronJob" else ("template",):
        spec = spec.get(name) if isinstance(spec, dict) else None
    return spec


def _pods(workload: Workload, spec: RawWorkloadSpec, ordinals: Iterable[int]) -> list[RawPod]:
    kind, name, template = workload.kind, workload.name, spec.template
    # No real hash has a vowel, so no running pod has this one.
    revision = "new" + blake2b(name.encode(errors="replace"), digest_size=3).hexdigest()
    if workload.revision_label:
        owner = RawOwner("apps/v1", "ReplicaSet", f"{name}-{revision}", controller=True)
    elif kind == "CronJob":
        owner = RawOwner("batch/v1", "Job", f"{name}-new", controller=True)
    else:
        owner = RawOwner(API_VERSIONS[kind], kind, name, controller=True)
    common = RawMetadata(
        namespace=workload.namespace, annotations=template.metadata.annotations, owner_references=[owner]
    )
    pod_spec, pods = as_daemon(template.spec) if kind == "DaemonSet" else template.spec, []
    for index in ordinals:
        own = f"{name}-{index}" if kind == "StatefulSet" else f"{name}-new-{index + 1}"
        labels = (template.metadata.labels or {}) | _added_labels(workload, spec, revision, index)
        pods.append(
            RawPod(
                replace(common, name=own, labels=labels),
                _with_claims(pod_spec, workload.claim_templates, own),
            )
        )
    return pods


def _added_labels(workload: Workload, spec: RawWorkloadSpec, revision: str, index: int) -> dict[str, str]:
    kind, name = workload.kind, workload.name
    if kind == "StatefulSet":
        return {
            REVISION_HASH: f"{name}-{revision}",
            "statefulset.kubernetes.io/pod-name": f"{name}-{index}",
            "apps.kubernetes.io/pod-index": str(index),
        }
    if kind == "DaemonSet":
        return {REVISION_HASH: revision, "pod-template-generation": revision}
    if kind in JOB_KINDS:
        added = {"job-name": name, "controller-uid": revision}
        added |= {f"batch.kubernetes.io/{key}": value for key, value in added.items()}
        indexed = spec.completion_mode == "Indexed"
        return added | ({"batch.kubernetes.io/job-completion-index": str(index)} if indexed else {})
    return {workload.revision_label: revision} if workload.revision_label else {}


def _claim_templates(spec: RawWorkloadSpec) -> dict[str, RawClaim]:
    for index, template in enumerate(spec.volume_claim_templates or ()):
        try:
            parse_claim(template)
        except BadInput as error:
            raise BadInput(f"spec.volumeClaimTemplates[{index}].{error}") from error
    return {each.metadata.required_name(): each for each in spec.volume_claim_templates or ()}


def _with_claims(spec: RawSpec, templates: Collection[str], pod_name: str) -> RawSpec:
    """A template takes the place of a volume of its name."""
    if not templates:
        return spec
    own = [
        RawMount(name=each, persistent_volume_claim=RawClaimSource(f"{each}-{pod_name}"))
        for each in templates
    ]
    return replace(spec, volumes=own + [each for each in spec.volumes or () if each.name not in templates])
