"""Services and the controllers of pods. The default spread constraints use their selectors."""

from sys import intern
from typing import Any, TypeVar

from msgspec import Struct, field

from extender.model.selector import RawSelector, Selector, parse_selector
from extender.model.shape import RawMetadata, Shape
from extender.util.codec import dumps, loads, read_shape
from extender.util.errors import BadInput

MIRROR = "kubernetes.io/config.mirror"

S = TypeVar("S")

_BUILT_IN_VERSIONS = ("v1", "apps/v1", "batch/v1")


class RawSetSpec(Shape):
    selector: RawSelector | None = None
    replicas: int | None = None
    pod_management_policy: str | None = None


class RawSet(Shape):
    metadata: RawMetadata
    spec: RawSetSpec = field(default_factory=RawSetSpec)


class RawControllerStatus(Shape):
    observed_generation: int | None = None
    updated_replicas: int | None = None
    updated_number_scheduled: int | None = None
    update_revision: str | None = None
    failed: int | None = None


class RawController(Shape):
    metadata: RawMetadata
    spec: dict[str, Any] = field(default_factory=dict)
    status: RawControllerStatus = field(default_factory=RawControllerStatus)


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


class Controller(PodSet, frozen=True):
    """A workload that people write. What-ifs compare manifests with it, and make pods from its template."""

    written: bytes = b"{}"
    """Its spec as JSON, which is small and seldom needed."""
    has_current_pods: bool = True
    """Its newest pods were made from the template that it has now."""
    revision: str = ""
    """The `controller-revision-hash` of a StatefulSet's next pods."""
    failed: int = 0
    """How many of a Job's pods have failed."""

    def spec(self, shape: type[S]) -> S:
        try:
            return read_shape(loads(self.written), shape, "spec", strict=False)
        except BadInput as error:
            raise BadInput(f"{type(self).__name__} {self.key}: {error}") from error


class StatefulSet(Controller, frozen=True):
    pass


class ReplicationController(PodSet, frozen=True):
    pass


class Deployment(Controller, frozen=True):
    pass


class DaemonSet(Controller, frozen=True):
    pass


class Job(Controller, frozen=True):
    pass


class CronJob(Controller, frozen=True):
    pass


G = TypeVar("G", bound=PodSet)
C = TypeVar("C", bound=Controller)


def parse_replica_set(document: object) -> ReplicaSet:
    raw = read_shape(document, RawSet)
    selector = parse_selector(raw.spec.selector, "spec.selector")
    return ReplicaSet(raw.metadata.namespaced_key(), selector, raw.spec.replicas)


def parse_controller(record: type[C], document: object) -> C:
    raw = read_shape(document, RawController)
    # A YAML file has not said which of its unquoted values are numbers.
    spec, status = read_shape(raw.spec, RawSetSpec, "spec", strict=False), raw.status
    try:
        written = dumps(raw.spec)
    except TypeError as error:
        raise BadInput(f"spec: cannot be written as JSON: {error}") from error
    caught_up = (status.observed_generation or 0) >= (raw.metadata.generation or 0)
    updated = status.updated_replicas or status.updated_number_scheduled
    return record(
        raw.metadata.namespaced_key(),
        parse_selector(spec.selector, "spec.selector"),
        spec.replicas,
        record is StatefulSet and spec.pod_management_policy != "Parallel",
        written,
        status.observed_generation is None or bool(caught_up and updated),
        status.update_revision or "",
        status.failed or 0,
    )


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
