"""ResourceClaims, their templates, and how pods name them."""

from sys import intern
from typing import Literal, NamedTuple
from weakref import WeakValueDictionary

from msgspec import Struct, field

from extender.model.device_class import RawDeviceSelector, expressions
from extender.model.devices import PoolName
from extender.model.labels import shared_text
from extender.model.quantity import RawQuantities, parse_amounts
from extender.model.selector import IN, NodeSelector, RawNodeSelector, parse_node_selector
from extender.model.shape import RawMetadata, Shape
from extender.model.toleration import Toleration
from extender.util.codec import digest, dump_structs, read_shape
from extender.util.errors import BadInput

MOST_PER_CLAIM = 32

Consumed = tuple[tuple[str, int], ...]
"""Amounts of a device's capacity, by name."""


class RawDeviceToleration(Shape):
    key: str | None = None
    operator: str | None = None
    value: str | None = None
    effect: str | None = None


class RawCapacityRequest(Shape):
    requests: RawQuantities | None = None


class RawAlternative(Shape):
    device_class_name: str
    name: str = ""
    selectors: list[RawDeviceSelector] | None = None
    allocation_mode: Literal["", "ExactCount", "All"] | None = None
    count: int | None = None
    admin_access: bool | None = None
    tolerations: list[RawDeviceToleration] | None = None
    capacity: RawCapacityRequest | None = None


class RawRequest(Shape):
    name: str
    exactly: RawAlternative | None = None
    first_available: list[RawAlternative] | None = None


class RawConstraint(Shape):
    requests: list[str] | None = None
    match_attribute: str | None = None
    distinct_attribute: str | None = None


class RawDeviceRequests(Shape):
    requests: list[RawRequest] | None = None
    constraints: list[RawConstraint] | None = None


class RawDeviceClaimSpec(Shape):
    devices: RawDeviceRequests = field(default_factory=RawDeviceRequests)


class RawResult(Shape):
    driver: str
    pool: str
    device: str
    admin_access: bool | None = None
    share_id: str | None = field(default=None, name="shareID")
    consumed_capacity: RawQuantities | None = None


class RawResults(Shape):
    results: list[RawResult] | None = None


class RawAllocation(Shape):
    devices: RawResults = field(default_factory=RawResults)
    node_selector: RawNodeSelector | None = None


class RawConsumer(Shape):
    resource: str = "pods"
    name: str = ""
    uid: str | None = None


class RawDeviceClaimStatus(Shape):
    allocation: RawAllocation | None = None
    reserved_for: list[RawConsumer] | None = None


class RawDeviceClaim(Shape):
    metadata: RawMetadata
    spec: RawDeviceClaimSpec = field(default_factory=RawDeviceClaimSpec)
    status: RawDeviceClaimStatus | None = None


class RawClaimTemplateSpec(Shape):
    spec: RawDeviceClaimSpec = field(default_factory=RawDeviceClaimSpec)


class RawClaimTemplate(Shape):
    metadata: RawMetadata
    spec: RawClaimTemplateSpec = field(default_factory=RawClaimTemplateSpec)


class RawPodClaim(Shape):
    """In a pod's spec, and in its status."""

    name: str = ""
    resource_claim_name: str | None = None
    resource_claim_template_name: str | None = None


class Request(Struct, frozen=True, gc=False, cache_hash=True):
    name: str
    """An alternative is called `request/alternative`."""
    device_class: str
    count: int | None
    """None asks for all."""
    selectors: tuple[str, ...] = ()
    admin: bool = False
    tolerations: tuple[Toleration, ...] = ()
    capacity: Consumed = ()

    def __str__(self) -> str:
        where = " and ".join(f"`{each}`" for each in self.selectors)
        return f"{self.count or 'all'} of class {self.device_class}" + f" where {where}" * bool(where)


class Constraint(Struct, frozen=True, gc=False):
    attribute: str
    distinct: bool
    requests: frozenset[str]

    def covers(self, request: Request) -> bool:
        return (
            not self.requests
            or request.name in self.requests
            or request.name.partition("/")[0] in self.requests
        )

    def __str__(self) -> str:
        return f"{'distinct' if self.distinct else 'match'}Attribute {self.attribute}"


class ClaimSpec(Struct, frozen=True, eq=False, weakref=True):
    """Compared by identity: equal specs are one object."""

    requests: tuple[tuple[Request, ...], ...]
    """The alternatives of each, best first."""
    constraints: tuple[Constraint, ...]
    fingerprint: bytes


class Use(NamedTuple):
    pool: PoolName
    device: str
    share: Consumed | None
    """None if it has the device to itself."""


class Allocation(Struct, frozen=True, gc=False):
    claim: str
    uses: tuple[Use, ...]
    """Without those for admin access, which occupy nothing."""
    reaches: tuple[str | NodeSelector, ...]
    """A node must be within each."""


class DeviceClaim(Struct, frozen=True, gc=False, kw_only=True):
    key: str
    spec: ClaimSpec
    owner: str
    """The UID of the pod that it was made for."""
    allocation: Allocation | None
    reserved_for: tuple[tuple[str, str], ...]
    """Keys and UIDs. The key is empty for a consumer that is not a pod."""
    terminating: bool


class ClaimTemplate(Struct, frozen=True, gc=False):
    key: str
    spec: ClaimSpec


class PodClaim(NamedTuple):
    name: str
    claim: str
    """The key of its ResourceClaim. Empty while its template has yet to make one."""
    template: str


def parse_device_claim(document: object) -> DeviceClaim:
    raw = read_shape(document, RawDeviceClaim)
    key, status, owner = intern(raw.metadata.namespaced_key()), raw.status, raw.metadata.controller()
    consumers = [*((status and status.reserved_for) or ())]
    if owner and owner.kind == "Pod":
        consumers = consumers or [RawConsumer(name=owner.name or "", uid=owner.uid)]
    names = ((f"{key.partition('/')[0]}/{each.name}", each) for each in consumers)
    return DeviceClaim(
        key=key,
        spec=_spec(raw.spec, "spec"),
        owner=(owner.uid or "") if owner else "",
        allocation=_allocation(key, status.allocation) if status and status.allocation else None,
        reserved_for=tuple(
            (name if each.resource == "pods" else "", each.uid or name) for name, each in names
        ),
        terminating=raw.metadata.deletion_timestamp is not None,
    )


def parse_claim_template(document: object) -> ClaimTemplate:
    raw = read_shape(document, RawClaimTemplate)
    return ClaimTemplate(raw.metadata.namespaced_key(), _spec(raw.spec.spec, "spec.spec"))


def parse_pod_claims(
    written: list[RawPodClaim], statuses: list[RawPodClaim] | None, namespace: str
) -> tuple[PodClaim, ...]:
    def key(name: str | None) -> str:
        return intern(f"{namespace}/{name}") if name else ""

    made = {each.name: each.resource_claim_name for each in statuses or ()}
    return tuple(
        PodClaim(
            shared_text(each.name),
            key(each.resource_claim_name or made.get(each.name)),
            key(each.resource_claim_template_name),
        )
        for each in written
        if each.resource_claim_name or made.get(each.name, "") is not None  # null says that none is needed
    )


_shared: WeakValueDictionary[bytes, ClaimSpec] = WeakValueDictionary()


def _spec(raw: RawDeviceClaimSpec, path: str) -> ClaimSpec:
    fingerprint = digest(dump_structs(raw))
    if (spec := _shared.get(fingerprint)) is None:
        requests = tuple(
            _alternatives(each, f"{path}.devices.requests[{index}]")
            for index, each in enumerate(raw.devices.requests or ())
        )
        constraints = tuple(
            Constraint(
                c.match_attribute or c.distinct_attribute or "",
                not c.match_attribute,
                frozenset(c.requests or ()),
            )
            for c in raw.devices.constraints or ()
        )
        spec = _shared[fingerprint] = ClaimSpec(requests, constraints, fingerprint)
    return spec


def _alternatives(raw: RawRequest, path: str) -> tuple[Request, ...]:
    if bool(raw.exactly) == bool(raw.first_available):
        raise BadInput(f"{path}: needs either exactly or firstAvailable")
    if raw.exactly:
        return (_request(raw.name, raw.exactly, path),)
    return tuple(_request(f"{raw.name}/{each.name}", each, path) for each in raw.first_available or ())


def _request(name: str, raw: RawAlternative, path: str) -> Request:
    if (raw.count or 0) < 0:
        raise BadInput(f"{path}: count is negative")
    tolerations = (
        Toleration(t.key or "", t.operator or "", t.value or "", t.effect or "")
        for t in raw.tolerations or ()
    )
    return Request(
        name,
        raw.device_class_name,
        None if raw.allocation_mode == "All" else raw.count or 1,
        expressions(raw.selectors),
        bool(raw.admin_access),
        tuple(tolerations),
        _consumed(raw.capacity.requests if raw.capacity else None, f"{path}.capacity.requests"),
    )


def _allocation(key: str, raw: RawAllocation) -> Allocation:
    uses = tuple(
        Use(
            PoolName(shared_text(each.driver), intern(each.pool)),
            shared_text(each.device),
            _consumed(each.consumed_capacity, "status.allocation") if each.share_id else None,
        )
        for each in raw.devices.results or ()
        if not each.admin_access
    )
    selector = parse_node_selector(raw.node_selector, "status.allocation.nodeSelector")
    return Allocation(key, uses, (_one_node(selector) or selector,) if selector else ())


def _one_node(selector: NodeSelector) -> str:
    if (
        len(selector.terms) != 1
        or selector.terms[0].expressions
        or len(fields := selector.terms[0].fields) != 1
    ):
        return ""
    return intern(fields[0].values[0]) if fields[0].operator is IN and len(fields[0].values) == 1 else ""


def _consumed(raw: RawQuantities | None, path: str) -> Consumed:
    return tuple(parse_amounts(raw, path, validated=False).items())
