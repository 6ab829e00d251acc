"""A manifest that makes pods, with the pods that it makes."""

import dataclasses
import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from extender.model.claim import RawClaim
from extender.model.kinds import OWNERS
from extender.model.owner import PodSet, owner_of
from extender.model.pod import TEMPLATE_HASH, Pod, RawPod
from extender.model.selector import IN, Requirement, Selector
from extender.model.shape import ObjectName, RawMetadata
from extender.simulate.workloads.hooks import Stage
from extender.simulate.workloads.pace import Pace
from extender.simulate.workloads.shapes import RawWorkload
from extender.util.errors import BadInput

MAX_REPLICAS = 10_000
JOB_KINDS = ("Job", "CronJob")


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
    """Only a DaemonSet, or a workload with a `revision_label`, has one."""
    stored: bool = False
    """A pod that has been through admission already."""
    claim_templates: Mapping[str, RawClaim] = dataclasses.field(default_factory=dict)
    """A StatefulSet's, by the name of the volume."""
    source: RawWorkload | None = None
    nodes: Sequence[str] = ()
    """A DaemonSet's, one for each pod."""
    revision_label: str = ""
    """Set if it makes a ReplicaSet for each template, whose pods this label tells apart."""
    part: str = ""
    """For a custom kind with several templates, which one this is."""
    fingerprint: bytes = b""
    """Equal for templates that the API server stores alike. Empty if we do not have the whole template."""
    stage: Stage = dataclasses.field(default_factory=Stage)
    warnings: Sequence[str] = ()
    doubts: Sequence[str] = ()
    """Why it may not run even if its pods fit."""
    doubts_if_stuck: Sequence[str] = ()
    """Why it may run even if they do not."""

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def subject(self) -> ObjectName:
        return ObjectName(self.kind, self.key)

    @property
    def title(self) -> str:
        return f"{self.subject} ({self.part})" if self.part else str(self.subject)

    def placed_in(self, default_namespace: str) -> "Workload":
        namespace = self.namespace or default_namespace

        def placed(metadata: RawMetadata) -> RawMetadata:
            # Workloads of different kinds may give their pods the same names.
            uid = metadata.uid if self.stored else f"{self.kind} {namespace}/{metadata.name}"
            return replace(metadata, namespace=namespace, uid=uid)

        pods = [replace(pod, metadata=placed(pod.metadata)) for pod in self.pods]
        return dataclasses.replace(self, namespace=namespace, pods=pods)

    def pod_set(self) -> PodSet | None:
        """The object that would own its pods, if the default spread constraints use its selector."""
        metadata = self.pods[0].metadata if self.pods else RawMetadata()
        kind, _, name = owner_of(metadata).partition("/")
        if not (kind in OWNERS and self.selector):
            return None
        requirements = list(self.selector.requirements)
        if self.revision_label and metadata.labels:
            requirements.append(Requirement(self.revision_label, IN, (metadata.labels[self.revision_label],)))
        key, selector = f"{self.namespace}/{name}", Selector.of(requirements)
        group: PodSet = OWNERS[kind].record(key, selector, len(self.pods), self.is_ordered)
        return group

    @property
    def is_ordered(self) -> bool:
        policy = self.source and self.source.spec.pod_management_policy
        return self.kind == "StatefulSet" and policy != "Parallel"

    def owns(self, pod: Pod) -> bool:
        """Whether the pod is this workload's. It goes by labels and name, as a dump may lack ReplicaSets."""
        if pod.namespace != self.namespace or (self.selector and not self.selector.matches(pod.labels)):
            return False
        if self.part or pod.workload == self.subject:
            return True
        if self.kind == "Deployment":
            # A sibling such as web-canary may match the selector too, but its pods carry its own name.
            owner, found, _ = pod.name.rpartition(f"-{pod.labels.get(TEMPLATE_HASH)}-")
            return TEMPLATE_HASH in pod.labels and (not found or owner == self.name)
        name = pod.labels.get("job-name", "") if self.kind in JOB_KINDS else pod.name
        suffix = {"Pod": "", "Job": "", "CronJob": r"-\d+", "StatefulSet": r"-\d+"}.get(self.kind, r"-\w{5}")
        may_be_ours = not pod.owner or self.kind in ("Pod", *JOB_KINDS)
        return may_be_ours and re.fullmatch(re.escape(self.name) + suffix, name) is not None


def within_limit(count: int, path: str) -> int:
    if not 0 <= count <= MAX_REPLICAS:
        raise BadInput(f"{path}: must be from 0 to the limit of {MAX_REPLICAS:,}")
    return count
