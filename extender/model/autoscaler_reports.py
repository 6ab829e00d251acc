"""What node autoscalers write about their own work: Cluster Autoscaler's status, and both ones' Events."""

from datetime import datetime

from msgspec import Struct, field

from extender.model.shape import RawMetadata, Shape, seconds
from extender.util.codec import read_shape

KARPENTER, CLUSTER_AUTOSCALER = "Karpenter", "Cluster Autoscaler"
COMPONENTS = {"karpenter": KARPENTER, "cluster-autoscaler": CLUSTER_AUTOSCALER}
STATUS_NAME = "cluster-autoscaler-status"

WILL_NOT_GROW = ("FailedScheduling", "NotTriggerScaleUp")
_VERDICTS = (*WILL_NOT_GROW, "Nominated", "TriggeredScaleUp", "FailedScaleUp")
_VERDICTS_ON_NODES = ("Unconsolidatable", "DisruptionBlocked", "ScaleDownFailed")


class RawStatusData(Shape):
    status: str | None = None


class RawStatusMap(Shape):
    metadata: RawMetadata
    data: RawStatusData | None = None


class StatusText(Struct, frozen=True, gc=False):
    key: str
    text: str

    def is_the_status(self) -> bool:
        return self.key.endswith(f"/{STATUS_NAME}")


class RawRegistered(Shape):
    total: int | None = None


class RawNodeCounts(Shape):
    registered: RawRegistered = field(default_factory=RawRegistered)


class RawHealth(Shape):
    status: str = ""
    node_counts: RawNodeCounts = field(default_factory=RawNodeCounts)
    cloud_provider_target: int = 0
    min_size: int = 0
    max_size: int = 0


class RawBackoff(Shape):
    error_code: str = ""


class RawScaleUp(Shape):
    status: str = ""
    backoff_info: RawBackoff = field(default_factory=RawBackoff)


class RawNodeGroup(Shape):
    name: str = ""
    health: RawHealth = field(default_factory=RawHealth)
    scale_up: RawScaleUp = field(default_factory=RawScaleUp)


class RawGroups(Shape):
    """What `StatusText.text` says."""

    cluster_wide: RawNodeGroup = field(default_factory=RawNodeGroup)
    node_groups: list[RawNodeGroup] | None = None


class RawSubject(Shape):
    kind: str | None = None
    namespace: str | None = None
    name: str | None = None
    uid: str | None = None


class RawSource(Shape):
    component: str | None = None


class RawEvent(Shape):
    metadata: RawMetadata
    involved_object: RawSubject = field(default_factory=RawSubject)
    reason: str | None = None
    message: str | None = None
    source: RawSource | None = None
    last_timestamp: datetime | None = None


class AutoscalerEvent(Struct, frozen=True, gc=False):
    key: str
    autoscaler: str
    subject: str
    """The key of a pod, or the name of a node."""
    uid: str
    reason: str
    message: str
    at: float

    def is_a_verdict(self) -> bool:
        return bool(self.autoscaler) and self.reason in (*_VERDICTS, *_VERDICTS_ON_NODES)


def parse_status(document: object) -> StatusText:
    raw = read_shape(document, RawStatusMap)
    return StatusText(raw.metadata.namespaced_key(), (raw.data and raw.data.status) or "")


def parse_event(document: object) -> AutoscalerEvent:
    raw = read_shape(document, RawEvent)
    about = raw.involved_object
    return AutoscalerEvent(
        f"{raw.metadata.namespace}/{raw.metadata.name}",
        COMPONENTS.get((raw.source and raw.source.component) or "", ""),
        f"{about.namespace or 'default'}/{about.name}" if about.kind == "Pod" else about.name or "",
        about.uid or "",
        raw.reason or "",
        raw.message or "",
        seconds(raw.last_timestamp or raw.metadata.creation_timestamp) or 0,
    )
