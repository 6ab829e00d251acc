"""Would we have refused this binding?"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from extender.cluster.overlay import Overlay
from extender.model.kinds import CLAIMS, NAMESPACES, NODES, PODS, RUNTIME_CLASSES, STORAGE_CLASSES, VOLUMES
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, unchecked
from extender.scheduling.rule import Enforced, Reason, Rule
from extender.scheduling.rules import max_per_domain, runtime_class, spread
from extender.scheduling.rules.pod_affinity import AFFINITY, ANTI_AFFINITY, UNKNOWN_NAMESPACE
from extender.scheduling.triggers import Arrival, Trigger
from extender.shadow.case import Case, Decision, Finding, Outcome, Scene
from extender.shadow.history import LAG, Change

_ORDER_MATTERS = (AFFINITY, spread.NAME)
"""Bindings show in another order than they were decided in, and these rules may pass in one order only."""
_RECHECKED = (ANTI_AFFINITY, max_per_domain.NAME, runtime_class.NAME)
"""Broken at the binding is broken, whatever the scheduler had seen: `bind` would have refused."""
_NEVER_HELP_BY_ABSENCE = (NAMESPACES, CLAIMS, VOLUMES, STORAGE_CLASSES)


class _WithoutNominees(Overlay):
    """We cannot know which nominations the scheduler had in mind."""

    def nominees(self) -> Mapping[str, Collection[Pod]]:
        return {}


class _Breach(NamedTuple):
    reason: Reason
    keys: Collection[str]
    triggers: Collection[Trigger]


def judge_binding(pod: Pod, scene: Scene, now: float, *, scheduled: bool) -> Case | Outcome:
    """Call it as the binding shows. A pod that was created on its node skips all but anti-affinity."""
    node = scene.view.nodes.get(pod.node)
    if node is None:
        return Outcome.RACED
    view = _WithoutNominees(scene.view)
    view.remove(pod)
    doubts = unchecked(pod, view)
    broken = [
        (rule, reason)
        for rule in Placement.of(pod, view, scene.settings).rules
        if rule.refusal(node)
        for reason in rule.reasons(node)
        if reason.rule not in doubts and (scheduled or reason.rule == ANTI_AFFINITY)
    ]
    if not broken:
        return Outcome.UNCHECKED if doubts else Outcome.AGREED
    case = _Binding(pod, scene, now)
    if scene.history.whole_since >= case.pending_since:
        broken = [(rule, reason) for rule, reason in broken if reason.rule in _RECHECKED]
        if not broken:
            return Outcome.GAP
    for rule, reason in sorted(broken, key=lambda each: each[0].enforced is not Enforced.ALWAYS):
        case.weigh(rule, reason)
    return case if case.breaches else Outcome.RACED


class _Binding(Case):
    decision = Decision.BINDING

    def __init__(self, pod: Pod, scene: Scene, now: float) -> None:
        super().__init__(pod, scene, now)
        self.pending_since = scene.pending_since.get(pod.uid, now)
        self.breaches: list[_Breach] = []

    def weigh(self, rule: Rule, reason: Reason) -> None:
        """Pods come in one stream, so all that they could explain is known by now."""
        if reason.rule == UNKNOWN_NAMESPACE.rule or self._other_pods_explain(rule, reason):
            return
        self.breaches.append(_Breach(reason, set(rule.topology_keys), set(rule.triggers(rule.cycle))))

    def close(self, now: float) -> Finding | Outcome:
        changes = [
            each for each in self.scene.history.since(self.pending_since - LAG) if each.kind is not PODS
        ]
        for breach in self.breaches:
            if not any(self._explains(change, breach) for change in changes):
                rule, summary, detail, pods = breach.reason
                message = f"{summary} ({detail})" if detail else summary
                return Finding(self.decision, self.pod, self.pod.node, rule, message, pods)
        return Outcome.RACED

    def _other_pods_explain(self, rule: Rule, reason: Reason) -> bool:
        pod, view = self.pod, self.scene.view
        triggers = rule.triggers(rule.cycle) if reason.rule in _ORDER_MATTERS else ()
        selectors = [each.selector for each in triggers if isinstance(each, Arrival)]
        involved = {pod.uid, *(other.uid for other in reason.pods)}

        def counted(other: Pod) -> bool:
            return other.uid != pod.uid and any(view.namespaces.selects(each, other) for each in selectors)

        for change in self.scene.history.since(self.pending_since - LAG):
            before, after, meanwhile = change.before, change.after, change.at > self.pending_since
            if change.kind is not PODS:
                continue
            if any(map(counted, change.pods)) and (meanwhile or after is None):
                return True
            edited = before and after and (before.labels, before.requests) != (after.labels, after.requests)
            if edited and (after.uid in involved or after.node == pod.node or counted(before)):
                return True
            foreign = (
                after
                and after.node == pod.node
                and after.uid != pod.uid
                and (before is None or (not before.node and after.spec.scheduler != pod.spec.scheduler))
            )
            if foreign and meanwhile and reason.rule not in _RECHECKED:
                return True
        # The scheduler may count these as placed already.
        return bool(selectors) and any(counted(other) and not other.spec.gates for other in view.pending())

    def _explains(self, change: Change, breach: _Breach) -> bool:
        before, after = change.before, change.after
        if change.kind is NODES:
            if breach.reason.rule == spread.NAME:
                return True
            if not (before and breach.keys):
                return bool(before and before.key == self.pod.node)
            return not after or any(before.labels.get(key) != after.labels.get(key) for key in breach.keys)
        if change.kind is RUNTIME_CLASSES and change.at < self.opened:
            return False  # stock never reads the class again
        return change.is_among(breach.triggers) and bool(before or change.kind not in _NEVER_HELP_BY_ABSENCE)
