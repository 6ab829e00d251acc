"""HorizontalPodAutoscalers."""

from msgspec import Struct

from extender.model.shape import RawMetadata, Shape
from extender.util.codec import read_shape


class RawTarget(Shape):
    kind: str
    name: str


class RawAutoscalerSpec(Shape):
    scale_target_ref: RawTarget
    min_replicas: int | None = None
    max_replicas: int | None = None


class RawAutoscaler(Shape):
    metadata: RawMetadata
    spec: RawAutoscalerSpec


class Autoscaler(Struct, frozen=True, gc=False):
    key: str
    target: str
    """`Kind namespace/name`"""
    least: int
    most: int | None


def parse_autoscaler(document: object) -> Autoscaler:
    raw = read_shape(document, RawAutoscaler)
    spec, target = raw.spec, raw.spec.scale_target_ref
    return Autoscaler(
        raw.metadata.namespaced_key(),
        f"{target.kind} {raw.metadata.namespace or 'default'}/{target.name}",
        1 if spec.min_replicas is None else spec.min_replicas,
        spec.max_replicas,
    )
