"""Reads the files given to `-f`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from extender.files.documents import MIB, Entry, naming, read_entries, read_text
from extender.files.fields import stray_fields
from extender.model.claim import RawClaim
from extender.model.kinds import (
    AUTOSCALERS,
    DEVICE_CLASSES,
    LIMIT_RANGES,
    NAMESPACES,
    PRIORITY_CLASSES,
    QUOTAS,
    RUNTIME_CLASSES,
    STORAGE,
    AnyKind,
    Record,
)
from extender.simulate.shapes import RawCronJob, RawPodManifest, RawReplicationController, RawWorkload
from extender.simulate.workloads import API_VERSIONS, Workload, single_pod, workload_from
from extender.util.errors import BadInput

MAX_MANIFEST_BYTES = 256 * MIB

_POLICIES: tuple[AnyKind, ...] = (LIMIT_RANGES, QUOTAS, AUTOSCALERS)
_KINDS: tuple[AnyKind, ...] = (NAMESPACES, PRIORITY_CLASSES, RUNTIME_CLASSES, DEVICE_CLASSES, *STORAGE)
_SUPPORTING = {kind.name: kind for kind in (*_KINDS, *_POLICIES)}
_SHAPES: dict[str, type[RawWorkload | RawCronJob | RawReplicationController]] = {
    "CronJob": RawCronJob,
    "ReplicationController": RawReplicationController,
}
_MAKE_NO_PODS = ("CustomResourceDefinition", "PodTemplate", "ControllerRevision")
_MAKE_PODS = (
    *("Prometheus", "Alertmanager", "Kafka", "Elasticsearch", "SparkApplication", "VirtualMachine"),
    *("Workflow", "CronWorkflow", "PipelineRun", "TaskRun", "HelmRelease", "HelmChart"),
)
"""Well-known kinds that may show neither containers nor a number of replicas."""


@dataclass
class Manifests:
    workloads: list[Workload] = field(default_factory=list)
    supporting: list[tuple[AnyKind, Record]] = field(default_factory=list)
    """What the pods may refer to, and would be created with them."""
    claims: list[RawClaim] = field(default_factory=list)
    """Likewise, but their namespace and class may be left to defaults."""
    policies: list[tuple[AnyKind, Any]] = field(default_factory=list)
    """Shapes, as their namespace may be left to the default. They take the place of the cluster's."""
    skipped: list[str] = field(default_factory=list)
    """`Kind name` of what makes pods, and is not judged."""


def read_manifests(paths: Sequence[Path]) -> Manifests:
    manifests = Manifests()
    kinds: set[str] = set()
    for path in paths:
        with naming(path):
            entry = None
            for entry in read_entries(read_text(path, MAX_MANIFEST_BYTES)):
                kinds.add(entry.kind)
                try:
                    if not entry.kind.endswith("List"):
                        _add(entry.as_written(), manifests)
                except BadInput as error:
                    raise entry.fault(error) from error
            if entry is None:
                raise BadInput("is empty")
    if not manifests.workloads:
        with naming(", ".join(map(str, paths))):
            found = manifests.skipped or sorted(kinds)
            raise BadInput(f"has nothing to judge ({', '.join(API_VERSIONS)}), only {', '.join(found[:8])}")
    return manifests


def _add(entry: Entry, manifests: Manifests) -> None:
    if entry.kind in API_VERSIONS and entry.is_in_group_of(API_VERSIONS[entry.kind]):
        manifests.workloads.append(_workload(entry))
    elif (kind := _SUPPORTING.get(entry.kind)) and entry.is_in_group_of(kind.api_versions[0]):
        raw = entry.read(kind.shape)
        record = kind.parse(raw)  # whatever the kind, so that a mistake in it is reported with its place
        if isinstance(raw, RawClaim):
            manifests.claims.append(raw)
        elif kind in _POLICIES:
            manifests.policies.append((kind, raw))
        else:
            manifests.supporting.append((kind, record))
    elif _makes_pods(entry.kind, document := entry.body):
        metadata = document.get("metadata") if isinstance(document, dict) else None
        name = metadata.get("name") if isinstance(metadata, dict) else None
        manifests.skipped.append(f"{entry.kind} {name or '(unnamed)'}")


def _workload(entry: Entry) -> Workload:
    if entry.kind == "Pod":
        workload = single_pod(entry.read(RawPodManifest))
        return replace(workload, warnings=stray_fields(entry.body, RawPodManifest, entry.kind))
    shape = _SHAPES.get(entry.kind, RawWorkload)
    workload = workload_from(entry.kind, entry.read(shape).as_workload())
    return replace(workload, warnings=stray_fields(entry.body, shape, entry.kind))


def _makes_pods(kind: str, document: object) -> bool:
    spec = document.get("spec") if isinstance(document, dict) else None
    return kind in _MAKE_PODS or (kind not in _MAKE_NO_PODS and _shows_pods(spec))


def _shows_pods(value: object) -> bool:
    if isinstance(value, dict):
        counted = any(isinstance(value.get(name), int | str) for name in ("replicas", "instances"))
        return counted or isinstance(value.get("containers"), list) or any(map(_shows_pods, value.values()))
    return isinstance(value, list) and any(map(_shows_pods, value))
