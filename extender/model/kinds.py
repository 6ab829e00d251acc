"""The kinds of API object that we read."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from extender.model import autoscaler_reports as reports
from extender.model import device_claim, devices, karpenter, owner, storage
from extender.model.autoscaler import Autoscaler, RawAutoscaler, parse_autoscaler
from extender.model.budget import Budget, RawBudget, parse_budget
from extender.model.claim import Claim, RawClaim, parse_claim
from extender.model.device_class import DeviceClass, RawDeviceClass, parse_device_class
from extender.model.flavor import Flavor, RawFlavor, parse_flavor
from extender.model.limit_range import LimitRange, RawLimitRange, parse_limit_range
from extender.model.membership import FinishedPod, parse_finished_pod
from extender.model.node import Namespace, Node, RawNode, parse_namespace, parse_node
from extender.model.owner import C, G
from extender.model.pod import Pod, RawPod, parse_pod
from extender.model.priority_class import PriorityClass, RawPriorityClass, parse_priority_class
from extender.model.quota import Quota, RawQuota, parse_quota
from extender.model.runtime_class import RawRuntimeClass, RuntimeClass, parse_runtime_class
from extender.model.shape import RawObject, Shape
from extender.model.volume import RawVolume, Volume, parse_volume


class Record(Protocol):
    @property
    def key(self) -> str:
        """`namespace/name`, or the name alone."""


R = TypeVar("R", bound=Record)


def plural_of(kind: str) -> str:
    name = kind.lower()
    if name.endswith("y") and not name.endswith(("ay", "ey", "oy")):
        return f"{name[:-1]}ies"
    return f"{name}es" if name.endswith("s") else f"{name}s"


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    name: str
    api_versions: tuple[str, ...]
    """Newest first."""
    shape: type[Shape]
    record: type[R]
    parse: Callable[[object], R]
    serves: str = ""
    """The checks that need the kind. If set, an answer can do without it, and calls those unchecked."""
    optional: bool = False
    """The API server may not have it."""
    part_of: str = ""
    """Set if these are only some of the objects of that kind of the API."""
    fields: tuple[str, ...] = ()
    """The field selectors that find them. Each takes a list request of its own, since none can say "or"."""
    picks: Callable[[R], bool] | None = None
    """Tells them from the other objects of the API's kind."""

    @property
    def api_name(self) -> str:
        return self.part_of or self.name

    @property
    def plural(self) -> str:
        """The name of its resource in the API."""
        return plural_of(self.api_name)

    @property
    def title(self) -> str:
        """For people. It names the object where only one name is read."""
        names = [
            each.removeprefix("metadata.name=") for each in self.fields if each.startswith("metadata.name=")
        ]
        return " named ".join([self.plural, *names])

    @property
    def dispensable(self) -> bool:
        return bool(self.serves)

    @property
    def essential(self) -> bool:
        """No command can answer without it."""
        return not (self.optional or self.dispensable)


AnyKind = Kind[Any]

_CORE = ("v1",)

PODS = Kind("Pod", _CORE, RawPod, Pod, parse_pod)
FINISHED_PODS = Kind(
    "FinishedPod", _CORE, RawObject, FinishedPod, parse_finished_pod, "finished members", part_of="Pod"
)
"""Read apart from the other pods, and only if there are flavors. No file names this kind."""
NODES = Kind("Node", _CORE, RawNode, Node, parse_node)
NAMESPACES = Kind("Namespace", _CORE, RawObject, Namespace, parse_namespace)
RUNTIME_CLASSES = Kind(
    "RuntimeClass", ("node.k8s.io/v1",), RawRuntimeClass, RuntimeClass, parse_runtime_class
)
PRIORITY_CLASSES = Kind(
    "PriorityClass", ("scheduling.k8s.io/v1",), RawPriorityClass, PriorityClass, parse_priority_class
)
BUDGETS = Kind("PodDisruptionBudget", ("policy/v1",), RawBudget, Budget, parse_budget)
_KUEUE = ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1")
FLAVORS = Kind("ResourceFlavor", _KUEUE, RawFlavor, Flavor, parse_flavor, optional=True)


def _of_devices(
    name: str, shape: type[Shape], record: type[R], parse: Callable[[object], R], *older: str
) -> Kind[R]:
    versions = tuple(f"resource.k8s.io/{each}" for each in ("v1", *older))
    return Kind(name, versions, shape, record, parse, "devices", optional=True)


DEVICE_CLASSES = _of_devices("DeviceClass", RawDeviceClass, DeviceClass, parse_device_class)
SLICES = _of_devices("ResourceSlice", devices.RawSlice, devices.Slice, devices.parse_slice)
DEVICE_CLAIMS = _of_devices(
    "ResourceClaim", device_claim.RawDeviceClaim, device_claim.DeviceClaim, device_claim.parse_device_claim
)
CLAIM_TEMPLATES = _of_devices(
    "ResourceClaimTemplate",
    device_claim.RawClaimTemplate,
    device_claim.ClaimTemplate,
    device_claim.parse_claim_template,
)
TAINT_RULES = _of_devices(
    "DeviceTaintRule",
    devices.RawTaintRule,
    devices.TaintRule,
    devices.parse_taint_rule,
    "v1beta2",
    "v1alpha3",
)
DEVICES: tuple[AnyKind, ...] = (DEVICE_CLASSES, SLICES, DEVICE_CLAIMS, CLAIM_TEMPLATES, TAINT_RULES)


def _of_storage(name: str, shape: type[Shape], record: type[R], parse: Callable[[object], R]) -> Kind[R]:
    return Kind(name, ("storage.k8s.io/v1",), shape, record, parse, "volumes")


CLAIMS = Kind("PersistentVolumeClaim", _CORE, RawClaim, Claim, parse_claim, "volumes")
VOLUMES = Kind("PersistentVolume", _CORE, RawVolume, Volume, parse_volume, "volumes")
STORAGE_CLASSES = _of_storage(
    "StorageClass", storage.RawStorageClass, storage.StorageClass, storage.parse_storage_class
)
CSI_NODES = _of_storage("CSINode", storage.RawCsiNode, storage.CsiNode, storage.parse_csi_node)
CSI_DRIVERS = _of_storage("CSIDriver", storage.RawCsiDriver, storage.CsiDriver, storage.parse_csi_driver)
CAPACITIES = _of_storage("CSIStorageCapacity", storage.RawCapacity, storage.Capacity, storage.parse_capacity)
ATTACHMENTS = _of_storage(
    "VolumeAttachment", storage.RawVolumeAttachment, storage.VolumeAttachment, storage.parse_volume_attachment
)
STORAGE: tuple[AnyKind, ...] = (
    CLAIMS,
    VOLUMES,
    STORAGE_CLASSES,
    CSI_NODES,
    CSI_DRIVERS,
    CAPACITIES,
    ATTACHMENTS,
)


def _of_core_sets(record: type[G]) -> Kind[G]:
    parse = partial(owner.parse_plain, record)
    return Kind(record.__name__, _CORE, owner.RawPlain, record, parse, "default spread")


def _of_controllers(record: type[C], serves: str, version: str = "apps/v1") -> Kind[C]:
    parse = partial(owner.parse_controller, record)
    return Kind(record.__name__, (version,), owner.RawController, record, parse, serves)


SERVICES = _of_core_sets(owner.Service)
REPLICA_SETS = Kind(
    "ReplicaSet", ("apps/v1",), owner.RawSet, owner.ReplicaSet, owner.parse_replica_set, "default spread"
)
STATEFUL_SETS = _of_controllers(owner.StatefulSet, "default spread")
OWNERS: dict[str, AnyKind] = {
    "ReplicaSet": REPLICA_SETS,
    "StatefulSet": STATEFUL_SETS,
    "ReplicationController": _of_core_sets(owner.ReplicationController),
}

KINDS: tuple[AnyKind, ...] = (
    *(NODES, NAMESPACES, RUNTIME_CLASSES, PRIORITY_CLASSES, BUDGETS, FLAVORS, PODS),
    *STORAGE,
    *DEVICES,
    SERVICES,
    *OWNERS.values(),
)
"""Nodes come before pods, which are then indexed only once."""
MUST_BE_FRESH = frozenset({*(kind for kind in KINDS if kind.essential), CLAIMS, VOLUMES})
"""The verbs do not answer while one of these is stale. Claims and volumes show where a pod is headed."""

LIMIT_RANGES = Kind("LimitRange", _CORE, RawLimitRange, LimitRange, parse_limit_range, "limit ranges")
QUOTAS = Kind("ResourceQuota", _CORE, RawQuota, Quota, parse_quota, "quotas")
DEPLOYMENTS = _of_controllers(owner.Deployment, "replica counts")
DAEMON_SETS = _of_controllers(owner.DaemonSet, "DaemonSets' templates")
JOBS = _of_controllers(owner.Job, "Jobs' limits", "batch/v1")
CRON_JOBS = _of_controllers(owner.CronJob, "CronJobs' templates", "batch/v1")
CONTROLLERS: dict[str, Kind[Any]] = {
    kind.name: kind for kind in (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, JOBS, CRON_JOBS)
}
"""The kinds whose records are a `Controller`."""
AUTOSCALERS = Kind(
    "HorizontalPodAutoscaler",
    ("autoscaling/v2",),
    RawAutoscaler,
    Autoscaler,
    parse_autoscaler,
    "replica counts",
)


def _of_karpenter(record: type[R], shape: type[Shape], parse: Callable[[object], R]) -> Kind[R]:
    versions = ("karpenter.sh/v1", "karpenter.sh/v1beta1")
    return Kind(record.__name__, versions, shape, record, parse, "node pools", optional=True)


NODE_POOLS = _of_karpenter(karpenter.NodePool, karpenter.RawNodePool, karpenter.parse_node_pool)
NODE_CLAIMS = _of_karpenter(karpenter.NodeClaim, karpenter.RawNodeClaim, karpenter.parse_node_claim)
AUTOSCALER_STATUS = Kind(
    "AutoscalerStatus",
    _CORE,
    reports.RawStatusMap,
    reports.StatusText,
    reports.parse_status,
    "node pools",
    part_of="ConfigMap",
    fields=(f"metadata.name={reports.STATUS_NAME}",),
    picks=reports.StatusText.is_the_status,
)
AUTOSCALER_EVENTS = Kind(
    "AutoscalerEvent",
    _CORE,
    reports.RawEvent,
    reports.AutoscalerEvent,
    reports.parse_event,
    "autoscalers' verdicts",
    part_of="Event",
    fields=tuple(f"source={each}" for each in reports.COMPONENTS),
    picks=reports.AutoscalerEvent.is_a_verdict,
)
POOL_KINDS: tuple[AnyKind, ...] = (NODE_POOLS, NODE_CLAIMS, AUTOSCALER_STATUS)
WHAT_IF_KINDS: tuple[AnyKind, ...] = (
    LIMIT_RANGES,
    QUOTAS,
    DEPLOYMENTS,
    DAEMON_SETS,
    JOBS,
    CRON_JOBS,
    AUTOSCALERS,
    *POOL_KINDS,
)
"""They only decide which pods and nodes get created, so the server never watches them."""
ALL_KINDS = (*KINDS, *WHAT_IF_KINDS, AUTOSCALER_EVENTS)
WHOLE_KINDS = tuple(kind for kind in ALL_KINDS if not kind.part_of)


def lacking_permission(kinds: Collection[AnyKind], verbs: str) -> str:
    lacking = [kind for kind in ALL_KINDS if kind in kinds]
    what = ", ".join(dict.fromkeys(kind.serves or kind.plural for kind in lacking))
    return f"unchecked: {what}. To the role, add {verbs} on {', '.join(kind.title for kind in lacking)}"
