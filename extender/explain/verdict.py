"""Where one pod fits, why not elsewhere, and what it would evict."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from extender.cluster.view import View
from extender.config import Settings
from extender.explain.reasons import Rejected, rejected_by_kubelet, rejected_by_rules
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, unchecked
from extender.scheduling.preemption.patience import Delay
from extender.scheduling.preemption.plan import Plan, can_preempt
from extender.scheduling.preemption.victims import Eviction
from extender.scheduling.scores.pod_preferences import affinity_scores


@dataclass(frozen=True)
class Prospect:
    """What preemption would do for a pod that fits nowhere."""

    eviction: Eviction | None
    obstacle: str = ""
    """Why there is no eviction."""
    delay: Delay | None = None


@dataclass(frozen=True)
class Verdict:
    scores: dict[str, int]
    """The affinity score of each node that fits, best first."""
    rejected: Rejected = field(default_factory=dict)
    prospect: Prospect | None = None
    unchecked: Sequence[str] = ()


def judge(
    pod: Pod, view: View, settings: Settings, plan: Plan | None = None, among: Sequence[str] | None = None
) -> Verdict:
    placement = Placement.of(pod, view, settings)
    names = list(view.nodes) if among is None else among
    rejected = rejected_by_kubelet(placement, pod.node) if pod.node else rejected_by_rules(placement, names)
    feasible = sorted(set(names) - rejected.keys())
    scores = zip(
        feasible, affinity_scores(pod, placement.cycle.view, settings.affinity, feasible), strict=True
    )
    prospect = (
        Prospect(plan.best, "" if plan.best else _obstacle(pod, view, settings, plan), plan.delay)
        if plan
        else None
    )
    return Verdict(dict(sorted(scores, key=lambda pair: -pair[1])), rejected, prospect, unchecked(pod, view))


def _obstacle(pod: Pod, view: View, settings: Settings, plan: Plan) -> str:
    if not pod.spec.may_preempt:
        return "its preemptionPolicy is Never"
    if not can_preempt(pod, view):
        return f"no running pod has a priority below its {pod.spec.priority}"
    unless = ", with evictForAffinity set to never" * (settings.preemption.evict_for_affinity == "never")
    return plan.describe_spared() or f"on no node would removing the lower-priority pods be enough{unless}"
