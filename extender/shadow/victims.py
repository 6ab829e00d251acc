"""Would our settings have spared this victim?"""

from extender.cluster.ledger import Ledger
from extender.model.budget import Budget
from extender.model.kinds import BUDGETS, PRIORITY_CLASSES
from extender.model.pod import Pod
from extender.scheduling.preemption.patience import ROUNDING, delay_of
from extender.scheduling.preemption.protection import SYSTEM_CRITICAL, protections
from extender.shadow.case import Case, Decision, Finding, Outcome, Scene
from extender.shadow.history import LAG

LOOK_BACK = 10.0
"""A scheduler marks its victims one request at a time, and may be throttled."""


def judge_victim(pod: Pod, scene: Scene, now: float, wall: float) -> Case | Outcome:
    """Call it when a scheduler marks the pod as a victim."""
    scene.victims = [(at, other) for at, other in scene.victims if at > now - LOOK_BACK] + [(now, pod)]
    able = [p for p in scene.view.pending() if p.spec.may_preempt and p.spec.priority > pod.spec.priority]
    # The preemptor may have found another node, or have been deleted, while its victims were being marked.
    for change in scene.history.since(now - LOOK_BACK):
        if (
            change.pods
            and (p := change.before)
            and not p.node
            and p.spec.may_preempt
            and p.spec.priority > pod.spec.priority
        ):
            able.append(p)
    return _Victim(pod, scene, now, wall, able) if able else Outcome.RACED


class _Victim(Case):
    decision = Decision.VICTIM

    def __init__(self, pod: Pod, scene: Scene, now: float, wall: float, able: list[Pod]) -> None:
        super().__init__(pod, scene, now)
        self._wall, self._able, self._earlier = wall, able, scene.victims[:-1]

    def close(self, now: float) -> Finding | Outcome:
        """The mark does not name the preemptor, so the pod must be safe from the highest that it could be."""
        pod, scene = self.pod, self.scene
        changes = list(scene.history.since(self.opened - LOOK_BACK))
        seen_there = {p.uid for each in changes for p in each.pods if pod.node in (p.node, p.nominated_node)}
        suspects = [p for p in self._able if p.uid in seen_there or p.nominated_node == pod.node]
        preemptor = max(suspects or self._able, key=lambda each: each.spec.priority)
        named = [preemptor] if len({each.uid for each in suspects}) == 1 else []
        delays = [delay_of(each, scene.view, self._wall + ROUNDING) for each in self._able]
        if all(delays) and not any(each.kind is PRIORITY_CLASSES and each.before for each in changes):
            return Finding(
                self.decision, pod, pod.node, "delay", f"its preemptor would wait {delays[0]}", named
            )
        if safe := protections([pod], preemptor, scene.view, scene.settings.preemption, self._wall):
            edits = (each for each in changes if each.kind is PRIORITY_CLASSES and each.before)
            if any(each.key == pod.spec.priority_class and each.at > self.opened - LAG for each in edits):
                return Outcome.RACED
            return Finding(
                self.decision, pod, pod.node, "protection", f"it is protected by {safe[0].reason}", named
            )
        if (
            scene.settings.preemption.disruption_budgets == "strict"
            and preemptor.spec.priority < SYSTEM_CRITICAL
        ):
            ledger = Ledger(scene.view)
            budgets = ledger.drawn_on(pod)
            overlap = len(budgets) > 1 and not any(
                each.kind is BUDGETS and not each.before for each in changes
            )
            for budget in budgets:
                if overlap or self._is_spent(budget, ledger):
                    message = f"it is protected by PodDisruptionBudget {budget.key}"
                    return Finding(self.decision, pod, pod.node, "disruptionBudget", message, named)
        return Outcome.AGREED

    def _is_spent(self, budget: Budget, ledger: Ledger) -> bool:
        """Whether each status that it had at about that time, less the victims since, forbade this one."""
        selects = self.scene.view.namespaces.selects
        earlier = [(at, other) for at, other in self._earlier if selects(budget.selector, other)]
        versions, version = [], budget
        for change in self.scene.history.since(self.opened - LOOK_BACK):
            if change.kind is BUDGETS and change.key == budget.key:
                versions.append((change.at, version))
                version = change.before
                if change.at < self.opened - LAG or version is None:
                    break
        else:
            versions.append((self.opened - LOOK_BACK, version))
        stood = [(since, each) for since, each in versions if since < self.opened + LAG]
        return bool(stood) and all(
            ledger.charges(each, self.pod)
            and ledger.allowance(each) <= sum(at > since and ledger.charges(each, pod) for at, pod in earlier)
            for since, each in stood
        )
