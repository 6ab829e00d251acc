"""Manifests that make pods, and the pods that they make."""

import dataclasses
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from hashlib import blake2b

from msgspec.structs import replace

from extender.model.claim import RawClaim, parse_claim
from extender.model.kinds import OWNERS
from extender.model.mounts import RawClaimSource, RawMount
from extender.model.owner import PodSet, owner_of
from extender.model.pod import TEMPLATE_HASH, Pod, RawPod
from extender.model.selector import IN, Requirement, Selector, parse_selector
from extender.model.shape import RawMetadata, RawOwner
from extender.model.spec import RawSpec
from extender.simulate.daemons import as_daemon
from extender.simulate.pace import Pace, daemon_pace, deployment_pace
from extender.simulate.shapes import (
    RawManifestMetadata,
    RawPodManifest,
    RawStrategy,
    RawUpdateStrategy,
    RawWorkload,
    RawWorkloadSpec,
)
from extender.util.errors import BadInput

MAX_REPLICAS = 10_000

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
JOBS = ("Job", "CronJob")

_MADE_THROUGH = {"Deployment": "ReplicaSet", "CronJob": "Job"}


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
    """Only a Deployment or a DaemonSet has one."""
    stored: bool = False
    """A pod that has been through admission already."""
    claim_templates: Mapping[str, RawClaim] = dataclasses.field(default_factory=dict)
    """A StatefulSet's, by the name of the volume."""
    source: RawWorkload | None = None
    nodes: Sequence[str] = ()
    """A DaemonSet's, one for each pod."""
    warnings: Sequence[str] = ()

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def title(self) -> str:
        return f"{self.kind} {self.key}"

    def placed_in(self, default_namespace: str) -> "Workload":
        namespace = self.namespace or default_namespace

        def placed(metadata: RawMetadata) -> RawMetadata:
            # Workloads of different kinds may give their pods the same names.
            uid = metadata.uid if self.stored else f"{self.kind} {namespace}/{metadata.name}"
            return replace(metadata, namespace=namespace, uid=uid)

        pods = [replace(pod, metadata=placed(pod.metadata)) for pod in self.pods]
        return dataclasses.replace(self, namespace=namespace, pods=pods)

    def controller(self) -> PodSet | None:
        """The object that would own its pods, if the default spread constraints use its selector."""
        metadata = self.pods[0].metadata if self.pods else RawMetadata()
        kind, _, name = owner_of(metadata).partition("/")
        if not (kind in OWNERS and self.selector):
            return None
        requirements = list(self.selector.requirements)
        if self.kind == "Deployment" and metadata.labels:
            requirements.append(Requirement(TEMPLATE_HASH, IN, (metadata.labels[TEMPLATE_HASH],)))
        group: PodSet = OWNERS[kind].record(f"{self.namespace}/{name}", Selector.of(requirements))
        return group

    def owns(self, pod: Pod) -> bool:
        """Whether the pod is this workload's. It goes by labels and name, as a dump may lack ReplicaSets."""
        if pod.namespace != self.namespace or (self.selector and not self.selector.matches(pod.labels)):
            return False
        if str(pod.workload) == self.title:
            return True
        if self.kind == "Deployment":
            # A sibling such as web-canary may match the selector too, but its pods carry its own name.
            owner, found, _ = pod.name.rpartition(f"-{pod.labels.get(TEMPLATE_HASH)}-")
            return TEMPLATE_HASH in pod.labels and (not found or owner == self.name)
        name = pod.labels.get("job-name", "") if self.kind in JOBS else pod.name
        suffix = {"Pod": "", "Job": "", "CronJob": r"-\d+", "StatefulSet": r"-\d+"}.get(self.kind, r"-\w{5}")
        may_be_ours = not pod.owner or self.kind in ("Pod", *JOBS)
        return may_be_ours and re.fullmatch(re.escape(self.name) + suffix, name) is not None


def single_pod(raw: RawPodManifest) -> Workload:
    namespace, name = raw.metadata.namespace or "", _name(raw.metadata)
    pod = RawPod(replace(raw.metadata, name=name, namespace=namespace), raw.spec, raw.status)
    stored = bool(raw.metadata.uid and raw.metadata.creation_timestamp)  # as `kubectl get` writes it
    return Workload("Pod", namespace, name, [pod], stored=stored)


def stored_pod(raw: RawPod) -> Workload:
    return Workload(
        "Pod", raw.metadata.namespace or "default", raw.metadata.required_name(), [raw], stored=True
    )


def workload_from(kind: str, raw: RawWorkload, replicas: int = 1, nodes: Sequence[str] = ()) -> Workload:
    """`replicas` applies if the manifest gives no number. A DaemonSet gets a pod for each of the `nodes`."""
    namespace, name = raw.metadata.namespace or "", _name(raw.metadata)
    template = raw.spec.template
    labels = template.metadata.labels or {}
    selector = None
    if kind not in JOBS:
        selector = parse_selector(raw.spec.selector, "spec.selector")
        if selector is None or not selector.requirements:
            raise BadInput("spec.selector: is required")
        if not selector.matches(labels):
            raise BadInput("spec.selector: does not match spec.template.metadata.labels")
    claims = _claim_templates(raw.spec) if kind == "StatefulSet" else {}
    annotations = template.metadata.annotations
    owner_kind, owner_name = (_MADE_THROUGH[kind], f"{name}-new") if kind in _MADE_THROUGH else (kind, name)
    spec = as_daemon(template.spec) if kind == "DaemonSet" else template.spec
    count = len(nodes) if kind == "DaemonSet" else _count(kind, raw.spec, replicas)
    owners = [RawOwner(API_VERSIONS[kind], owner_kind, owner_name, controller=True)]
    pods = [
        RawPod(
            RawMetadata(
                pod_name, namespace, labels=labels | added, annotations=annotations, owner_references=owners
            ),
            _with_claims(spec, claims, pod_name),
        )
        for pod_name, added in _replicas(kind, name, raw.spec, count)
    ]
    pace = _pace(kind, raw.spec, count)
    return Workload(
        kind, namespace, name, pods, selector, pace, claim_templates=claims, source=raw, nodes=nodes
    )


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


def _replicas(
    kind: str, name: str, spec: RawWorkloadSpec, count: int
) -> Iterator[tuple[str, dict[str, str]]]:
    """Each pod's name, and the labels that its controller adds."""
    # No real hash has a vowel, so no running pod has this one.
    revision = "new" + blake2b(name.encode(errors="replace"), digest_size=3).hexdigest()
    first = spec.ordinals.start if spec.ordinals else 0
    for index in range(first, first + count):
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
        elif kind == "DaemonSet":
            added = {"controller-revision-hash": revision, "pod-template-generation": revision}
        elif kind in JOBS:
            added = {"job-name": name, "controller-uid": revision}
            added |= {f"batch.kubernetes.io/{key}": value for key, value in added.items()}
            if spec.completion_mode == "Indexed":
                added["batch.kubernetes.io/job-completion-index"] = str(index)
        yield pod_name, added


def _count(kind: str, spec: RawWorkloadSpec, default: int) -> int:
    path, wanted = (
        ("spec.parallelism", spec.parallelism) if kind in JOBS else ("spec.replicas", spec.replicas)
    )
    count = default if wanted is None else wanted
    if kind in JOBS and spec.completions is not None:
        count = min(count, spec.completions)
    if not 0 <= count <= MAX_REPLICAS:
        raise BadInput(f"{path}: must be from 0 to the limit of {MAX_REPLICAS:,}")
    return count


def _pace(kind: str, spec: RawWorkloadSpec, pods: int) -> Pace | None:
    if kind == "DaemonSet":
        return daemon_pace(spec.update_strategy or RawUpdateStrategy(), pods)
    return deployment_pace(spec.strategy or RawStrategy(), pods) if kind == "Deployment" else None
