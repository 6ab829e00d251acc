"""Services and the controllers of pods, whose selectors the default spread constraints use."""

from sys import intern
from typing import TypeVar

from msgspec import Struct, field

from extender.model.selector import RawSelector, Selector, parse_selector
from extender.model.shape import RawMetadata, Shape
from extender.util.codec import read_shape

MIRROR = "kubernetes.io/config.mirror"

_BUILT_IN_VERSIONS = ("v1", "apps/v1", "batch/v1")


class RawSetSpec(Shape):
    selector: RawSelector | None = None
    replicas: int | None = None
    pod_management_policy: str | None = None


class RawSet(Shape):
    metadata: RawMetadata
    spec: RawSetSpec = field(default_factory=RawSetSpec)


class RawPlainSpec(Shape):
    selector: dict[str, str] | None = None
    replicas: int | None = None


class RawPlain(Shape):
    """A Service or a ReplicationController, whose selector is a plain set of labels."""

    metadata: RawMetadata
    spec: RawPlainSpec = field(default_factory=RawPlainSpec)


class PodSet(Struct, frozen=True, gc=False):
    """The pods of one namespace that a selector picks."""

    key: str
    selector: Selector | None
    replicas: int | None = None
    ordered: bool = False
    """A pod is created only once those with lower ordinals are ready."""


class Service(PodSet, frozen=True):
    pass


class ReplicaSet(PodSet, frozen=True):
    pass


class StatefulSet(PodSet, frozen=True):
    pass


class ReplicationController(PodSet, frozen=True):
    pass


class Deployment(PodSet, frozen=True):
    pass


G = TypeVar("G", bound=PodSet)


def parse_set(record: type[G], document: object) -> G:
    raw = read_shape(document, RawSet)
    ordered = record is StatefulSet and raw.spec.pod_management_policy != "Parallel"
    selector = parse_selector(raw.spec.selector, "spec.selector")
    return record(raw.metadata.namespaced_key(), selector, raw.spec.replicas, ordered)


def parse_plain(record: type[G], document: object) -> G:
    raw = read_shape(document, RawPlain)
    selector = RawSelector(raw.spec.selector) if raw.spec.selector else None
    return record(raw.metadata.namespaced_key(), parse_selector(selector, "spec.selector"), raw.spec.replicas)


def owner_of(metadata: RawMetadata) -> str:
    """`Kind/name` of the controller. A custom resource's kind ends in its group, as in `Job.example.com`."""
    owner = metadata.controller()
    if owner is None:
        return "Node/" if MIRROR in (metadata.annotations or ()) else ""
    version = owner.api_version or ""
    group = "" if version in _BUILT_IN_VERSIONS or not version else f".{version.partition('/')[0]}"
    return intern(f"{owner.kind}{group}/{owner.name}")
