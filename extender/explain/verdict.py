"""Where one pod fits, why not elsewhere, and what it would evict."""

from dataclasses import dataclass, field

from extender.cluster.store import Cluster
from extender.config import Settings
from extender.explain.reasons import Blame, Reason
from extender.model.node import Node
from extender.model.pod import Pod
from extender.model.toleration import untolerated
from extender.scheduling.placement import Placement
from extender.scheduling.preemption import plan as preemption
from extender.scheduling.preemption.victims import Eviction, best_eviction
from extender.scheduling.refusal import Refusal, Rule
from extender.scheduling.rules.fit import room_shortfalls, selection_refusals
from extender.scheduling.scores.pod_affinity import affinity_scores


@dataclass(frozen=True)
class Prospect:
    """What preemption would do for a pod that fits nowhere."""

    eviction: Eviction | None
    obstacle: str = ""
    """Why there is no eviction."""


@dataclass(frozen=True)
class Verdict:
    scores: dict[str, int]
    """The affinity score of each node that fits, best first."""
    rejected: dict[str, list[Reason]] = field(default_factory=dict)
    prospect: Prospect | None = None


def judge(pod: Pod, cluster: Cluster, settings: Settings, now: float) -> Verdict:
    """The pod must not be among the placed ones."""
    placement = Placement(pod, cluster, settings)
    refusals = placement.all_refusals()
    feasible = sorted(cluster.nodes.keys() - refusals.keys())
    scores = zip(feasible, affinity_scores(pod, cluster, settings.affinity, feasible), strict=True)
    blame = Blame(placement)
    return Verdict(
        dict(sorted(scores, key=lambda pair: -pair[1])),
        {name: _reasons(blame, cluster.nodes[name], refusals[name]) for name in sorted(refusals)},
        None if feasible else _prospect(pod, cluster, settings, now),
    )


def judge_pinned(pod: Pod, cluster: Cluster, settings: Settings) -> Verdict:
    """A manifest that names its node skips the scheduler, so only the kubelet's checks apply."""
    elsewhere = [Reason(Rule.NODE_NAME, f"its nodeName is {pod.node}")]
    rejected = dict.fromkeys(sorted(cluster.nodes), elsewhere)
    node = cluster.nodes.get(pod.node)
    if node is None:
        return Verdict({}, rejected)
    if refusals := _kubelet_refusals(pod, node, cluster):
        rejected[node.key] = _reasons(Blame(Placement(pod, cluster, settings)), node, refusals)
        return Verdict({}, rejected)
    del rejected[node.key]
    return Verdict({node.key: 0}, rejected)


def _kubelet_refusals(pod: Pod, node: Node, cluster: Cluster) -> list[Refusal]:
    refusals = [
        *selection_refusals(pod.spec, node),
        *(s.refusal for s in room_shortfalls(pod, node, cluster)),
    ]
    evicting = (taint for taint in node.taints if taint.effect == "NoExecute")
    if taint := untolerated(evicting, pod.spec.tolerations):
        refusals.append(Refusal(Rule.TAINTS, f"untolerated taint {taint}"))
    return refusals


def _prospect(pod: Pod, cluster: Cluster, settings: Settings, now: float) -> Prospect:
    if not pod.spec.may_preempt:
        return Prospect(None, "its preemptionPolicy is Never")
    if not preemption.can_preempt(pod, cluster):
        return Prospect(None, f"no running pod has a priority below its {pod.spec.priority}")
    choices = [
        c for step in preemption.search(pod, cluster, settings, now, sorted(cluster.nodes)) for c in step
    ]
    if evictions := [choice.eviction for choice in choices if choice.eviction]:
        return Prospect(best_eviction(evictions))
    if spared := [protection for choice in choices for protection in choice.spared]:
        return Prospect(None, preemption.describe(spared))
    unless = ", with evictForAffinity set to never" * (settings.preemption.evict_for_affinity == "never")
    return Prospect(None, f"on no node would removing the lower-priority pods be enough{unless}")


def _reasons(blame: Blame, node: Node, refusals: list[Refusal]) -> list[Reason]:
    return [reason for refusal in refusals for reason in blame.reasons(node, refusal)]
