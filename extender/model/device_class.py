"""DeviceClasses, through which dynamic resource allocation may serve an extended resource."""

from msgspec import Struct, field

from extender.model.shape import RawMetadata, Shape
from extender.util.codec import read_shape

IMPLICIT_PREFIX = "deviceclass.resource.kubernetes.io/"
"""Every DeviceClass serves the extended resource that has this prefix and the class's name."""


class RawDeviceClassSpec(Shape):
    extended_resource_name: str | None = None


class RawDeviceClass(Shape):
    metadata: RawMetadata
    spec: RawDeviceClassSpec = field(default_factory=RawDeviceClassSpec)


class DeviceClass(Struct, frozen=True, gc=False):
    key: str
    extended_resource: str


def parse_device_class(document: object) -> DeviceClass:
    raw = read_shape(document, RawDeviceClass)
    return DeviceClass(raw.metadata.required_name(), raw.spec.extended_resource_name or "")
