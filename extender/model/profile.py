"""What a scheduler profile's `pluginConfig` changes about which nodes fit, and which are best."""

from itertools import pairwise
from typing import Annotated, Literal

from msgspec import Meta, Struct, field
from msgspec.structs import fields

from extender.model.selector import NodeSelector, NodeTerm, parse_node_selector
from extender.model.shape import Shape
from extender.model.spec import REQUIRED, RawNodeAffinity, parse_node_preferences
from extender.util.errors import BadInput

Strategy = Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]

ARGUMENTS = {
    "NodeAffinity": ("addedAffinity",),
    "NodeResourcesFit": ("scoringStrategy", "ignoredResources", "ignoredResourceGroups"),
    "NodeResourcesBalancedAllocation": ("resources",),
}
"""By plugin, the arguments that we model."""

_USUAL = (("cpu", 1), ("memory", 1))


class _Strict(Shape, forbid_unknown_fields=True):
    pass


class RawAddedAffinity(RawNodeAffinity, forbid_unknown_fields=True):
    pass


class RawResource(_Strict):
    name: str
    weight: Annotated[int, Meta(ge=0, le=100)] = 0


class RawPoint(_Strict):
    utilization: Annotated[int, Meta(ge=0, le=100)] = 0
    score: Annotated[int, Meta(ge=0, le=10)] = 0


class RawCurve(_Strict):
    shape: list[RawPoint]


class RawScoringStrategy(_Strict):
    type: Strategy
    resources: list[RawResource] | None = None
    requested_to_capacity_ratio: RawCurve | None = None


class RawArguments(Shape):
    """The arguments of all three plugins together."""

    added_affinity: RawAddedAffinity | None = None
    scoring_strategy: RawScoringStrategy | None = None
    ignored_resources: list[str] | None = None
    ignored_resource_groups: list[str] | None = None
    resources: list[RawResource] | None = None

    def given(self) -> list[str]:
        return [each.encode_name for each in fields(RawArguments) if getattr(self, each.name) is not None]


class Profile(Struct, frozen=True):
    """The defaults are those of a stock scheduler."""

    added_affinity: NodeSelector | None = None
    added_preferences: tuple[tuple[int, NodeTerm], ...] = ()
    strategy: Strategy = "LeastAllocated"
    weights: tuple[tuple[str, int], ...] = _USUAL
    """The weight of each resource in the scoring strategy."""
    curve: tuple[tuple[int, int], ...] = ()
    """Percent used, and the score from 0 to 10 there."""
    balanced: tuple[str, ...] = ("cpu", "memory")
    ignored: frozenset[str] = field(default_factory=frozenset)
    ignored_groups: frozenset[str] = field(default_factory=frozenset)

    def ignores(self, resource: str) -> bool:
        """Only an extended resource can be ignored."""
        group, slash, _ = resource.partition("/")
        extended = bool(slash) and "kubernetes.io/" not in resource
        return extended and (resource in self.ignored or group in self.ignored_groups)


STOCK_PROFILE = Profile()


def parse_profile(plugins: dict[str, RawArguments]) -> Profile:
    node_affinity, fit, balance = (plugins.get(name) or RawArguments() for name in ARGUMENTS)
    added = node_affinity.added_affinity or RawNodeAffinity()
    strategy = fit.scoring_strategy or RawScoringStrategy("LeastAllocated")
    ratio = strategy.requested_to_capacity_ratio
    curve = tuple((point.utilization, point.score) for point in ratio.shape) if ratio else ()
    rises = curve and all(low[0] < high[0] for low, high in pairwise(curve))
    if strategy.type == "RequestedToCapacityRatio" and not rises:
        raise BadInput("scoringStrategy.requestedToCapacityRatio.shape: needs points of rising utilization")
    return Profile(
        parse_node_selector(added.required, f"addedAffinity.{REQUIRED}"),
        parse_node_preferences(added, "addedAffinity"),
        strategy.type,
        tuple((each.name, each.weight or 1) for each in strategy.resources or ()) or _USUAL,
        curve,
        tuple(each.name for each in balance.resources or ()) or STOCK_PROFILE.balanced,
        frozenset(fit.ignored_resources or ()),
        frozenset(fit.ignored_resource_groups or ()),
    )


def is_scored(resource: str, asked: int) -> bool:
    """An extended resource, such as a GPU, counts only for a pod that requests it."""
    return bool(asked) or resource in ("cpu", "memory", "ephemeral-storage")
