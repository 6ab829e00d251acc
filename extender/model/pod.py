"""Pods."""

from datetime import datetime
from sys import intern

from msgspec import Struct, field
from msgspec.structs import replace

from extender.model.container import WHOLE_POD, Demand, RawContainerStatus, RawResources, demand_of
from extender.model.device_claim import Allocation, PodClaim, RawPodClaim, parse_pod_claims
from extender.model.labels import ANNOTATION_PREFIX, FLAVOR, Labels, shared_labels, shared_text
from extender.model.membership import Membership, membership_of
from extender.model.mounts import Mounts, on_the_nodes_disk, parse_mounts
from extender.model.owner import owner_of
from extender.model.quantity import Amounts, RawQuantities, parse_integer
from extender.model.shape import ObjectName, RawMetadata, Shape, seconds
from extender.model.spec import RawSpec, Spec, parse_spec
from extender.model.staying import FREE_TO_GO, Staying, staying_of
from extender.util.codec import read_shape

NOMINATION = ANNOTATION_PREFIX + "nomination"
"""`<node>/<nonce>`: marks a nomination as ours. Changing it is what wakes the pod."""
UNSCHEDULABLE_SINCE = ANNOTATION_PREFIX + "unschedulable-since"
"""Unix time, on a pod that waits before it preempts."""

TEMPLATE_HASH, ROLLOUT_HASH = "pod-template-hash", "rollouts-pod-template-hash"
REVISION_HASH = "controller-revision-hash"
PREEMPTED = "PreemptionByScheduler"


class RawCondition(Shape):
    type: str | None = None
    status: str | None = None
    reason: str | None = None
    message: str | None = None
    last_transition_time: datetime | None = None


class RawStatus(Shape):
    phase: str | None = None
    nominated_node_name: str | None = None
    start_time: datetime | None = None
    conditions: list[RawCondition] | None = None
    container_statuses: list[RawContainerStatus] | None = None
    init_container_statuses: list[RawContainerStatus] | None = None
    resources: RawResources | None = None
    allocated_resources: RawQuantities | None = None
    resource_claim_statuses: list[RawPodClaim] | None = None


class RawPod(Shape):
    metadata: RawMetadata
    spec: RawSpec = field(default_factory=RawSpec)
    status: RawStatus | None = None


class Pod(Struct, frozen=True, eq=False, gc=False, kw_only=True):
    """One version of a pod, compared by identity."""

    key: str
    """`namespace/name`"""
    namespace: str
    uid: str
    version: str
    owner: str
    """`Kind/name` of its controller. That of a mirror pod is a Node."""
    labels: Labels
    annotations: Labels
    """Only those that begin with `ANNOTATION_PREFIX`."""
    membership: Membership | None
    spec: Spec
    mounts: Mounts | None
    requests: Amounts
    """The spec's, unless the pod is being resized."""
    unrequested: Amounts
    """What the least-allocated score adds for containers that leave a request out."""
    as_created: bool
    """Its spec has never changed. API servers say so from 1.33."""
    node: str
    nominated_node: str
    created_at: float
    started_at: float | None
    scheduled_at: float | None
    """When PodScheduled became True."""
    failing_since: float | None
    """When PodScheduled became False."""
    scheduling_failure: str
    """The scheduler's last message while PodScheduled is False."""
    unschedulable: bool
    """The last attempt failed because no node fitted, and not on an error or a gate."""
    starting: bool
    """Its phase is Pending."""
    ready: bool | None
    """None if its status does not say, as in a dump that was written by hand."""
    terminating: bool
    victim: bool
    """A scheduler has marked it for preemption."""
    disrupted_at: float | None
    """When it was marked for preemption or any other disruption."""
    finished: bool
    staying: Staying = FREE_TO_GO
    device_claims: tuple[PodClaim, ...] = ()
    allocations: tuple[Allocation, ...] | None = None
    """The devices that it takes, if it was we who put it on its node."""

    @property
    def preempted(self) -> bool:
        return self.victim and self.terminating

    @property
    def name(self) -> str:
        return self.key[len(self.namespace) + 1 :]

    @property
    def owner_kind(self) -> str:
        return self.owner.partition("/")[0]

    @property
    def workload(self) -> ObjectName:
        """The object that people manage it by: its Deployment, its other controller, or the pod itself."""
        kind, _, name = (self.owner or f"Pod/{self.name}").partition("/")
        for parent, label in (("Deployment", TEMPLATE_HASH), ("Rollout", ROLLOUT_HASH)):
            if kind == "ReplicaSet" and name.endswith(suffix := f"-{self.labels.get(label)}"):
                kind, name = parent, name.removesuffix(suffix)
        return ObjectName(kind, f"{self.namespace}/{name}")

    @property
    def flavor(self) -> str:
        """The flavor that it was released into, by its annotation. Anyone can write that annotation."""
        return self.annotations.get(FLAVOR, "") if FLAVOR not in self.spec.gates else ""

    @property
    def claims(self) -> tuple[str, ...]:
        return self.mounts.claims if self.mounts else ()

    @property
    def footprint(self) -> object:
        """Everything about the pod that affects other pods. Most updates of a running pod keep it."""
        node = self.node or self.nominated_node
        return node and (node, bool(self.node), self.labels, self.spec, self.requests, self.terminating)

    @property
    def likeness(self) -> object:
        """A key that is equal for replicas, which every rule judges alike. Valid while this record lives."""
        return (
            id(self.spec),
            id(self.labels),
            id(self.annotations),
            self.mounts,
            self.owner,
            self.device_claims,
        )

    def on(self, node: str) -> "Pod":
        return replace(self, node=node)

    def with_new_claims(self) -> "Pod":
        """As another pod from its template would be, before any device is allocated."""
        claims = tuple(each._replace(claim="") if each.template else each for each in self.device_claims)
        return replace(self, device_claims=claims, allocations=None)

    def is_newer_than(self, other: "Pod") -> bool:
        return (parse_integer(self.version) or 0) > (parse_integer(other.version) or 0)


_NO_CONDITION = RawCondition()
_NO_STATUS = RawStatus()


def parse_pod(document: object) -> Pod:
    return pod_from(read_shape(document, RawPod))


def pod_from(raw: RawPod) -> Pod:
    metadata, status = raw.metadata, raw.status or _NO_STATUS
    namespace = shared_text(metadata.namespace or "default")
    key = f"{namespace}/{metadata.required_name()}"
    labels = shared_labels(metadata.labels)
    spec = parse_spec(raw.spec, namespace, labels, stored=bool(metadata.resource_version))
    conditions = {condition.type: condition for condition in status.conditions or ()}
    scheduled = conditions.get("PodScheduled", _NO_CONDITION)
    disruption = conditions.get("DisruptionTarget", _NO_CONDITION)
    terminating = metadata.deletion_timestamp is not None
    ours = {k: v for k, v in (metadata.annotations or {}).items() if k.startswith(ANNOTATION_PREFIX)}
    demand = _resized(raw.spec, status, conditions.get("PodResizePending", _NO_CONDITION)) or spec
    return Pod(
        key=key,
        namespace=namespace,
        uid=metadata.uid or key,
        version=metadata.resource_version or "",
        owner=owner_of(metadata),
        labels=labels,
        annotations=shared_labels(ours),
        membership=membership_of(metadata) if ours else None,
        spec=spec,
        mounts=parse_mounts(raw.spec.volumes, key),
        requests=demand.requests,
        unrequested=demand.unrequested,
        as_created=metadata.generation == 1,
        node=intern(raw.spec.node_name or ""),
        nominated_node=status.nominated_node_name or "",
        created_at=seconds(metadata.creation_timestamp) or 0.0,
        started_at=seconds(status.start_time),
        scheduled_at=(seconds(scheduled.last_transition_time) or 0.0) if scheduled.status == "True" else None,
        failing_since=seconds(scheduled.last_transition_time) if scheduled.status == "False" else None,
        scheduling_failure=(scheduled.message or "") if scheduled.status == "False" else "",
        unschedulable=scheduled.status == "False" and scheduled.reason == "Unschedulable",
        starting=status.phase == "Pending",
        ready=conditions.get("Ready", _NO_CONDITION).status == "True"
        if conditions or status.phase == "Pending"
        else None,
        terminating=terminating,
        victim=disruption.status == "True" and disruption.reason == PREEMPTED,
        disrupted_at=seconds(disruption.last_transition_time),
        finished=status.phase in ("Succeeded", "Failed"),
        staying=staying_of(metadata.annotations, on_the_nodes_disk(raw.spec.volumes)),
        device_claims=parse_pod_claims(claims, status.resource_claim_statuses, namespace)
        if (claims := raw.spec.resource_claims)
        else (),
    )


def _resized(raw: RawSpec, status: RawStatus, resize: RawCondition) -> Demand | None:
    reported = (*(status.container_statuses or ()), *(status.init_container_statuses or ()))
    statuses = {item.name: item for item in reported if item.resources is not None}
    if raw.resources and status.resources is not None:
        statuses[WHOLE_POD] = RawContainerStatus(WHOLE_POD, status.resources, status.allocated_resources)
    if not statuses:
        return None
    asked = {c.name: c.resources for c in raw.every_container()}
    asked[WHOLE_POD] = raw.resources
    if all(_as_asked(item, asked.get(name)) for name, item in statuses.items()):
        return None
    return demand_of(raw, statuses, resize_infeasible=resize.reason == "Infeasible")


def _as_asked(status: RawContainerStatus, asked: RawResources | None) -> bool:
    """Whether the container has the resources that its spec asks for. Nearly all have."""
    requests = asked.requests if asked else None
    reported = status.resources.requests if status.resources else None
    return reported == requests and status.allocated_resources in (None, requests)
