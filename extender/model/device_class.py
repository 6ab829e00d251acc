"""DeviceClasses, which select devices and may serve an extended resource."""

from msgspec import Struct, field

from extender.model.shape import RawMetadata, Shape, seconds
from extender.util.codec import read_shape

IMPLICIT_PREFIX = "deviceclass.resource.kubernetes.io/"
"""Every DeviceClass serves the extended resource that has this prefix and the class's name."""


class RawExpression(Shape):
    expression: str


class RawDeviceSelector(Shape):
    cel: RawExpression


class RawDeviceClassSpec(Shape):
    selectors: list[RawDeviceSelector] | None = None
    extended_resource_name: str | None = None


class RawDeviceClass(Shape):
    metadata: RawMetadata
    spec: RawDeviceClassSpec = field(default_factory=RawDeviceClassSpec)


class DeviceClass(Struct, frozen=True, gc=False):
    key: str
    extended_resource: str
    selectors: tuple[str, ...] = ()
    created_at: float = 0.0


def parse_device_class(document: object) -> DeviceClass:
    raw = read_shape(document, RawDeviceClass)
    return DeviceClass(
        raw.metadata.required_name(),
        raw.spec.extended_resource_name or "",
        expressions(raw.spec.selectors),
        seconds(raw.metadata.creation_timestamp) or 0.0,
    )


def expressions(selectors: list[RawDeviceSelector] | None) -> tuple[str, ...]:
    return tuple(each.cel.expression for each in selectors or ())
