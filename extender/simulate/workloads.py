"""Manifests that make pods: a Pod, Deployment, StatefulSet, ReplicaSet or Job."""

import dataclasses
import re
from collections.abc import Collection, Iterator, Mapping
from hashlib import blake2b
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from extender.model.claim import RawClaim, parse_claim
from extender.model.kinds import OWNERS
from extender.model.mounts import RawClaimSource, RawMount
from extender.model.owner import Group, owner_of
from extender.model.pod import Pod, RawPod
from extender.model.quantity import parse_integer
from extender.model.selector import IN, RawSelector, Requirement, Selector, parse_selector
from extender.model.shape import RawMetadata, RawOwner, Shape
from extender.model.spec import RawSpec
from extender.util.errors import BadInput
from extender.util.text import quoted

TEMPLATE_HASH = "pod-template-hash"
MAX_REPLICAS = 10_000

API_VERSIONS = {
    "Pod": "v1",
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "ReplicaSet": "apps/v1",
    "Job": "batch/v1",
}


class RawManifestMetadata(RawMetadata):
    generate_name: str | None = None


class RawPodManifest(RawPod):
    metadata: RawManifestMetadata


class RawTemplate(Shape):
    spec: RawSpec
    metadata: RawMetadata = field(default_factory=RawMetadata)


class RawRollingUpdate(Shape):
    max_surge: int | str | None = None
    max_unavailable: int | str | None = None


class RawStrategy(Shape):
    type: Literal["RollingUpdate", "Recreate"] | None = None
    rolling_update: RawRollingUpdate | None = None


class RawOrdinals(Shape):
    start: int = 0


class RawWorkloadSpec(Shape):
    template: RawTemplate
    selector: RawSelector | None = None
    replicas: int | None = None
    strategy: RawStrategy | None = None
    ordinals: RawOrdinals | None = None
    volume_claim_templates: list[RawClaim] | None = None
    parallelism: int | None = None
    completions: int | None = None
    completion_mode: str | None = None


class RawWorkload(Shape):
    metadata: RawManifestMetadata
    spec: RawWorkloadSpec


@dataclasses.dataclass(frozen=True)
class Pace:
    """How far a rollout may go above and below the wanted number of pods."""

    surge: int
    unavailable: int
    recreate: bool = False


@dataclasses.dataclass(frozen=True)
class Workload:
    kind: str
    namespace: str
    """Empty until `placed_in`, if the manifest has none."""
    name: str
    pods: list[RawPod]
    """As its controller would send them to the API server."""
    selector: Selector | None = None
    pace: Pace | None = None
    """Only a Deployment has one."""
    stored: bool = False
    """A pod that has been through admission already."""
    claim_templates: Mapping[str, RawClaim] = dataclasses.field(default_factory=dict)
    """A StatefulSet's, by the name of the volume."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    def placed_in(self, default_namespace: str) -> "Workload":
        namespace = self.namespace or default_namespace
        pods = [replace(pod, metadata=replace(pod.metadata, namespace=namespace)) for pod in self.pods]
        return dataclasses.replace(self, namespace=namespace, pods=pods)

    def controller(self) -> Group | None:
        """The object that would own its pods, if the default spread constraints use its selector."""
        metadata = self.pods[0].metadata if self.pods else RawMetadata()
        kind, _, name = owner_of(metadata).partition("/")
        if not (kind and self.selector):
            return None
        requirements = list(self.selector.requirements)
        if self.kind == "Deployment" and metadata.labels:
            requirements.append(Requirement(TEMPLATE_HASH, IN, (metadata.labels[TEMPLATE_HASH],)))
        group: Group = OWNERS[kind].record(f"{self.namespace}/{name}", Selector.of(requirements))
        return group

    def owns(self, pod: Pod) -> bool:
        """Judged by labels and name, since a dump may lack the ReplicaSets."""
        if pod.namespace != self.namespace or (self.selector and not self.selector.matches(pod.labels)):
            return False
        if self.kind == "Deployment":
            # A sibling such as web-canary may match the selector too, but its pods carry its own name.
            owner, found, _ = pod.name.rpartition(f"-{pod.labels.get(TEMPLATE_HASH)}-")
            return TEMPLATE_HASH in pod.labels and (not found or owner == self.name)
        if self.kind == "Job":
            return pod.labels.get("job-name") == self.name
        suffix = {"Pod": "", "StatefulSet": r"-\d+", "ReplicaSet": r"-\w{5}"}[self.kind]
        return re.fullmatch(re.escape(self.name) + suffix, pod.name) is not None


def single_pod(raw: RawPodManifest) -> Workload:
    namespace, name = raw.metadata.namespace or "", _name(raw.metadata)
    pod = RawPod(replace(raw.metadata, name=name, namespace=namespace), raw.spec, raw.status)
    stored = bool(raw.metadata.uid and raw.metadata.creation_timestamp)  # as `kubectl get` writes it
    return Workload("Pod", namespace, name, [pod], stored=stored)


def stored_pod(raw: RawPod) -> Workload:
    return Workload(
        "Pod", raw.metadata.namespace or "default", raw.metadata.required_name(), [raw], stored=True
    )


def workload_from(kind: str, raw: RawWorkload) -> Workload:
    namespace, name = raw.metadata.namespace or "", _name(raw.metadata)
    template = raw.spec.template
    labels = template.metadata.labels or {}
    selector = None
    if kind != "Job":
        selector = parse_selector(raw.spec.selector, "spec.selector")
        if selector is None or not selector.requirements:
            raise BadInput("spec.selector: is required")
        if not selector.matches(labels):
            raise BadInput("spec.selector: does not match spec.template.metadata.labels")
    claims = _claim_templates(raw.spec) if kind == "StatefulSet" else {}
    annotations = template.metadata.annotations
    owner_kind, owner_name = ("ReplicaSet", f"{name}-new") if kind == "Deployment" else (kind, name)
    owners = [RawOwner(API_VERSIONS[kind], owner_kind, owner_name, controller=True)]
    pods = [
        RawPod(
            RawMetadata(
                pod_name, namespace, labels=labels | added, annotations=annotations, owner_references=owners
            ),
            _with_claims(template.spec, claims, pod_name),
        )
        for pod_name, added in _replicas(kind, name, raw.spec)
    ]
    pace = _pace(raw.spec.strategy or RawStrategy(), len(pods)) if kind == "Deployment" else None
    return Workload(kind, namespace, name, pods, selector, pace, claim_templates=claims)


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


def _name(metadata: RawManifestMetadata) -> str:
    if not metadata.name and metadata.generate_name:
        return f"{metadata.generate_name}new"
    return metadata.required_name()


def _replicas(kind: str, name: str, spec: RawWorkloadSpec) -> Iterator[tuple[str, dict[str, str]]]:
    """Each pod's name, and the labels that its controller adds."""
    # No real hash has a vowel, so no running pod has this one.
    revision = "new" + blake2b(name.encode(errors="replace"), digest_size=3).hexdigest()
    first = spec.ordinals.start if spec.ordinals else 0
    for index in range(first, first + _count(kind, spec)):
        pod_name, added = f"{name}-new-{index + 1}", {}
        if kind == "Deployment":
            added = {TEMPLATE_HASH: revision}
        elif kind == "StatefulSet":
            pod_name = f"{name}-{index}"
            added = {
                "controller-revision-hash": f"{name}-{revision}",
                "statefulset.kubernetes.io/pod-name": pod_name,
                "apps.kubernetes.io/pod-index": str(index),
            }
        elif kind == "Job":
            added = {"job-name": name, "controller-uid": revision}
            added |= {f"batch.kubernetes.io/{key}": value for key, value in added.items()}
            if spec.completion_mode == "Indexed":
                added["batch.kubernetes.io/job-completion-index"] = str(index)
        yield pod_name, added


def _count(kind: str, spec: RawWorkloadSpec) -> int:
    path, wanted = (
        ("spec.parallelism", spec.parallelism) if kind == "Job" else ("spec.replicas", spec.replicas)
    )
    count = 1 if wanted is None else wanted
    if kind == "Job" and spec.completions is not None:
        count = min(count, spec.completions)
    if not 0 <= count <= MAX_REPLICAS:
        raise BadInput(f"{path}: must be from 0 to the limit of {MAX_REPLICAS:,}")
    return count


def _pace(strategy: RawStrategy, replicas: int) -> Pace:
    if strategy.type == "Recreate":
        return Pace(0, replicas, recreate=True)
    rolling = strategy.rolling_update or RawRollingUpdate()
    surge = _hundredths(rolling.max_surge, replicas, "maxSurge")
    unavailable = _hundredths(rolling.max_unavailable, replicas, "maxUnavailable")
    if replicas and not surge and not unavailable:
        raise BadInput("spec.strategy.rollingUpdate: maxSurge and maxUnavailable may not both be 0")
    surge, unavailable = -(-surge // 100), unavailable // 100
    return Pace(surge, min(unavailable if surge or unavailable else 1, replicas))


def _hundredths(value: int | str | None, replicas: int, name: str) -> int:
    """A number of pods, or a percentage of the replicas, before rounding."""
    text = "25%" if value is None else str(value)
    number = parse_integer(text.removesuffix("%"))
    if number is None or number < 0:
        raise BadInput(f"spec.strategy.rollingUpdate.{name}: {quoted(value)} is not a count or a percentage")
    return number * (replicas if text.endswith("%") else 100)
