"""LimitRanges."""

from functools import partial

from msgspec import Struct, field

from extender.model.quantity import Amounts, RawQuantities, parse_amounts
from extender.model.shape import RawMetadata, Shape
from extender.util.codec import read_shape

CONTAINER, POD, CLAIM = "Container", "Pod", "PersistentVolumeClaim"


class RawLimit(Shape):
    type: str
    min: RawQuantities | None = None
    max: RawQuantities | None = None
    default: RawQuantities | None = None
    default_request: RawQuantities | None = None
    max_limit_request_ratio: RawQuantities | None = None


class RawLimitRangeSpec(Shape):
    limits: list[RawLimit] | None = None


class RawLimitRange(Shape):
    metadata: RawMetadata
    spec: RawLimitRangeSpec = field(default_factory=RawLimitRangeSpec)


class Bounds(Struct, frozen=True, gc=False):
    of: str
    """Container, Pod or PersistentVolumeClaim."""
    least: Amounts
    most: Amounts
    ratio: Amounts
    """The largest ratio of a limit to its request."""


class LimitRange(Struct, frozen=True, gc=False):
    key: str
    default_requests: Amounts
    default_limits: Amounts
    bounds: tuple[Bounds, ...]


_amounts = partial(parse_amounts, validated=False)


def parse_limit_range(document: object) -> LimitRange:
    raw = read_shape(document, RawLimitRange)
    requests, limits, bounds = dict[str, int](), dict[str, int](), list[Bounds]()
    for index, item in enumerate(raw.spec.limits or ()):
        path = f"spec.limits[{index}]"
        least, most = _amounts(item.min, f"{path}.min"), _amounts(item.max, f"{path}.max")
        ratio = _amounts(item.max_limit_request_ratio, f"{path}.maxLimitRequestRatio")
        if item.type in (CONTAINER, POD, CLAIM):
            bounds.append(Bounds(item.type, least, most, ratio))
        if item.type == CONTAINER:  # the API server fills these in as it stores the object
            default = most | _amounts(item.default, f"{path}.default")
            requests |= least | default | _amounts(item.default_request, f"{path}.defaultRequest")
            limits |= default
    return LimitRange(raw.metadata.namespaced_key(), requests, limits, tuple(bounds))
