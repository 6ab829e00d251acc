"""Reads the files and folders given to `-f`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from msgspec import field

from extender.files.documents import DATA_SUFFIXES, MIB, Entry, naming, read_entries, read_text
from extender.files.fields import stray_fields
from extender.model import kinds
from extender.model.claim import RawClaim
from extender.model.shape import ObjectName, RawMetadata, Shape
from extender.model.spec import RawSpec
from extender.simulate.admission.names import check_metadata, check_pod
from extender.simulate.admission.object_counts import Counted
from extender.simulate.applying import Manifests
from extender.simulate.workloads import argo_rollout, job_set, leader_worker_set, ray_cluster
from extender.simulate.workloads.built_in import API_VERSIONS, single_pod, template_in, workload_from
from extender.simulate.workloads.hooks import Stage, stages_of
from extender.simulate.workloads.shapes import (
    RawCronJob,
    RawPodManifest,
    RawReplicationController,
    RawWorkload,
)
from extender.simulate.workloads.template import fingerprint
from extender.simulate.workloads.workload import Workload
from extender.util.errors import BadInput

MAX_MANIFEST_BYTES = 256 * MIB

_POLICIES: tuple[kinds.AnyKind, ...] = (
    *(kinds.LIMIT_RANGES, kinds.QUOTAS, kinds.AUTOSCALERS, kinds.BUDGETS),
    *(kinds.DEVICE_CLAIMS, kinds.CLAIM_TEMPLATES, kinds.TAINT_RULES, kinds.NODE_POOLS),
)
_CLASSES: tuple[kinds.AnyKind, ...] = (
    kinds.PRIORITY_CLASSES,
    kinds.RUNTIME_CLASSES,
    kinds.DEVICE_CLASSES,
    kinds.SLICES,
)
_OTHERS: tuple[kinds.AnyKind, ...] = (kinds.NAMESPACES, *_CLASSES, *kinds.STORAGE, *_POLICIES)
_SUPPORTING = {kind.name: kind for kind in _OTHERS}
_SHAPES: dict[str, type[RawWorkload | RawCronJob | RawReplicationController]] = {
    "CronJob": RawCronJob,
    "ReplicationController": RawReplicationController,
}
_CUSTOM: dict[tuple[str, str], tuple[type[Shape], Callable[[Any], list[Workload]]]] = {
    (argo_rollout.KIND, argo_rollout.GROUP): (argo_rollout.RawRollout, argo_rollout.workloads),
    (job_set.KIND, job_set.GROUP): (job_set.RawJobSet, job_set.workloads),
    (leader_worker_set.KIND, leader_worker_set.GROUP): (
        leader_worker_set.RawLeaderWorkerSet,
        leader_worker_set.workloads,
    ),
    (ray_cluster.KIND, ray_cluster.GROUP): (ray_cluster.RawRayCluster, ray_cluster.workloads),
}
_MAKE_NO_PODS = ("CustomResourceDefinition", "PodTemplate", "ControllerRevision", "AnalysisTemplate")
_MAKE_PODS = (
    *("Prometheus", "Alertmanager", "Kafka", "Elasticsearch", "SparkApplication", "VirtualMachine"),
    *("Workflow", "CronWorkflow", "PipelineRun", "TaskRun", "HelmRelease", "HelmChart"),
    *("Application", "ApplicationSet", "Kustomization", "InferenceService"),
)
"""Well-known kinds that may show neither containers nor a number of replicas."""
_POLICY_GROUPS = ("kyverno.io", "gatekeeper.sh", "admissionregistration.k8s.io")
"""Their objects describe pods in order to match them."""
_COUNTS = ("replicas", "instances", "replicaCount", "members", "parallelism")


class _RawAny(Shape):
    metadata: RawMetadata = field(default_factory=RawMetadata)


class _RawServiceSpec(Shape):
    type: str | None = None
    ports: list[dict[str, Any]] | None = None
    allocate_load_balancer_node_ports: bool | None = None


class _RawService(Shape):
    spec: _RawServiceSpec = field(default_factory=_RawServiceSpec)


def read_manifests(paths: Sequence[Path]) -> Manifests:
    manifests = Manifests()
    for given in paths:
        if not sum(_read_file(path, manifests) for path in _files(given)):
            with naming(given):
                raise BadInput(
                    f"has no objects in {', '.join(DATA_SUFFIXES)} files" if given.is_dir() else "is empty"
                )
    return manifests


def _files(path: Path) -> Iterator[Path]:
    """Of a folder and those in it, as `helm template --output-dir` writes them. Hidden ones are left out."""
    if not path.is_dir():
        yield path
        return
    with naming(path):
        inside = sorted(
            each for each in path.rglob("*") if each.suffix.lower() in DATA_SUFFIXES and each.is_file()
        )
    yield from (
        each for each in inside if not any(part.startswith(".") for part in each.relative_to(path).parts)
    )


def _read_file(path: Path, manifests: Manifests) -> bool:
    """Returns whether it had any object."""
    entry = None
    with naming(path):
        for entry in read_entries(read_text(path, MAX_MANIFEST_BYTES)):
            try:
                if not entry.kind.endswith("List"):
                    _add(entry.as_written(), manifests)
            except BadInput as error:
                raise entry.fault(error) from error
    return entry is not None


def _add(entry: Entry, manifests: Manifests) -> None:
    metadata, group = entry.read(_RawAny).metadata, entry.api_version.rpartition("/")[0]
    title, stages = f"{entry.kind} {metadata.name or '(unnamed)'}", stages_of(metadata)
    is_built_in = entry.kind in API_VERSIONS and entry.is_in_group_of(API_VERSIONS[entry.kind])
    if not stages:
        manifests.never_run += [title] * (is_built_in or _makes_pods(entry))
        return
    check_metadata(entry.kind if "." not in group or group.endswith(".k8s.io") else "", metadata)
    if entry.kind not in ("Pod", kinds.CLAIMS.name):
        subject = ObjectName(entry.kind, f"{metadata.namespace or ''}/{metadata.name}")
        manifests.counted.append(Counted(subject, entry.kind, group, also=_service_counts(entry)))
    if is_built_in:
        _add_workloads([_built_in(entry)], stages, manifests)
    elif (entry.kind, group) in _CUSTOM:
        _add_custom(entry, group, stages, manifests)
    elif (kind := _SUPPORTING.get(entry.kind)) and entry.is_in_group_of(kind.api_versions[0]):
        _add_supporting(entry, kind, manifests)
    elif _makes_pods(entry):
        manifests.unjudged.append(title)


def _add_supporting(entry: Entry, kind: kinds.AnyKind, manifests: Manifests) -> None:
    raw = entry.read(kind.shape)
    record = kind.parse(raw)  # whatever the kind, so that a mistake in it is reported with its place
    if isinstance(raw, RawClaim):
        manifests.claims.append(raw)
    elif kind in _POLICIES:
        manifests.policies.append((kind, raw))
    else:
        manifests.supporting.append((kind, record))


def _add_custom(entry: Entry, group: str, stages: list[Stage], manifests: Manifests) -> None:
    shape, workloads = _CUSTOM[entry.kind, group]
    raw = entry.read(shape)
    if isinstance(raw, argo_rollout.RawRollout) and raw.spec.workload_ref:
        manifests.referring += [(raw, stage) for stage in stages]
    else:
        _add_workloads(workloads(raw), stages, manifests)


def _add_workloads(workloads: list[Workload], stages: list[Stage], manifests: Manifests) -> None:
    for workload in workloads:
        if workload.source:
            _check_template(workload.source.spec.template.metadata, workload.source.spec.template.spec)
        elif workload.kind == "Pod" and not workload.stored:
            check_pod(workload.pods[0].metadata, workload.pods[0].spec)
        manifests.workloads += [replace(workload, stage=stage) for stage in stages]


def _check_template(metadata: RawMetadata, spec: RawSpec) -> None:
    try:
        check_pod(metadata, spec)
    except BadInput as error:
        raise BadInput(f"spec.template.{error}") from error


def _built_in(entry: Entry) -> Workload:
    if entry.kind == "Pod":
        workload = single_pod(entry.read(RawPodManifest))
        return replace(workload, warnings=stray_fields(entry.body, RawPodManifest, entry.kind))
    shape = _SHAPES.get(entry.kind, RawWorkload)
    workload = workload_from(entry.kind, entry.read(shape).as_workload())
    template = template_in(entry.kind, _spec_of(entry))
    return replace(
        workload, warnings=stray_fields(entry.body, shape, entry.kind), fingerprint=fingerprint(template)
    )


def _service_counts(entry: Entry) -> dict[str, int] | None:
    if (entry.kind, entry.api_version) != ("Service", "v1"):
        return None
    spec = entry.read(_RawService).spec
    balanced = spec.type == "LoadBalancer"
    all_ports = spec.type == "NodePort" or (balanced and spec.allocate_load_balancer_node_ports is not False)
    ports = sum(1 for each in spec.ports or () if all_ports or (balanced and each.get("nodePort")))
    return {"services.loadbalancers": int(balanced), "services.nodeports": ports}


def _spec_of(entry: Entry) -> object:
    return entry.body.get("spec") if isinstance(entry.body, dict) else None


def _makes_pods(entry: Entry) -> bool:
    if entry.api_version.rpartition("/")[0].endswith(_POLICY_GROUPS):
        return False
    return entry.kind in _MAKE_PODS or (entry.kind not in _MAKE_NO_PODS and _shows_pods(_spec_of(entry)))


def _shows_pods(value: object) -> bool:
    if isinstance(value, dict):
        counted = any(isinstance(value.get(name), int | str) for name in _COUNTS)
        resources = value.get("resources")
        asks = isinstance(resources, dict) and any(
            isinstance(side := resources.get(name), dict) and side.keys() & {"cpu", "memory"}
            for name in ("requests", "limits")
        )
        return (
            counted
            or asks
            or isinstance(value.get("containers"), list)
            or any(map(_shows_pods, value.values()))
        )
    return isinstance(value, list) and any(map(_shows_pods, value))
