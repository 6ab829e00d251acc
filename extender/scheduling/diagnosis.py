"""Why a pod does not fit each node of the cluster."""

from itertools import chain, islice
from typing import NamedTuple

from extender.cluster.index.node_sets import NodeFilter
from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.scheduling.choice import NODES_PER_STEP
from extender.scheduling.placement import Placement, warm_up
from extender.scheduling.rule import Refusal
from extender.scheduling.verdict_cache import VerdictCache
from extender.util.steps import Steps


class Diagnosis(NamedTuple):
    fitting: set[str]
    refused: dict[Refusal, set[str]]
    """Each node is under its first refusal."""
    ours: set[Refusal]
    """The refusals that none of the scheduler's plugins would make."""
    resolvable: set[str]
    """The nodes on which evictions might let the pod fit."""
    crowded: set[str]
    """The resolvable nodes that lack nothing but room."""
    aborted: Refusal | None = None


def diagnose(pod: Pod, view: View, settings: Settings, verdicts: VerdictCache) -> Steps[Diagnosis]:
    """A node that changes between the steps may be taken to fit."""
    yield from warm_up(pod, view, settings)
    placement = Placement.of(pod, view, settings)
    if refusal := placement.everywhere:
        return Diagnosis(set(), {refusal: set(view.nodes)}, {refusal}, set(), set())
    local, others = placement.local_and_others()
    row = verdicts.of(local)
    everyone = view.node_sets.get(NodeFilter())
    pool = row.numbering.pool_mask(everyone)
    unjudged = row.numbering.members(row.not_refused(pool) & ~row.passing)
    while batch := list(islice(unjudged, placement.nodes_per_step(NODES_PER_STEP))):
        row.judge(local, batch)
        yield
    refused = {
        each: set(row.numbering.members(mask & pool)) for each, mask in row.refused.items() if mask & pool
    }
    crowded = set(chain.from_iterable(nodes for refusal, nodes in refused.items() if refusal.resolvable))
    fitting = set(everyone.nodes).difference(*refused.values())
    resolvable, aborted = fitting | crowded, None
    for refusal, barred in others.refused(list(resolvable)):
        if first := fitting.intersection(barred):
            refused.setdefault(refusal, set()).update(first)
            fitting -= first
        crowded.difference_update(barred)
        if not refusal.resolvable:
            resolvable.difference_update(barred)
    for refusal in (each for each in refused if each.aborts and others.feasible(list(refused[each]))):
        refused[refusal] |= fitting
        fitting, resolvable, crowded, aborted = set(), set(), set(), refusal
    ours_alone = (rule for rule in placement.rules if placement.cycle.only_we_enforce(rule.enforced))
    only_ours = {name for rule in ours_alone for name in rule.names}
    ours = {refusal for refusal in refused if refusal.rule in only_ours}
    return Diagnosis(fitting, refused, ours, resolvable - fitting, crowded, aborted)
