"""PodDisruptionBudgets."""

from msgspec import Struct

from extender.model.selector import RawSelector, parse_selector
from extender.model.shape import RawMetadata, Shape
from extender.model.term import PodSelector
from extender.util.codec import read_shape


class RawBudgetSpec(Shape):
    selector: RawSelector | None = None


class RawBudgetStatus(Shape):
    disruptions_allowed: int | None = None
    current_healthy: int | None = None
    observed_generation: int | None = None
    disrupted_pods: dict[str, object] | None = None


class RawBudget(Shape):
    metadata: RawMetadata
    spec: RawBudgetSpec | None = None
    status: RawBudgetStatus | None = None


class Budget(Struct, frozen=True, gc=False):
    key: str
    version: str
    selector: PodSelector
    allowed: int
    healthy: int
    disrupted: frozenset[str]
    """Names of pods whose eviction the status has already counted."""
    outdated: bool
    """The status describes an earlier spec."""


def parse_budget(document: object) -> Budget:
    raw = read_shape(document, RawBudget)
    metadata, status = raw.metadata, raw.status or RawBudgetStatus()
    namespace = metadata.namespace or "default"
    return Budget(
        f"{namespace}/{metadata.required_name()}",
        metadata.resource_version or "",
        PodSelector(parse_selector(raw.spec.selector if raw.spec else None, "spec.selector"), (namespace,)),
        status.disruptions_allowed or 0,
        status.current_healthy or 0,
        frozenset(status.disrupted_pods or ()),
        outdated=(status.observed_generation or 0) < (metadata.generation or 0),
    )
