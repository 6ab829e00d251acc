"""Where one pod fits, why not elsewhere, and what it would evict."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from extender.cluster.view import View
from extender.config import Settings
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, unchecked
from extender.scheduling.preemption.patience import Delay
from extender.scheduling.preemption.plan import Plan, can_preempt
from extender.scheduling.preemption.victims import Eviction
from extender.scheduling.rule import Reason
from extender.scheduling.scores.pod_preferences import affinity_scores

NODE_NAME = "nodeName"

Rejected = dict[str, list[Reason]]
"""Every reason against each refused node, in order of node name."""


@dataclass(frozen=True)
class Prospect:
    """What preemption would do for a pod that fits nowhere."""

    eviction: Eviction | None
    obstacle: str = ""
    """Why nobody would be evicted."""
    delay: Delay | None = None


@dataclass(frozen=True)
class Verdict:
    scores: dict[str, int]
    """The affinity score of each node that fits, best first."""
    rejected: Rejected = field(default_factory=dict)
    prospect: Prospect | None = None
    unchecked: Sequence[str] = ()

    @property
    def reasons(self) -> list[Reason]:
        return [reason for reasons in self.rejected.values() for reason in reasons]


def judge(
    pod: Pod, view: View, settings: Settings, plan: Plan | None = None, among: Sequence[str] | None = None
) -> Verdict:
    placement = Placement.of(pod, view, settings)
    names = list(view.nodes) if among is None else among
    rejected = _rejected_by_kubelet(placement, pod.node) if pod.node else _rejected_by_rules(placement, names)
    feasible = sorted(set(names) - rejected.keys())
    scores = zip(
        feasible, affinity_scores(pod, placement.cycle.view, settings.affinity, feasible), strict=True
    )
    obstacle = _obstacle(pod, view, settings, plan) if plan and not plan.best else ""
    prospect = Prospect(plan.best, obstacle, plan.delay) if plan else None
    return Verdict(dict(sorted(scores, key=lambda pair: -pair[1])), rejected, prospect, unchecked(pod, view))


def _obstacle(pod: Pod, view: View, settings: Settings, plan: Plan) -> str:
    if not pod.spec.may_preempt:
        return "its preemptionPolicy is Never"
    if not can_preempt(pod, view):
        return f"no running pod has a priority below its {pod.spec.priority}"
    unless = ", with evictForAffinity set to never" * (settings.preemption.evict_for_affinity == "never")
    return plan.describe_spared() or f"on no node would removing the lower-priority pods be enough{unless}"


def _rejected_by_rules(placement: Placement, names: Sequence[str]) -> Rejected:
    nodes = placement.cycle.view.nodes
    found: Rejected = {}
    aborting: list[str] = []
    for rule in placement.rules:
        refused = [] if rule.everywhere else list(rule.refused(names))
        aborting += [
            name for refusal, some in refused if refusal.aborts for name in some if name not in found
        ]
        for name in names if rule.everywhere else {name for _, some in refused for name in some}:
            found.setdefault(name, []).extend(rule.reasons(nodes[name]))
    for name in sorted(aborting)[:1]:
        stops = Reason(found[name][0].rule, f"it would fit, but the scheduler stops at the error on {name}")
        found = {each: [stops] for each in names} | found
    return dict(sorted(found.items()))


def _rejected_by_kubelet(placement: Placement, name: str) -> Rejected:
    """A pod that names its node skips the scheduler, so only the kubelet's checks apply."""
    nodes = placement.cycle.view.nodes
    elsewhere = Reason(NODE_NAME, f"its nodeName is {name}")
    found = {each: [elsewhere] for each in sorted(nodes)}
    if node := nodes.get(name):
        found[name] = [reason for rule in placement.rules for reason in rule.kubelet_reasons(node)]
    return {each: reasons for each, reasons in found.items() if reasons}
