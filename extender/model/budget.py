"""PodDisruptionBudgets."""

from msgspec import Struct

from extender.model.quantity import Share, parse_share
from extender.model.selector import RawSelector, parse_selector
from extender.model.shape import RawMetadata, Shape
from extender.model.term import PodSelector
from extender.util.codec import read_shape


class RawBudgetSpec(Shape):
    selector: RawSelector | None = None
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str | None = None


class RawBudgetCondition(Shape):
    reason: str | None = None


class RawBudgetStatus(Shape):
    disruptions_allowed: int | None = None
    current_healthy: int | None = None
    desired_healthy: int | None = None
    expected_pods: int | None = None
    conditions: list[RawBudgetCondition] | None = None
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
    min_available: Share | None
    max_unavailable: Share | None
    lets_unhealthy_go: bool
    expected: int
    desired: int
    sync_failed: bool
    """Its controller could not tell how many pods there should be."""
    owner: str = ""
    """`Kind name` of the object that it was made for. Its operator would undo an edit."""


def parse_budget(document: object) -> Budget:
    raw = read_shape(document, RawBudget)
    metadata, status = raw.metadata, raw.status or RawBudgetStatus()
    namespace, spec = metadata.namespace or "default", raw.spec or RawBudgetSpec()
    return Budget(
        f"{namespace}/{metadata.required_name()}",
        metadata.resource_version or "",
        PodSelector(parse_selector(spec.selector, "spec.selector"), (namespace,)),
        status.disruptions_allowed or 0,
        status.current_healthy or 0,
        frozenset(status.disrupted_pods or ()),
        outdated=(status.observed_generation or 0) < (metadata.generation or 0),
        min_available=parse_share(spec.min_available, "spec.minAvailable"),
        max_unavailable=parse_share(spec.max_unavailable, "spec.maxUnavailable"),
        lets_unhealthy_go=spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
        expected=status.expected_pods or 0,
        desired=status.desired_healthy or 0,
        sync_failed=any(each.reason == "SyncFailed" for each in status.conditions or ()),
        owner=next((f"{each.kind} {each.name}" for each in metadata.owner_references or ()), ""),
    )
