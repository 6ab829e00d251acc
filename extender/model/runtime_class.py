"""RuntimeClasses."""

from msgspec import Struct

from extender.model.labels import Labels
from extender.model.quantity import Amounts, RawQuantities, parse_amounts
from extender.model.shape import RawMetadata, Shape
from extender.model.toleration import RawToleration, Toleration, parse_tolerations
from extender.util.codec import read_shape


class RawScheduling(Shape):
    node_selector: dict[str, str] | None = None
    tolerations: list[RawToleration] | None = None


class RawOverhead(Shape):
    pod_fixed: RawQuantities | None = None


class RawRuntimeClass(Shape):
    metadata: RawMetadata
    scheduling: RawScheduling | None = None
    overhead: RawOverhead | None = None


class RuntimeClass(Struct, frozen=True, gc=False):
    key: str
    node_selector: Labels
    tolerations: tuple[Toleration, ...]
    overhead: Amounts


def parse_runtime_class(document: object) -> RuntimeClass:
    raw = read_shape(document, RawRuntimeClass)
    scheduling = raw.scheduling or RawScheduling()
    return RuntimeClass(
        raw.metadata.required_name(),
        scheduling.node_selector or {},
        parse_tolerations(scheduling.tolerations),
        parse_amounts(raw.overhead.pod_fixed if raw.overhead else None, "overhead.podFixed"),
    )
