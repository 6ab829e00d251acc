"""Terms that select other pods: affinity, anti-affinity and topology spread."""

from typing import Literal

from msgspec import Struct

from extender.model.labels import Labels
from extender.model.node import NAMESPACE_NAME_LABEL
from extender.model.selector import IN, NOT_IN, Operator, RawSelector, Requirement, Selector, parse_selector
from extender.model.shape import Shape
from extender.util.errors import BadInput


class RawTerm(Shape):
    topology_key: str | None = None
    label_selector: RawSelector | None = None
    namespaces: list[str] | None = None
    namespace_selector: RawSelector | None = None
    match_label_keys: list[str] | None = None
    mismatch_label_keys: list[str] | None = None


class RawWeightedTerm(Shape):
    weight: int
    pod_affinity_term: RawTerm


class RawSpread(Shape):
    max_skew: int
    topology_key: str | None = None
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    label_selector: RawSelector | None = None
    match_label_keys: list[str] | None = None
    min_domains: int | None = None
    node_affinity_policy: Literal["Honor", "Ignore"] | None = None
    node_taints_policy: Literal["Honor", "Ignore"] | None = None


class PodSelector(Struct, frozen=True, gc=False, cache_hash=True):
    """Pods whose labels match, in a listed namespace or one that the namespace selector picks."""

    labels: Selector | None
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None
    skips_terminating: bool = False

    @property
    def cost(self) -> int:
        """The cost of matching a pod, where a simple selector costs one."""
        parts = [r for each in (self.labels, self.namespace_selector) if each for r in each.requirements]
        return 1 + len(parts) // 4 + (len(self.namespaces) + sum(len(r.values) for r in parts)) // 64

    @property
    def reads_namespace_labels(self) -> bool:
        """Whether it reads a label of namespaces other than their name."""
        by_label = self.namespace_selector
        return by_label is not None and any(r.key != NAMESPACE_NAME_LABEL for r in by_label.requirements)

    def describe(self, own_namespace: str) -> str:
        """As in "pods with app=web in shop"."""
        if self.labels is None:
            return "no pods"
        which = f"pods with {self.labels}" if self.labels.requirements else "all pods"
        places = list(self.namespaces)
        if (picks := self.namespace_selector) is not None:
            places.append(f"namespaces with {picks}" if picks.requirements else "any namespace")
        return which if places == [own_namespace] else f"{which} in {' or '.join(places)}"


class Term(Struct, frozen=True, gc=False, cache_hash=True):
    selector: PodSelector
    topology_key: str
    weight: int = 0
    """Zero if required; negative for preferred anti-affinity."""

    def describe(self, own_namespace: str) -> str:
        return f"{self.selector.describe(own_namespace)}, by {self.topology_key}"


class Spread(Struct, frozen=True, gc=False):
    """A topology spread constraint."""

    selector: PodSelector
    topology_key: str
    max_skew: int
    min_domains: int
    honors_node_affinity: bool
    honors_taints: bool

    @property
    def policies(self) -> tuple[bool, bool]:
        return self.honors_node_affinity, self.honors_taints

    @property
    def counts_pods(self) -> bool:
        """Unlike affinity, spread counts no pods for an empty selector."""
        return bool(self.selector.labels and self.selector.labels.requirements)


def parse_term(raw: RawTerm, namespace: str, labels: Labels, path: str, weight: int = 0) -> Term:
    """`labels`: the pod's, or none if its matchLabelKeys and mismatchLabelKeys are merged already."""
    namespace_selector = parse_selector(raw.namespace_selector, f"{path}.namespaceSelector")
    namespaces = tuple(sorted(set(raw.namespaces or ())))
    if not namespaces and namespace_selector is None:
        namespaces = (namespace,)
    selector = parse_selector(raw.label_selector, f"{path}.labelSelector")
    if labels:
        selector = _with_label_keys(selector, _unmerged(raw, raw.match_label_keys, IN), IN, labels)
        selector = _with_label_keys(selector, _unmerged(raw, raw.mismatch_label_keys, NOT_IN), NOT_IN, labels)
    return Term(PodSelector(selector, namespaces, namespace_selector), _topology_key(raw, path), weight)


def parse_weighted_term(raw: RawWeightedTerm, namespace: str, labels: Labels, path: str, sign: int) -> Term:
    if not 1 <= raw.weight <= 100:
        raise BadInput(f"{path}.weight: must be from 1 to 100")
    return parse_term(raw.pod_affinity_term, namespace, labels, f"{path}.podAffinityTerm", sign * raw.weight)


def parse_spread(raw: RawSpread, namespace: str, labels: Labels, path: str) -> Spread:
    if raw.max_skew < 1:
        raise BadInput(f"{path}.maxSkew: must be at least 1")
    # The scheduler merges the pod's labels as they are now, even where the API server (from 1.34) has too.
    selector = parse_selector(raw.label_selector, f"{path}.labelSelector")
    selector = _with_label_keys(selector, raw.match_label_keys, IN, labels)
    return Spread(
        PodSelector(selector, (namespace,), skips_terminating=True),
        _topology_key(raw, path),
        raw.max_skew,
        raw.min_domains or 1,
        honors_node_affinity=raw.node_affinity_policy != "Ignore",
        honors_taints=raw.node_taints_policy == "Honor",
    )


def _topology_key(raw: RawTerm | RawSpread, path: str) -> str:
    if not raw.topology_key:
        raise BadInput(f"{path}.topologyKey: must not be empty")
    return raw.topology_key


def _with_label_keys(
    selector: Selector | None, keys: list[str] | None, operator: Operator, labels: Labels
) -> Selector | None:
    if selector is None or not keys:
        return selector
    merged = [Requirement(key, operator, (labels[key],)) for key in keys if key in labels]
    return Selector.of([*selector.requirements, *merged])


def _unmerged(raw: RawTerm, keys: list[str] | None, operator: Operator) -> list[str]:
    """A pod may be a copy of a stored one. Merging it again after a relabel would give `rev=1 AND rev=2`."""
    if not (keys and raw.label_selector):
        return []
    expressions = raw.label_selector.match_expressions or ()
    merged = {each.key for each in expressions if each.operator == operator and len(each.values or ()) == 1}
    return [key for key in keys if key not in merged]
