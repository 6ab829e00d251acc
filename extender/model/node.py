"""Nodes and namespaces."""

import re
from sys import intern

from msgspec import Struct, field
from msgspec.structs import replace

from extender.model.image import Image, RawImage, parse_images
from extender.model.karpenter import NODE_POOL
from extender.model.labels import Labels, shared_text
from extender.model.quantity import Amounts, RawQuantities, as_scheduled, parse_amounts, without_overflows
from extender.model.shape import RawMetadata, RawObject, Shape
from extender.model.staying import marks_of_node
from extender.model.toleration import RawTaint, Taint, parse_taints
from extender.util.codec import read_shape

HOSTNAME, INSTANCE_TYPE = "kubernetes.io/hostname", "node.kubernetes.io/instance-type"
NAMESPACE_NAME_LABEL = "kubernetes.io/metadata.name"
NAMESPACE_NODE_SELECTOR = "scheduler.alpha.kubernetes.io/node-selector"
UNREACHABLE, NOT_READY = "node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready"

MinorVersion = tuple[int, int]


class RawNodeSpec(Shape):
    taints: list[RawTaint] | None = None
    unschedulable: bool | None = None


class RawNodeInfo(Shape):
    kubelet_version: str | None = None


class RawNodeStatus(Shape):
    node_info: RawNodeInfo | None = None
    allocatable: RawQuantities | None = None
    capacity: RawQuantities | None = None
    images: list[RawImage] | None = None


class RawNode(Shape):
    metadata: RawMetadata
    spec: RawNodeSpec | None = None
    status: RawNodeStatus | None = None


class Node(Struct, frozen=True, gc=False):
    """Leaves out the fields that heartbeats change, so a heartbeat is no change to the store."""

    key: str
    labels: Labels
    taints: tuple[Taint, ...]
    cordoned: bool
    allocatable: Amounts
    images: tuple[Image, ...] = ()
    release: MinorVersion | None = None
    """Its kubelet's."""
    marks: tuple[str, ...] = ()
    """The annotations that keep an autoscaler from removing it."""
    capacity: Amounts | None = None
    """Kept only where a pool's limits count it."""

    def has_taint(self, key: str) -> bool:
        return any(taint.key == key for taint in self.taints)

    def fits_same_pods_as(self, other: "Node | None") -> bool:
        """Whether the two are equal but for their images, which no rule reads."""
        return other is not None and replace(self, images=other.images) == other


class Namespace(Struct, frozen=True, gc=False):
    key: str
    labels: Labels
    node_selector: Labels = field(default_factory=dict)
    """What the PodNodeSelector admission plugin adds to its pods, if that is on."""

    @classmethod
    def bare(cls, name: str) -> "Namespace":
        """A namespace with only the label that every namespace has."""
        return cls(name, {NAMESPACE_NAME_LABEL: name})

    @classmethod
    def gone(cls, name: str) -> "Namespace":
        """Stands in for one that was deleted and left pods behind. To the scheduler it has no labels."""
        return cls(name, {})

    @property
    def is_gone(self) -> bool:
        return not self.labels


def parse_node(document: object) -> Node:
    raw = read_shape(document, RawNode)
    spec, status = raw.spec or RawNodeSpec(), raw.status or RawNodeStatus()
    allocatable = status.capacity if status.allocatable is None else status.allocatable
    name, labels = intern(raw.metadata.required_name()), raw.metadata.labels or {}
    return Node(
        name,
        {shared_text(key): name if value == name else shared_text(value) for key, value in labels.items()},
        parse_taints(spec.taints),
        bool(spec.unschedulable),
        without_overflows(as_scheduled(parse_amounts(allocatable, "status.allocatable"))),
        parse_images(status.images),
        release_of((status.node_info and status.node_info.kubelet_version) or ""),
        marks_of_node(raw.metadata.annotations),
        parse_amounts(status.capacity, "status.capacity") if NODE_POOL in labels else None,
    )


def release_of(version: str) -> MinorVersion | None:
    found = re.match(r"v?(\d{1,4})\.(\d{1,4})\b", version)
    return (int(found[1]), int(found[2])) if found else None


def parse_namespace(document: object) -> Namespace:
    metadata = read_shape(document, RawObject).metadata
    name = metadata.required_name()
    pairs = (
        each.partition("=")
        for each in (metadata.annotations or {}).get(NAMESPACE_NODE_SELECTOR, "").split(",")
    )
    selector = {key.strip(): value.strip() for key, equals, value in pairs if equals}
    return Namespace(name, {**(metadata.labels or {}), NAMESPACE_NAME_LABEL: name}, selector)
