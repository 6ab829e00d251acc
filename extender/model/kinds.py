"""The kinds of object that the cluster holds."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from extender.model import owner, storage
from extender.model.autoscaler import Autoscaler, RawAutoscaler, parse_autoscaler
from extender.model.budget import Budget, RawBudget, parse_budget
from extender.model.claim import Claim, RawClaim, parse_claim
from extender.model.device_class import DeviceClass, RawDeviceClass, parse_device_class
from extender.model.flavor import Flavor, RawFlavor, parse_flavor
from extender.model.limit_range import LimitRange, RawLimitRange, parse_limit_range
from extender.model.membership import FinishedPod, RawFinishedPod, parse_finished_pod
from extender.model.node import Namespace, Node, RawNamespace, RawNode, parse_namespace, parse_node
from extender.model.owner import G
from extender.model.pod import Pod, RawPod, parse_pod
from extender.model.priority_class import PriorityClass, RawPriorityClass, parse_priority_class
from extender.model.quota import Quota, RawQuota, parse_quota
from extender.model.runtime_class import RawRuntimeClass, RuntimeClass, parse_runtime_class
from extender.model.shape import Shape
from extender.model.volume import RawVolume, Volume, parse_volume


class Record(Protocol):
    @property
    def key(self) -> str:
        """`namespace/name`, or the name alone."""


R = TypeVar("R", bound=Record)


@dataclass(frozen=True, eq=False)
class Kind(Generic[R]):
    name: str
    plural: str
    api_versions: tuple[str, ...]
    """Newest first."""
    shape: type[Shape]
    record: type[R]
    parse: Callable[[object], R]
    optional: bool = False
    """The cluster may not serve it."""
    serves: str = ""
    """If set, an answer can do without the kind, and this is then unchecked."""

    @property
    def dispensable(self) -> bool:
        return bool(self.serves)

    @property
    def essential(self) -> bool:
        """No command can answer without it."""
        return not (self.optional or self.dispensable)


AnyKind = Kind[Any]

PODS = Kind("Pod", "pods", ("v1",), RawPod, Pod, parse_pod)
FINISHED_PODS = Kind(
    "FinishedPod", "pods", ("v1",), RawFinishedPod, FinishedPod, parse_finished_pod, serves="finished members"
)
"""Read apart from the others, and only if there are flavors. No file names this kind."""
NODES = Kind("Node", "nodes", ("v1",), RawNode, Node, parse_node)
NAMESPACES = Kind("Namespace", "namespaces", ("v1",), RawNamespace, Namespace, parse_namespace)
RUNTIME_CLASSES = Kind(
    "RuntimeClass", "runtimeclasses", ("node.k8s.io/v1",), RawRuntimeClass, RuntimeClass, parse_runtime_class
)
PRIORITY_CLASSES = Kind(
    "PriorityClass",
    "priorityclasses",
    ("scheduling.k8s.io/v1",),
    RawPriorityClass,
    PriorityClass,
    parse_priority_class,
)
BUDGETS = Kind("PodDisruptionBudget", "poddisruptionbudgets", ("policy/v1",), RawBudget, Budget, parse_budget)
FLAVORS = Kind(
    "ResourceFlavor",
    "resourceflavors",
    ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"),
    RawFlavor,
    Flavor,
    parse_flavor,
    optional=True,
)
DEVICE_CLASSES = Kind(
    "DeviceClass",
    "deviceclasses",
    ("resource.k8s.io/v1",),
    RawDeviceClass,
    DeviceClass,
    parse_device_class,
    optional=True,
    serves="extended resources from devices",
)


def _of_storage(
    name: str,
    shape: type[Shape],
    record: type[R],
    parse: Callable[[object], R],
    group: str = "storage.k8s.io/",
) -> Kind[R]:
    plural = {"s": f"{name}es", "y": f"{name[:-1]}ies"}.get(name[-1], f"{name}s").lower()
    return Kind(name, plural, (f"{group}v1",), shape, record, parse, serves="volumes")


CLAIMS = _of_storage("PersistentVolumeClaim", RawClaim, Claim, parse_claim, group="")
VOLUMES = _of_storage("PersistentVolume", RawVolume, Volume, parse_volume, group="")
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


def _of_groups(
    record: type[G], api_version: str, shape: type[Shape], parse: Callable[[type[G], object], G]
) -> Kind[G]:
    name = record.__name__
    return Kind(
        name,
        f"{name.lower()}s",
        (api_version,),
        shape,
        record,
        partial(parse, record),
        serves="default spread",
    )


SERVICES = _of_groups(owner.Service, "v1", owner.RawPlain, owner.parse_plain)
OWNERS: dict[str, AnyKind] = {
    "ReplicaSet": _of_groups(owner.ReplicaSet, "apps/v1", owner.RawSet, owner.parse_set),
    "StatefulSet": _of_groups(owner.StatefulSet, "apps/v1", owner.RawSet, owner.parse_set),
    "ReplicationController": _of_groups(owner.ReplicationController, "v1", owner.RawPlain, owner.parse_plain),
}

KINDS: tuple[AnyKind, ...] = (
    *(NODES, NAMESPACES, RUNTIME_CLASSES, PRIORITY_CLASSES, BUDGETS, FLAVORS, PODS),
    *STORAGE,
    DEVICE_CLASSES,
    SERVICES,
    *OWNERS.values(),
)
"""Nodes come before pods, which are then indexed only once."""
MUST_BE_FRESH = frozenset({*(kind for kind in KINDS if kind.essential), CLAIMS, VOLUMES})
"""The verbs do not answer while one of these is stale. Claims and volumes show where a pod is headed."""


def _of_what_ifs(
    name: str, version: str, shape: type[Shape], record: type[R], parse: Callable[[object], R], serves: str
) -> Kind[R]:
    return Kind(name, f"{name.lower()}s", (version,), shape, record, parse, serves=serves)


LIMIT_RANGES = _of_what_ifs("LimitRange", "v1", RawLimitRange, LimitRange, parse_limit_range, "limit ranges")
QUOTAS = _of_what_ifs("ResourceQuota", "v1", RawQuota, Quota, parse_quota, "quotas")
DEPLOYMENTS = _of_what_ifs(
    "Deployment",
    "apps/v1",
    owner.RawSet,
    owner.Deployment,
    partial(owner.parse_set, owner.Deployment),
    "replica counts",
)
AUTOSCALERS = _of_what_ifs(
    "HorizontalPodAutoscaler", "autoscaling/v2", RawAutoscaler, Autoscaler, parse_autoscaler, "replica counts"
)
WHAT_IF_KINDS: tuple[AnyKind, ...] = (LIMIT_RANGES, QUOTAS, DEPLOYMENTS, AUTOSCALERS)
"""They bear on which pods get created, so the server never watches them."""
ALL_KINDS = (*KINDS, *WHAT_IF_KINDS)


def lacking_permission(kinds: Collection[AnyKind], verbs: str) -> str:
    lacking = [kind for kind in ALL_KINDS if kind in kinds]
    what = ", ".join(dict.fromkeys(kind.serves or kind.plural for kind in lacking))
    return f"unchecked: {what}. To the role, add {verbs} on {', '.join(kind.plural for kind in lacking)}"
