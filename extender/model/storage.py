"""StorageClasses, and what CSI drivers report: their limits, their capacity and what they have attached."""

from collections.abc import Mapping
from sys import intern
from typing import Literal

from msgspec import Struct, field

from extender.model.claim import storage_of
from extender.model.labels import shared_set, shared_text
from extender.model.selector import IN, NodeSelector, NodeTerm, RawSelector, Requirement, parse_selector
from extender.model.shape import RawMetadata, Shape, seconds
from extender.util.codec import read_shape

NO_PROVISIONER = "kubernetes.io/no-provisioner"
MIGRATED_PLUGINS = "storage.alpha.kubernetes.io/migrated-plugins"
IS_DEFAULT = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
)


class RawTopologyExpression(Shape):
    key: str
    values: list[str]


class RawTopology(Shape):
    match_label_expressions: list[RawTopologyExpression] | None = None


class RawStorageClass(Shape):
    metadata: RawMetadata
    provisioner: str | None = None
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] | None = None
    allowed_topologies: list[RawTopology] | None = None


class StorageClass(Struct, frozen=True, gc=False):
    key: str
    provisioner: str
    """Empty if the class provisions no volumes."""
    waits_for_consumer: bool
    topologies: NodeSelector | None
    default: bool
    created_at: float


def parse_storage_class(document: object) -> StorageClass:
    raw = read_shape(document, RawStorageClass)
    terms = tuple(
        NodeTerm(
            tuple(Requirement(e.key, IN, tuple(e.values)) for e in term.match_label_expressions or ()), ()
        )
        for term in raw.allowed_topologies or ()
    )
    return StorageClass(
        raw.metadata.required_name(),
        "" if raw.provisioner == NO_PROVISIONER else raw.provisioner or "",
        raw.volume_binding_mode == "WaitForFirstConsumer",
        NodeSelector(terms) if terms else None,
        "true" in map((raw.metadata.annotations or {}).get, IS_DEFAULT),
        seconds(raw.metadata.creation_timestamp) or 0,
    )


class RawAllocatable(Shape):
    count: int | None = None


class RawNodeDriver(Shape):
    name: str
    allocatable: RawAllocatable | None = None


class RawCsiNodeSpec(Shape):
    drivers: list[RawNodeDriver] | None = None


class RawCsiNode(Shape):
    metadata: RawMetadata
    spec: RawCsiNodeSpec = field(default_factory=RawCsiNodeSpec)


class CsiNode(Struct, frozen=True, gc=False):
    key: str
    limits: Mapping[str, int]
    """By driver, how many volumes the node can attach."""
    drivers: frozenset[str] = frozenset()
    migrated: frozenset[str] = frozenset()
    """The in-tree plugins whose volumes a CSI driver serves there."""


def parse_csi_node(document: object) -> CsiNode:
    raw = read_shape(document, RawCsiNode)
    counts = ((each.name, each.allocatable.count) for each in raw.spec.drivers or () if each.allocatable)
    return CsiNode(
        raw.metadata.required_name(),
        {shared_text(driver): count for driver, count in counts if count is not None},
        shared_set(frozenset(each.name for each in raw.spec.drivers or ())),
        shared_set(frozenset((raw.metadata.annotations or {}).get(MIGRATED_PLUGINS, "").split(","))),
    )


class RawCsiDriverSpec(Shape):
    storage_capacity: bool | None = None
    prevent_pod_scheduling_if_missing: bool | None = None


class RawCsiDriver(Shape):
    metadata: RawMetadata
    spec: RawCsiDriverSpec = field(default_factory=RawCsiDriverSpec)


class CsiDriver(Struct, frozen=True, gc=False):
    key: str
    reports_capacity: bool
    required_on_node: bool = False
    """The scheduler keeps its volumes' pods off the nodes that lack it."""


def parse_csi_driver(document: object) -> CsiDriver:
    raw = read_shape(document, RawCsiDriver)
    name, spec = raw.metadata.required_name(), raw.spec
    return CsiDriver(name, bool(spec.storage_capacity), bool(spec.prevent_pod_scheduling_if_missing))


class RawCapacity(Shape):
    metadata: RawMetadata
    storage_class_name: str
    node_topology: RawSelector | None = None
    capacity: str | int | float | None = None
    maximum_volume_size: str | int | float | None = None


class Capacity(Struct, frozen=True, gc=False):
    key: str
    storage_class: str
    nodes: NodeSelector | None
    """None means every node."""
    largest: int
    """The size of the largest volume that could be provisioned."""
    total: int


def parse_capacity(document: object) -> Capacity:
    raw = read_shape(document, RawCapacity)
    selector = parse_selector(raw.node_topology, "nodeTopology")
    nodes = NodeSelector((NodeTerm(selector.requirements, ()),) if selector else ())
    largest = raw.capacity if raw.maximum_volume_size is None else raw.maximum_volume_size
    return Capacity(
        raw.metadata.namespaced_key(),
        shared_text(raw.storage_class_name),
        None if selector and not selector.requirements else nodes,
        storage_of({"storage": largest or 0}, "capacity"),
        storage_of({"storage": raw.capacity or 0}, "capacity"),
    )


class RawAttachmentSource(Shape):
    persistent_volume_name: str | None = None


class RawAttachmentSpec(Shape):
    node_name: str
    source: RawAttachmentSource = field(default_factory=RawAttachmentSource)


class RawVolumeAttachment(Shape):
    metadata: RawMetadata
    spec: RawAttachmentSpec


class VolumeAttachment(Struct, frozen=True, gc=False):
    key: str
    node: str
    volume: str


def parse_volume_attachment(document: object) -> VolumeAttachment:
    raw = read_shape(document, RawVolumeAttachment)
    volume = intern(raw.spec.source.persistent_volume_name or "")
    return VolumeAttachment(raw.metadata.required_name(), intern(raw.spec.node_name), volume)
