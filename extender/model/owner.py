"""Services and the controllers of pods, whose selectors the default spread constraints use."""

from sys import intern
from typing import TypeVar

from msgspec import Struct, field

from extender.model.selector import RawSelector, Selector, parse_selector
from extender.model.shape import RawMetadata, Shape
from extender.util.codec import read_shape

OWNER_VERSIONS = {"ReplicaSet": "apps/v1", "StatefulSet": "apps/v1", "ReplicationController": "v1"}


class RawSetSpec(Shape):
    selector: RawSelector | None = None


class RawSet(Shape):
    metadata: RawMetadata
    spec: RawSetSpec = field(default_factory=RawSetSpec)


class RawPlainSpec(Shape):
    selector: dict[str, str] | None = None


class RawPlain(Shape):
    """Its selector is a plain set of labels."""

    metadata: RawMetadata
    spec: RawPlainSpec = field(default_factory=RawPlainSpec)


class Group(Struct, frozen=True, gc=False):
    """The pods of one namespace that a selector picks."""

    key: str
    selector: Selector | None


class Service(Group, frozen=True):
    pass


class ReplicaSet(Group, frozen=True):
    pass


class StatefulSet(Group, frozen=True):
    pass


class ReplicationController(Group, frozen=True):
    pass


G = TypeVar("G", bound=Group)


def parse_set(record: type[G], document: object) -> G:
    raw = read_shape(document, RawSet)
    return record(raw.metadata.namespaced_key(), parse_selector(raw.spec.selector, "spec.selector"))


def parse_plain(record: type[G], document: object) -> G:
    raw = read_shape(document, RawPlain)
    selector = RawSelector(raw.spec.selector) if raw.spec.selector else None
    return record(raw.metadata.namespaced_key(), parse_selector(selector, "spec.selector"))


def owner_of(metadata: RawMetadata) -> str:
    """`Kind/name`, if it is one of those whose selector counts."""
    owner = metadata.controller()
    if owner is None or owner.api_version != OWNER_VERSIONS.get(owner.kind or "", ""):
        return ""
    return intern(f"{owner.kind}/{owner.name}")
