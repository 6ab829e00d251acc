"""The rules put together for one pod."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import filterfalse

from extender.cluster.index.query import Query, Sum, Weigh, weigher
from extender.cluster.overlay import without
from extender.cluster.view import View
from extender.config import Settings
from extender.model.node import Node
from extender.model.pod import Pod
from extender.scheduling.registry import RULES, SCORES
from extender.scheduling.rule import Cycle, Enforced, Refusal, Refused, Rule, Shortfall
from extender.scheduling.score import Score
from extender.scheduling.triggers import Trigger
from extender.util.steps import Steps

UNKNOWN_NODE = Refusal("unknownNode", "node(s) were not in the extender's cache")

_ENFORCEABLE = tuple(rule for rule in RULES if rule.enforced is not Enforced.NEVER)
_SERVABLE = tuple(score for score in SCORES if score.served is not Enforced.NEVER)
FILTER_RULE_NAMES = (UNKNOWN_NODE.rule, *(name for rule in _ENFORCEABLE for name in rule.names))


def warm_up(pod: Pod, view: View, settings: Settings, *, enforced_only: bool = False) -> Steps[None]:
    """Work out in slices what the pod's rules and scores need, so that judging it afterwards is quick."""
    cycle = Cycle(pod, view, settings)
    rules = _enforced(cycle) if enforced_only else RULES
    for query in list(_queries(cycle, rules, () if enforced_only else SCORES)):
        yield from view.matches.warm(query)
    for rule in rules:
        for wanted in rule.node_filters(cycle):
            yield from view.node_sets.warm(wanted)


def warm_up_scores(pod: Pod, view: View, settings: Settings) -> Steps[None]:
    """Like `warm_up`, for only the scores that `prioritize` returns."""
    cycle = Cycle(pod, view, settings)
    for query in list(_queries(cycle, (), served(cycle))):
        yield from view.matches.warm(query)


def served(cycle: Cycle) -> list[Score]:
    return [score for score in _SERVABLE if cycle.enforces(score.served)]


def triggers_of(pod: Pod, view: View, settings: Settings) -> set[Trigger]:
    cycle = Cycle(pod, view, settings)
    return {trigger for rule in RULES for trigger in rule.triggers(cycle)}


def unchecked(pod: Pod, view: View) -> list[str]:
    """The features that decide where the pod fits and that our verdicts leave out."""
    return [*(name for rule in RULES for name in rule.unchecked(pod, view)), *pod.spec.unchecked]


def why_unchecked(pod: Pod, view: View) -> str:
    """Empty where the names say it all."""
    return "; ".join(filter(None, (rule.why_unchecked(pod, view) for rule in RULES)))


def may_abort(pod: Pod, view: View) -> bool:
    return any(rule.may_abort(pod, view) for rule in RULES)


def put_on(pod: Pod, node: str, view: View) -> Pod:
    """The pod as a what-if counts it on the node, with what it takes there."""
    placed, others = pod.on(node), without(view, pod)
    for rule in RULES:
        placed = rule.takes(placed, others)
    return placed


def fits(pod: Pod, node: str, view: View, settings: Settings) -> bool:
    return bool(Placement.of(pod, view, settings).feasible([node]))


class Concerns:
    """Which other pods count in one pod's enforced rules and scores. Stays valid as the view changes."""

    def __init__(self, pod: Pod, view: View, settings: Settings) -> None:
        self.pod = pod
        cycle = Cycle(pod, view, settings)
        self._required = [_picker(q, view) for rule in _enforced(cycle) for q in rule.queries(cycle)]
        self._preferred = [_picker(query, view) for query in _queries(cycle, (), served(cycle))]

    @property
    def has_preferences(self) -> bool:
        return bool(self._preferred)

    def shares_rule_with(self, other: "Concerns") -> bool:
        """Whether either pod counts in the other's rules."""
        return any(picks(other.pod) for picks in self._required) or any(p(self.pod) for p in other._required)

    def interacts_with(self, other: "Concerns") -> bool:
        """Whether either pod counts in the other's rules or scores."""
        return (
            self.shares_rule_with(other)
            or any(picks(other.pod) for picks in self._preferred)
            or any(picks(self.pod) for picks in other._preferred)
        )


def _picker(query: Query, view: View) -> Weigh:
    """Tests whether the query selects a pod. Weights are dropped, since opposite ones could cancel out."""
    if isinstance(query, Sum):
        query = Sum(query.selectors, (1,) * len(query.selectors))
    return weigher(query, view.namespaces)


def _enforced(cycle: Cycle) -> list[type[Rule]]:
    return [rule for rule in _ENFORCEABLE if cycle.enforces(rule.enforced)]


def _queries(cycle: Cycle, rules: Iterable[type[Rule]], scores: Iterable[Score]) -> Iterator[Query]:
    for rule in rules:
        yield from rule.queries(cycle)
    for score in scores:
        if score.queries:
            yield from score.queries(cycle)


class Placement:
    """Some or all of the rules that apply to a pod. Valid until the view next changes.

    A pod that is placed or reserved is judged as if it were not.
    """

    def __init__(self, cycle: Cycle, rules: list[Rule]) -> None:
        self.cycle = cycle
        self.rules = rules

    @classmethod
    def of(cls, pod: Pod, view: View, settings: Settings) -> "Placement":
        cycle = Cycle(pod, without(view, pod), settings)
        return cls(cycle, [rule for each in RULES if (rule := each.prepare(cycle))])

    @classmethod
    def enforced(cls, pod: Pod, view: View, settings: Settings) -> "Placement":
        """Only the rules that `filter` enforces."""
        cycle = Cycle(pod, without(view, pod), settings)
        return cls(cycle, [rule for each in _enforced(cycle) if (rule := each.prepare(cycle))])

    @classmethod
    def left_to_scheduler(cls, pod: Pod, view: View, settings: Settings) -> "Placement":
        """Only the rules that the scheduler's plugins enforce and that count other pods."""
        cycle = Cycle(pod, without(view, pod), settings)
        rules = (each for each in RULES if each.counts_pods and not cycle.enforces(each.enforced))
        return cls(cycle, [rule for each in rules if (rule := each.prepare(cycle))])

    def split(self, test: Callable[[Rule], bool]) -> tuple["Placement", "Placement"]:
        """The rules that pass the test, and the others."""
        chosen, others = Placement(self.cycle, []), Placement(self.cycle, [])
        for rule in self.rules:
            (chosen if test(rule) else others).rules.append(rule)
        return chosen, others

    def ours_and_schedulers(self) -> tuple["Placement", "Placement"]:
        return self.split(lambda rule: self.cycle.enforces(rule.enforced))

    def local_and_others(self) -> tuple["Placement", "Placement"]:
        """A local rule's verdict on a node rests on that node and its pods alone."""
        return self.split(lambda rule: rule.cache_key is not None)

    @property
    def everywhere(self) -> Refusal | None:
        for rule in self.rules:
            if rule.everywhere:
                return rule.everywhere
        return None

    @property
    def topology_keys(self) -> set[str]:
        return {key for rule in self.rules for key in rule.topology_keys}

    def nodes_per_step(self, usual: int) -> int:
        """How many nodes take as long to judge as `usual` do for an ordinary pod."""
        return max(1, min(usual, usual * 16 // sum((rule.cost for rule in self.rules), 1)))

    def refused(self, names: Sequence[str]) -> Refused:
        """The nodes that each refusal applies to."""
        if not self.rules:
            return
        if everywhere := self.everywhere:
            yield everywhere, names
            return
        known = self.cycle.view.topology.names
        if not known.issuperset(names):
            yield UNKNOWN_NODE, [name for name in names if name not in known]
            names = [name for name in names if name in known]
        for rule in self.rules:
            yield from rule.refused(names)

    def first_refused(self, names: Sequence[str]) -> dict[Refusal, set[str]]:
        """Like `refused`, with each node under its first refusal only."""
        groups: dict[Refusal, set[str]] = {}
        for refusal, refused in self.refused(names):
            if refused and (fresh := set(refused).difference(*groups.values())):
                groups[refusal] = groups[refusal] | fresh if refusal in groups else fresh
        return groups

    def feasible(self, names: Sequence[str] | None = None) -> list[str]:
        names = list(self.cycle.view.nodes) if names is None else names
        refused = set[str]().union(*(nodes for _, nodes in self.refused(names)))
        return list(filterfalse(refused.__contains__, names))

    def unresolvable(self, names: Sequence[str]) -> set[str]:
        """The nodes that no eviction would open."""
        return set[str]().union(*(nodes for refusal, nodes in self.refused(names) if not refusal.resolvable))

    def shortfalls(self, node: Node) -> list[Shortfall]:
        return [shortfall for rule in self.rules for shortfall in rule.shortfalls(node)]

    def survives(self, node: Node, victims: Collection[Pod]) -> bool:
        return all(rule.survives(node, victims) for rule in self.rules)
