"""Flavors: pools of nodes, as Kueue's ResourceFlavor describes them."""

from collections.abc import Sequence

from msgspec import Struct

from extender.model.labels import Labels
from extender.model.shape import RawMetadata, Shape
from extender.model.toleration import (
    RawTaint,
    RawToleration,
    Taint,
    Toleration,
    parse_taints,
    parse_tolerations,
)
from extender.util.codec import read_shape


class RawFlavorSpec(Shape):
    node_labels: dict[str, str] | None = None
    node_taints: Sequence[RawTaint] | None = None
    tolerations: Sequence[RawToleration] | None = None


class RawFlavor(Shape):
    metadata: RawMetadata
    spec: RawFlavorSpec | None = None


class Flavor(Struct, frozen=True, gc=False):
    key: str
    node_labels: Labels
    taints: tuple[Taint, ...]
    tolerations: tuple[Toleration, ...]

    @property
    def warning(self) -> str | None:
        idle = ", ".join(str(taint) for taint in self.taints if taint.effect == "PreferNoSchedule")
        if not idle:
            return None
        return f"flavor {self.key}: a PreferNoSchedule taint has no effect on the choice of flavor: {idle}"


def flavor_from(name: str, spec: RawFlavorSpec) -> Flavor:
    return Flavor(
        name, spec.node_labels or {}, parse_taints(spec.node_taints), parse_tolerations(spec.tolerations)
    )


def parse_flavor(document: object) -> Flavor:
    raw = read_shape(document, RawFlavor)
    return flavor_from(raw.metadata.required_name(), raw.spec or RawFlavorSpec())
