"""ResourceQuotas."""

from msgspec import Struct, field

from extender.model.quantity import Amounts, RawQuantities, parse_amounts
from extender.model.selector import RawRequirement, RawSelector, Selector, parse_selector
from extender.model.shape import RawMetadata, Shape
from extender.util.codec import read_shape


class RawScope(Shape):
    scope_name: str
    operator: str
    values: list[str] | None = None


class RawScopeSelector(Shape):
    match_expressions: list[RawScope] | None = None


class RawQuotaSpec(Shape):
    hard: RawQuantities | None = None
    scopes: list[str] | None = None
    scope_selector: RawScopeSelector | None = None


class RawQuotaStatus(Shape):
    used: RawQuantities | None = None


class RawQuota(Shape):
    metadata: RawMetadata
    spec: RawQuotaSpec = field(default_factory=RawQuotaSpec)
    status: RawQuotaStatus = field(default_factory=RawQuotaStatus)


class Quota(Struct, frozen=True, gc=False):
    key: str
    hard: Amounts
    used: Amounts
    """As its controller last reported. A manifest has none."""
    scopes: Selector
    """Selects the pods that it covers, with a pod's quota scopes taken as its labels."""


def parse_quota(document: object) -> Quota:
    raw = read_shape(document, RawQuota)
    selected = (raw.spec.scope_selector or RawScopeSelector()).match_expressions or ()
    scopes = [RawRequirement(each.scope_name, each.operator, each.values) for each in selected]
    scopes += [RawRequirement(name, "Exists") for name in raw.spec.scopes or ()]
    return Quota(
        raw.metadata.namespaced_key(),
        parse_amounts(raw.spec.hard, "spec.hard"),
        parse_amounts(raw.status.used, "status.used"),
        parse_selector(RawSelector(None, scopes), "spec.scopeSelector") or Selector(),
    )
