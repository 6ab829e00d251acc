"""How a topology spread constraint counts pods."""

from collections.abc import Mapping

from extender.cluster.index.node_sets import NodeFilter, NodeSet
from extender.cluster.view import View
from extender.model.term import Spread
from extender.scheduling.rule import Cycle


def eligible_nodes(constraint: Spread, keys: frozenset[str], cycle: Cycle) -> NodeFilter:
    """Those that have all these keys and pass the constraint's inclusion policies."""
    spec, honors = cycle.pod.spec, constraint.honors_node_affinity
    return NodeFilter(
        frozenset(spec.node_selector.items() if honors else ()),
        keys,
        spec.node_affinity if honors else None,
        cycle.runtime.tolerations if constraint.honors_taints else None,
    )


def count_in_domains(constraint: Spread, eligible: NodeSet, view: View) -> Mapping[str, int]:
    """The matching pods on the eligible nodes. Empty domains are left out."""
    key, query = constraint.topology_key, (constraint.selector,)
    if not constraint.counts_pods:
        return {}
    labelled = view.topology.domains(key)
    if len(eligible.nodes) == len(labelled) == len(view.nodes):
        return view.matches.count(query, key)
    counts: dict[str, int] = {}
    for name, count in view.matches.count(query, None).items():
        if name in eligible.nodes and name in labelled:
            counts[labelled[name]] = counts.get(labelled[name], 0) + count
    return counts
