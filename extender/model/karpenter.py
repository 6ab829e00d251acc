"""Karpenter's NodePools and NodeClaims."""

from msgspec import Struct, field

from extender.model.labels import Labels
from extender.model.quantity import Amounts, RawQuantities, Share, parse_amounts, parse_integer, parse_share
from extender.model.selector import IN, RawNodeTerm, RawRequirement, Requirement, parse_node_term
from extender.model.shape import RawMetadata, Shape
from extender.model.staying import DO_NOT_DISRUPT
from extender.model.toleration import RawTaint, Taint, parse_taints
from extender.util.codec import read_shape

NODE_POOL = "karpenter.sh/nodepool"


class RawCondition(Shape):
    type: str | None = None
    status: str | None = None
    reason: str | None = None


class RawPoolRequirement(RawRequirement):
    min_values: int | None = None


class RawClaimSpec(Shape):
    requirements: list[RawPoolRequirement] | None = None
    taints: list[RawTaint] | None = None
    termination_grace_period: str | None = None


class RawClaimTemplate(Shape):
    metadata: RawMetadata = field(default_factory=RawMetadata)
    spec: RawClaimSpec = field(default_factory=RawClaimSpec)


class RawPoolBudget(Shape):
    nodes: int | str = "10%"
    reasons: list[str] | None = None
    schedule: str | None = None
    duration: str | None = None


class RawDisruption(Shape):
    consolidate_after: str | None = None
    consolidation_policy: str | None = None
    budgets: list[RawPoolBudget] | None = None


class RawNodePoolSpec(Shape):
    template: RawClaimTemplate = field(default_factory=RawClaimTemplate)
    disruption: RawDisruption = field(default_factory=RawDisruption)
    limits: RawQuantities | None = None
    weight: int | None = None
    replicas: int | None = None


class RawStatus(Shape):
    conditions: list[RawCondition] | None = None
    resources: RawQuantities | None = None
    node_name: str | None = None
    capacity: RawQuantities | None = None
    allocatable: RawQuantities | None = None


class RawNodePool(Shape):
    metadata: RawMetadata
    spec: RawNodePoolSpec = field(default_factory=RawNodePoolSpec)
    status: RawStatus = field(default_factory=RawStatus)


class RawNodeClaim(Shape):
    metadata: RawMetadata
    spec: RawClaimSpec = field(default_factory=RawClaimSpec)
    status: RawStatus = field(default_factory=RawStatus)


class PoolBudget(Struct, frozen=True):
    nodes: Share
    reasons: tuple[str, ...]
    """Empty for all."""
    window: str
    """When it applies. Empty if always."""


class NodePool(Struct, frozen=True, kw_only=True):
    key: str
    requirements: tuple[Requirement, ...]
    """Its labels are among them."""
    min_values: dict[str, int]
    taints: tuple[Taint, ...]
    limits: Amounts
    used: Amounts
    weight: int
    static: bool
    halted: str
    budgets: tuple[PoolBudget, ...]
    consolidates: bool
    only_when_empty: bool


class NodeClaim(Struct, frozen=True, kw_only=True):
    key: str
    node: str
    """Empty until the node registers."""
    labels: Labels
    capacity: Amounts
    allocatable: Amounts
    leaving: bool
    kept: bool
    has_deadline: bool
    """With a terminationGracePeriod, an upgrade waits only so long for its pods."""


def parse_node_pool(document: object) -> NodePool:
    raw = read_shape(document, RawNodePool)
    name, spec, disruption = raw.metadata.required_name(), raw.spec, raw.spec.disruption
    written, labels = spec.template.spec.requirements or [], spec.template.metadata.labels or {}
    term = parse_node_term(RawNodeTerm(list(map(_as_kubernetes_has_it, written))), "spec.template.spec")
    fixed = (Requirement(key, IN, (value,)) for key, value in {**labels, NODE_POOL: name}.items())
    return NodePool(
        key=name,
        requirements=(*term.expressions, *fixed),
        min_values={each.key: each.min_values for each in written if each.key and each.min_values},
        taints=parse_taints(spec.template.spec.taints),
        limits=parse_amounts(spec.limits, "spec.limits", validated=False),
        used=parse_amounts(raw.status.resources, "status.resources"),
        weight=spec.weight or 0,
        static=spec.replicas is not None,
        halted=_why_halted(raw),
        budgets=tuple(map(_budget, [RawPoolBudget()] if disruption.budgets is None else disruption.budgets)),
        consolidates=disruption.consolidate_after != "Never",
        only_when_empty=disruption.consolidation_policy == "WhenEmpty",
    )


def parse_node_claim(document: object) -> NodeClaim:
    raw = read_shape(document, RawNodeClaim)
    return NodeClaim(
        key=raw.metadata.required_name(),
        node=raw.status.node_name or "",
        labels=raw.metadata.labels or {},
        capacity=parse_amounts(raw.status.capacity, "status.capacity"),
        allocatable=parse_amounts(raw.status.allocatable, "status.allocatable"),
        leaving=raw.metadata.deletion_timestamp is not None,
        kept=(raw.metadata.annotations or {}).get(DO_NOT_DISRUPT) == "true",
        has_deadline=raw.spec.termination_grace_period is not None,
    )


def _as_kubernetes_has_it(raw: RawRequirement) -> RawRequirement:
    """Gte and Lte are Karpenter's own."""
    bound = parse_integer(raw.values[0]) if raw.values else None
    if raw.operator not in ("Gte", "Lte") or bound is None:
        return raw
    return RawRequirement(raw.key, raw.operator[:2], [str(bound + (1 if raw.operator == "Lte" else -1))])


def _why_halted(raw: RawNodePool) -> str:
    if raw.metadata.deletion_timestamp:
        return "it is being deleted"
    if raw.spec.replicas is not None:
        return "it has a fixed number of replicas"
    for each in raw.status.conditions or ():
        if each.type == "Ready" and each.status != "True":
            return "it is not ready" + f" ({each.reason})" * bool(each.reason)
    return ""


def _budget(raw: RawPoolBudget) -> PoolBudget:
    window = f"for {raw.duration} from each {raw.schedule} (UTC)" if raw.schedule else ""
    nodes = parse_share(raw.nodes, "spec.disruption.budgets.nodes") or Share(0)
    return PoolBudget(nodes, tuple(raw.reasons or ()), window)
