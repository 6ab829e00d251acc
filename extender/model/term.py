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
        """Of matching a pod, where a simple selector costs one."""
        parts = [r for each in (self.labels, self.namespace_selector) if each for r in each.requirements]
        return 1 + len(parts) // 4 + (len(self.namespaces) + sum(len(r.values) for r in parts)) // 64

    @property
    def reads_namespace_labels(self) -> bool:
        """Other than the one that is the namespace's name."""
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
    def counts_pods(self) -> bool:
        """Unlike affinity, spread counts no pods for an empty selector."""
        return bool(self.selector.labels and self.selector.labels.requirements)


def parse_term(raw: RawTerm, namespace: str, labels: Labels, path: str, weight: int = 0) -> Term:
    namespace_selector = parse_selector(raw.namespace_selector, f"{path}.namespaceSelector")
    namespaces = tuple(sorted(set(raw.namespaces or ())))
    if not namespaces and namespace_selector is None:
        namespaces = (namespace,)
    selector = _with_label_keys(
        raw.label_selector, raw.match_label_keys, raw.mismatch_label_keys, labels, path
    )
    return Term(PodSelector(selector, namespaces, namespace_selector), _topology_key(raw, path), weight)


def parse_weighted_term(raw: RawWeightedTerm, namespace: str, labels: Labels, path: str, sign: int) -> Term:
    if not 1 <= raw.weight <= 100:
        raise BadInput(f"{path}.weight: must be from 1 to 100")
    return parse_term(raw.pod_affinity_term, namespace, labels, f"{path}.podAffinityTerm", sign * raw.weight)


def parse_spread(raw: RawSpread, namespace: str, labels: Labels, path: str) -> Spread:
    if raw.max_skew < 1:
        raise BadInput(f"{path}.maxSkew: must be at least 1")
    selector = _with_label_keys(raw.label_selector, raw.match_label_keys, None, labels, path)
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
    raw: RawSelector | None, match: list[str] | None, mismatch: list[str] | None, labels: Labels, path: str
) -> Selector | None:
    selector = parse_selector(raw, f"{path}.labelSelector")
    if raw is None or selector is None or not (match or mismatch):
        return selector
    merged = [
        Requirement(key, operator, (labels[key],))
        for keys, operator in ((match, IN), (mismatch, NOT_IN))
        for key in keys or ()
        if key in labels and not _was_merged(raw, key, operator)
    ]
    return Selector.of([*selector.requirements, *merged])


def _was_merged(raw: RawSelector, key: str, operator: Operator) -> bool:
    # The API server merges once, at creation. Merging again after a relabel would give
    # `rev=1 AND rev=2`, which matches nothing and so turns the rule off.
    return any(
        item.key == key and item.operator == operator and len(item.values or ()) == 1
        for item in raw.match_expressions or ()
    )
