"""Every reason for every node that is refused, gathered from the rules."""

from collections.abc import Sequence

from extender.scheduling.placement import Placement
from extender.scheduling.rule import Reason

NODE_NAME = "nodeName"

Rejected = dict[str, list[Reason]]
"""By node, in order of name."""


def rejected_by_rules(placement: Placement, names: Sequence[str]) -> Rejected:
    nodes = placement.cycle.view.nodes
    found: Rejected = {}
    for rule in placement.rules:
        refused = names if rule.everywhere else {name for _, some in rule.refused(names) for name in some}
        for name in refused:
            found.setdefault(name, []).extend(rule.reasons(nodes[name]))
    return dict(sorted(found.items()))


def rejected_by_kubelet(placement: Placement, name: str) -> Rejected:
    """A pod that names its node skips the scheduler, so only the kubelet's checks apply."""
    nodes = placement.cycle.view.nodes
    elsewhere = Reason(NODE_NAME, f"its nodeName is {name}")
    found = {each: [elsewhere] for each in sorted(nodes)}
    if node := nodes.get(name):
        found[name] = [reason for rule in placement.rules for reason in rule.kubelet_reasons(node)]
    return {each: reasons for each, reasons in found.items() if reasons}
