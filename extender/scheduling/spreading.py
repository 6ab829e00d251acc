"""Which topology spread constraints a pod has, and how one counts pods."""

from collections.abc import Mapping, Sequence

from extender.cluster.index.node_sets import NodeFilter, NodeSet
from extender.cluster.view import View
from extender.model.kinds import SERVICES
from extender.model.selector import Selector
from extender.model.term import PodSelector, Spread
from extender.scheduling.rule import Cycle


def constraints_of(cycle: Cycle, *, hard: bool) -> Sequence[Spread]:
    """The pod's hard or soft constraints. Only a pod that has none of either kind gets the defaults."""
    spec = cycle.pod.spec
    if spec.spread or spec.soft_spread:
        return spec.spread if hard else spec.soft_spread
    if hard not in cycle.default_spread:
        cycle.default_spread[hard] = _defaults(cycle, hard=hard)
    return cycle.default_spread[hard]


def _defaults(cycle: Cycle, *, hard: bool) -> Sequence[Spread]:
    when = "DoNotSchedule" if hard else "ScheduleAnyway"
    defaults = [
        each for each in cycle.settings.topology_spread.constraints if each.when_unsatisfiable == when
    ]
    if not defaults or (selector := _default_selector(cycle)) is None:
        return ()
    return [
        Spread(
            selector,
            each.topology_key,
            each.max_skew,
            each.min_domains or 1,
            each.node_affinity_policy != "Ignore",
            each.node_taints_policy == "Honor",
        )
        for each in defaults
    ]


def _default_selector(cycle: Cycle) -> PodSelector | None:
    pod, view = cycle.pod, cycle.view
    groups = (*view.covering(SERVICES, pod), view.controller_of(pod))
    requirements = [r for each in groups if each and each.selector for r in each.selector.requirements]
    if not requirements:
        return None
    return PodSelector(Selector.of(requirements), (pod.namespace,), skips_terminating=True)


def inclusion_filters(
    constraints: Sequence[Spread], keys: frozenset[str], cycle: Cycle
) -> dict[tuple[bool, bool], NodeFilter]:
    """By the constraints' inclusion policies, the nodes that pass them and have all these keys."""
    spec = cycle.pod.spec
    return {
        (affinity, taints): NodeFilter(
            frozenset(spec.node_selector.items() if affinity else ()),
            keys,
            spec.node_affinity if affinity else None,
            cycle.runtime.tolerations if taints else None,
        )
        for affinity, taints in {each.policies for each in constraints}
    }


def eligible_nodes(constraints: Sequence[Spread], keys: frozenset[str], cycle: Cycle) -> list[NodeSet]:
    """The nodes that each constraint spans. A filter can be large, so each distinct one is looked up once."""
    filters = inclusion_filters(constraints, keys, cycle)
    found = {policies: cycle.view.node_sets.get(wanted) for policies, wanted in filters.items()}
    return [found[each.policies] for each in constraints]


def count_in_domains(constraint: Spread, eligible: NodeSet, view: View) -> Mapping[str, int]:
    """The matching pods on the eligible nodes. Empty domains are left out."""
    key, query = constraint.topology_key, (constraint.selector,)
    if not constraint.counts_pods:
        return {}
    if len(eligible.nodes) == len(view.nodes):
        return view.matches.count(query, key)
    labelled = view.topology.domains(key)
    counts: dict[str, int] = {}
    for name, count in view.matches.count(query, None).items():
        if name in eligible.nodes and name in labelled:
            counts[labelled[name]] = counts.get(labelled[name], 0) + count
    return counts
