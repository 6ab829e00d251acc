"""Would we have refused this binding?"""

from extender.model.kinds import CLAIMS, NAMESPACES, NODES, PODS, RUNTIME_CLASSES, STORAGE_CLASSES, VOLUMES
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, unchecked
from extender.scheduling.rule import Cycle, Enforced, Reason, Rule
from extender.scheduling.triggers import Arrival
from extender.shadow.case import Case, Decision, Finding, Outcome, Scene
from extender.shadow.history import LAG, Change

_NEVER_HELP_BY_ABSENCE = (NAMESPACES, CLAIMS, VOLUMES, STORAGE_CLASSES)
"""A scheduler that had yet to see a new one of these would not have passed more nodes."""


class _Breach:
    """A rule that the binding broke. It copies what it needs of the rule, which is soon out of date."""

    def __init__(self, rule: Rule, reason: Reason, *, uncertain: bool) -> None:
        self.reason, self.uncertain = reason, uncertain
        self.topology_keys, self.compares_nodes = set(rule.topology_keys), rule.compares_nodes
        self.triggers = set(rule.triggers(rule.cycle))
        arrivals = () if reason.rule in rule.symmetric else self.triggers
        self.awaited = [each.selector for each in arrivals if isinstance(each, Arrival)]
        """Pods whose arrival can meet the rule. Their bindings may show after one that relied on them."""
        self.rechecked = rule.enforced is Enforced.ALWAYS and not (self.awaited or uncertain)
        """Our `bind` would have refused it, whatever the scheduler had seen."""


def judge_binding(pod: Pod, scene: Scene, now: float, *, scheduled: bool) -> Case | Outcome:
    """Call it as the binding shows. A pod that was created on its node answers only to symmetric rules."""
    node = scene.view.nodes.get(pod.node)
    if node is None:
        return Outcome.RACED
    # We cannot know which nominations the scheduler had in mind.
    cycle = Cycle.in_hindsight(pod, scene.view, scene.settings)
    doubts, rules = unchecked(pod, cycle.view), Placement.of(pod, cycle.view, scene.settings).rules
    broken = [
        _Breach(rule, reason, uncertain=refusal.uncertain)
        for rule in sorted(rules, key=lambda rule: rule.enforced is not Enforced.ALWAYS)
        if (refusal := rule.refusal(node))
        for reason in rule.reasons(node)
        if reason.rule not in doubts and (scheduled or reason.rule in rule.symmetric)
    ]
    if not broken:
        return Outcome.UNCHECKED if doubts else Outcome.AGREED
    case = _Binding(pod, scene, now)
    if scene.history.complete_since >= case.pending_since:
        broken = [each for each in broken if each.rechecked]
        if not broken:
            return Outcome.GAP
    case.breaches = [each for each in broken if not (each.uncertain or case.other_pods_explain(each))]
    return case if case.breaches else Outcome.RACED


class _Binding(Case):
    decision = Decision.BINDING

    def __init__(self, pod: Pod, scene: Scene, now: float) -> None:
        super().__init__(pod, scene, now)
        self.pending_since = scene.pending_since.get(pod.uid, now)
        self.breaches: list[_Breach] = []

    def close(self, now: float) -> Finding | Outcome:
        changes = [
            each for each in self.scene.history.since(self.pending_since - LAG) if each.kind is not PODS
        ]
        for breach in self.breaches:
            if not any(self._explains(change, breach) for change in changes):
                pod, reason = self.pod, breach.reason
                return Finding(self.decision, pod, pod.node, reason.rule, reason.message, reason.pods)
        return Outcome.RACED

    def other_pods_explain(self, breach: _Breach) -> bool:
        """It can be asked at once: pods come in one watch, so their earlier changes have all arrived."""
        pod, view, selectors = self.pod, self.scene.view, breach.awaited
        involved = {pod.uid, *(other.uid for other in breach.reason.pods)}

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
            if foreign and meanwhile and not breach.rechecked:
                return True
        # The scheduler may count these as placed already.
        return bool(selectors) and any(counted(other) and not other.spec.gates for other in view.pending())

    def _explains(self, change: Change, breach: _Breach) -> bool:
        before, after = change.before, change.after
        if change.kind is NODES:
            if breach.compares_nodes:
                return True
            if not (before and (keys := breach.topology_keys)):
                return bool(before and before.key == self.pod.node)
            return not after or any(before.labels.get(key) != after.labels.get(key) for key in keys)
        if change.kind is RUNTIME_CLASSES and change.at < self.opened:
            return False  # stock never reads the class again
        return change.is_among(breach.triggers) and bool(before or change.kind not in _NEVER_HELP_BY_ABSENCE)
