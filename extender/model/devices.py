"""The devices that drivers publish in ResourceSlices, and the rules that taint them."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from sys import intern
from typing import NamedTuple

from msgspec import Struct, field

from extender.model.labels import shared_text
from extender.model.quantity import parse_amounts
from extender.model.selector import NodeSelector, RawNodeSelector, parse_node_selector
from extender.model.shape import RawMetadata, Shape
from extender.model.toleration import Taint
from extender.util.codec import read_shape

RawQuantity = str | int | float

Reach = str | NodeSelector | None
"""The name of one node, a selector, or None for every node."""
Counters = tuple[tuple[str, int], ...]
"""Amounts, each named `set/counter`."""


class RawAttribute(Shape):
    number: int | None = field(default=None, name="int")
    flag: bool | None = field(default=None, name="bool")
    string: str | None = None
    version: str | None = None


class RawRange(Shape):
    min: RawQuantity | None = None
    max: RawQuantity | None = None
    step: RawQuantity | None = None


class RawPolicy(Shape):
    default: RawQuantity | None = None
    valid_values: list[RawQuantity] | None = None
    valid_range: RawRange | None = None


class RawAmount(Shape):
    value: RawQuantity = 0
    request_policy: RawPolicy | None = None


class RawCounters(Shape):
    name: str = ""
    counter_set: str = ""
    counters: dict[str, RawAmount] | None = None


class RawDeviceTaint(Shape):
    key: str = ""
    value: str | None = None
    effect: str = ""


class RawReach(Shape):
    node_name: str | None = None
    node_selector: RawNodeSelector | None = None
    all_nodes: bool | None = None

    def reach(self, path: str) -> Reach:
        if self.node_selector:
            return parse_node_selector(self.node_selector, f"{path}.nodeSelector")
        return None if self.all_nodes else intern(self.node_name or "")


class RawDevice(RawReach):
    name: str = ""
    attributes: dict[str, RawAttribute] | None = None
    capacity: dict[str, RawAmount] | None = None
    consumes_counters: list[RawCounters] | None = None
    taints: list[RawDeviceTaint] | None = None
    allow_multiple_allocations: bool | None = None
    binds_to_node: bool | None = None
    binding_conditions: list[str] | None = None


class RawPool(Shape):
    name: str
    generation: int = 0
    resource_slice_count: int = 1


class RawSliceSpec(RawReach, kw_only=True):
    driver: str
    pool: RawPool
    per_device_node_selection: bool | None = None
    devices: list[RawDevice] | None = None
    shared_counters: list[RawCounters] | None = None


class RawSlice(Shape):
    metadata: RawMetadata
    spec: RawSliceSpec


class RawTaintTarget(Shape):
    driver: str | None = None
    pool: str | None = None
    device: str | None = None
    device_class_name: str | None = None
    selectors: list[object] | None = None


class RawTaintRuleSpec(Shape):
    taint: RawDeviceTaint
    device_selector: RawTaintTarget | None = None


class RawTaintRule(Shape):
    metadata: RawMetadata
    spec: RawTaintRuleSpec


class PoolName(NamedTuple):
    driver: str
    name: str


class Attribute(NamedTuple):
    """Two are equal only if their types are."""

    type: str
    value: str | int | bool

    def __str__(self) -> str:
        return str(self.value).lower() if self.type == "bool" else str(self.value)


class Capacity(NamedTuple):
    """Amounts are in thousandths."""

    total: int
    default: int | None = None
    valid: tuple[int, ...] = ()
    least: int | None = None
    most: int | None = None
    step: int | None = None

    def taken_by(self, asked: int | None) -> int | None:
        """What a request takes once the policy has rounded it up. None if the policy refuses it."""
        if asked is None:
            return self.total if self.default is None else self.default
        if self.least is None:
            return next((each for each in self.valid if asked <= each), None) if self.valid else asked
        above = max(asked - self.least, 0)
        taken = self.least + (-(-above // self.step) * self.step if self.step else above)
        return taken if self.most is None or taken <= self.most else None


class Device(Struct, frozen=True, gc=False, kw_only=True):
    pool: PoolName
    name: str
    reach: Reach
    attributes: Mapping[str, Attribute]
    """By `domain/name`."""
    capacity: Mapping[str, Capacity]
    """By the name as written, since a request must spell it alike."""
    counters: Counters
    taints: tuple[Taint, ...]
    shareable: bool
    binds_to_node: bool
    binds_late: bool

    def __str__(self) -> str:
        return f"{self.pool.driver}/{self.pool.name}/{self.name}"


class Slice(Struct, frozen=True, gc=False, kw_only=True):
    key: str
    pool: PoolName
    generation: int
    of: int
    """How many slices its pool has in this generation."""
    reaches: tuple[Reach, ...]
    devices: tuple[Device, ...]
    counters: Counters


class TaintRule(Struct, frozen=True, gc=False):
    key: str
    taint: Taint | None
    """None if it has no effect on scheduling."""
    target: tuple[str | None, str | None, str | None]
    """A driver, a pool and a device. None is any."""
    by_class: bool
    """It also selects by class or by CEL, which only the first alpha allowed."""

    def selects(self, device: Device) -> bool:
        return all(
            each in (None, own) for each, own in zip(self.target, (*device.pool, device.name), strict=True)
        )


def qualified(name: str, driver: str) -> str:
    return name if "/" in name else f"{driver}/{name}"


def parse_slice(document: object) -> Slice:
    raw = read_shape(document, RawSlice)
    spec = raw.spec
    pool, reach = PoolName(shared_text(spec.driver), intern(spec.pool.name)), spec.reach("spec")
    devices = tuple(
        _device(each, pool, each.reach(path) if spec.per_device_node_selection else reach, path)
        for index, each in enumerate(spec.devices or ())
        for path in [f"spec.devices[{index}]"]
    )
    return Slice(
        key=raw.metadata.required_name(),
        pool=pool,
        generation=spec.pool.generation,
        of=spec.pool.resource_slice_count,
        reaches=tuple(dict.fromkeys(d.reach for d in devices))
        if spec.per_device_node_selection
        else (reach,),
        devices=devices,
        counters=_counters(spec.shared_counters, "spec.sharedCounters"),
    )


def parse_taint_rule(document: object) -> TaintRule:
    raw = read_shape(document, RawTaintRule)
    target = raw.spec.device_selector or RawTaintTarget()
    taint = next(iter(_taints([raw.spec.taint])), None) if raw.spec.device_selector else None
    by_class = bool(taint and (target.device_class_name or target.selectors))
    return TaintRule(
        raw.metadata.required_name(), taint, (target.driver, target.pool, target.device), by_class
    )


def _device(raw: RawDevice, pool: PoolName, reach: Reach, path: str) -> Device:
    attributes = ((name, _attribute(each)) for name, each in (raw.attributes or {}).items())
    capacity = (
        (name, _capacity(each, f"{path}.capacity.{name}")) for name, each in (raw.capacity or {}).items()
    )
    return Device(
        pool=pool,
        name=shared_text(raw.name),
        reach=reach,
        attributes={shared_text(qualified(name, pool.driver)): each for name, each in attributes if each},
        capacity=_shared_capacity(tuple(capacity)),
        counters=_counters(raw.consumes_counters, f"{path}.consumesCounters"),
        taints=_taints(raw.taints or ()),
        shareable=bool(raw.allow_multiple_allocations),
        binds_to_node=bool(raw.binds_to_node),
        binds_late=bool(raw.binding_conditions),
    )


def _attribute(raw: RawAttribute) -> Attribute | None:
    for kind, value in (
        ("string", raw.string),
        ("int", raw.number),
        ("bool", raw.flag),
        ("version", raw.version),
    ):
        if value is not None:
            return _shared_attribute(kind, value)
    return None


def _capacity(raw: RawAmount, path: str) -> Capacity:
    def amount(quantity: RawQuantity | None) -> int | None:
        return None if quantity is None else _amount(quantity, path)

    if (policy := raw.request_policy) is None:
        return Capacity(_amount(raw.value, path))
    valid, bounds = (
        sorted(_amount(each, path) for each in policy.valid_values or ()),
        policy.valid_range or RawRange(),
    )
    limits = map(amount, (bounds.min, bounds.max, bounds.step))
    return Capacity(_amount(raw.value, path), amount(policy.default), tuple(valid), *limits)


def _counters(sets: list[RawCounters] | None, path: str) -> Counters:
    return tuple(
        _shared_counter(f"{each.counter_set or each.name}/{name}", _amount(counter.value, f"{path}.{name}"))
        for each in sets or ()
        for name, counter in (each.counters or {}).items()
    )


def _taints(raw: Iterable[RawDeviceTaint]) -> tuple[Taint, ...]:
    return tuple(
        Taint(t.key, t.value or "", t.effect) for t in raw if t.effect in ("NoSchedule", "NoExecute")
    )


def _amount(quantity: RawQuantity, path: str) -> int:
    return parse_amounts({"value": quantity}, path, validated=False)["value"]


_shared_attribute = lru_cache(maxsize=4096)(Attribute)


@lru_cache(maxsize=1024)
def _shared_capacity(items: tuple[tuple[str, Capacity], ...]) -> Mapping[str, Capacity]:
    return dict(items)


@lru_cache(maxsize=1024)
def _shared_counter(name: str, amount: int) -> tuple[str, int]:
    return name, amount
