"""Would we have placed this pod, which its scheduler found no node for?"""

from extender.cluster.view import View
from extender.model.kinds import CLAIMS, NODES, PODS, RUNTIME_CLASSES
from extender.model.pod import Pod
from extender.model.spec import DEFAULT_SCHEDULER
from extender.scheduling.placement import Concerns, Placement, triggers_of, unchecked
from extender.scheduling.scheduler_message import found_no_node, unmodelled_reasons
from extender.shadow.case import SETTLE, Case, Decision, Finding, Outcome, Scene
from extender.shadow.history import LAG, Change
from extender.util.steps import result_of

MAX_BACKOFF = 10.0
"""The scheduler's default. A pod's backoff doubles from a second, so it is never much more than its age."""
GIVE_UP_AFTER = 60.0


def is_left(pod: Pod) -> bool:
    """Whether the scheduler found no node for the pod, and is doing nothing more about it."""
    return pod.unschedulable and not (pod.node or pod.nominated_node or pod.terminating or pod.spec.gates)


def judge_unschedulable(pod: Pod, scene: Scene, now: float, wall: float, *, fresh: bool) -> Case | Outcome:
    """`fresh`: the scheduler has only just marked the pod as unschedulable."""
    if not is_left(pod):
        return Outcome.AGREED
    if result_of(scene.chooser.choose(pod, sample=1)).node is None:
        scene.waiting.add(pod)
        return Outcome.AGREED
    message = pod.scheduling_failure
    readable = pod.spec.scheduler == DEFAULT_SCHEDULER or found_no_node(message)
    if unchecked(pod, scene.view) or unmodelled_reasons(message) or not readable:
        return Outcome.UNCHECKED
    created = min(now - (wall - pod.created_at), scene.pending_since.get(pod.uid, now))
    return _Unschedulable(pod, scene, now, created, now - (LAG if fresh else MAX_BACKOFF))


def judge_again(pod: Pod, scene: Scene, now: float, wall: float) -> Case | None:
    """A case if the pod has come to fit since the scheduler last tried it."""
    case = judge_unschedulable(pod, scene, now, wall, fresh=False)
    if not isinstance(case, Case):
        return None
    case.is_second_look = True
    case.due += _backoff(wall - pod.created_at)
    return case


def _backoff(age: float) -> float:
    return min(MAX_BACKOFF, max(age, 0) + 1)


class _Unschedulable(Case):
    """A finding once a node has fitted, undisturbed, for longer than the scheduler takes to try again."""

    decision = Decision.UNSCHEDULABLE

    def __init__(self, pod: Pod, scene: Scene, now: float, created: float, since: float) -> None:
        super().__init__(pod, scene, now)
        self._created, self._since = created, since
        self._unseen = scene.history.complete_since >= scene.pending_since.get(pod.uid, now)

    def close(self, now: float) -> Finding | Outcome | None:
        scene = self.scene
        pod = scene.view.current(self.pod.key, self.pod.uid)
        if pod is None or not is_left(pod):
            return Outcome.AGREED if pod and (pod.node or pod.nominated_node) else Outcome.RACED
        node = result_of(scene.chooser.choose(pod)).node
        if node is None or _chosen_for(pod, scene.view) - {""}:  # it has a node, and waits for its volume
            return Outcome.RACED
        placement = Placement.of(pod, scene.view, scene.settings)
        disturbed = self._last_disturbed(placement, node)
        self.due = now + SETTLE if self._has_rivals(placement, node, now) else 0
        if disturbed is not None:
            self.due = max(self.due, disturbed + _backoff(disturbed - self._created) + SETTLE)
        if self.due <= now:
            return Finding(self.decision, pod, node, None, f"the scheduler said: {pod.scheduling_failure}")
        return Outcome.RACED if self.due > self.opened + GIVE_UP_AFTER else None

    def _last_disturbed(self, placement: Placement, node: str) -> float | None:
        pod, scene = placement.cycle.pod, self.scene
        view, settings, keys = scene.view, scene.settings, placement.topology_keys
        triggers, concerns = triggers_of(pod, view, settings), Concerns(pod, view, settings)

        def disturbs(change: Change) -> bool:
            if change.kind is NODES:
                return bool(keys) or change.key == node
            if change.kind is not PODS:
                return change.kind is not RUNTIME_CLASSES and change.is_among(triggers)
            if change.key == pod.key:
                before, after = change.before, change.after
                return bool(
                    before
                    and after
                    and (before.likeness, before.footprint) != (after.likeness, after.footprint)
                )
            return any(
                node in (other.node, other.nominated_node)
                or (change.after is None and not other.node)  # the scheduler may have counted it as placed
                or not set(other.claims).isdisjoint(pod.claims)
                or concerns.shares_rule_with(Concerns(other, view, settings))
                for other in change.pods
            )

        last = next((change.at for change in scene.history.since(self._since) if disturbs(change)), None)
        complete_since = scene.history.complete_since
        if complete_since > self.opened or (self._unseen and complete_since > self._since):
            return max(last or complete_since, complete_since)
        return last

    def _has_rivals(self, placement: Placement, node: str, now: float) -> bool:
        """Whether the scheduler is busy with other pods, or counts one as placed while it awaits volumes."""
        pod, scene = placement.cycle.pod, self.scene
        for other in scene.view.pending():
            if other.uid == pod.uid or other.spec.scheduler != pod.spec.scheduler:
                continue
            if (
                other.spec.gates
                or other.terminating
                or scene.pending_since.get(other.uid, now) > now - SETTLE
            ):
                continue
            chosen = _chosen_for(other, scene.view)
            if chosen - {""}:
                if node in chosen or placement.topology_keys:
                    return True
            elif not other.unschedulable or (
                (chosen or other.device_claims)
                and Placement.of(other, scene.view, scene.settings).feasible([node])
            ):
                return True
        return False


def _chosen_for(pod: Pod, view: View) -> set[str]:
    """The node that the scheduler has selected for each unbound claim, or an empty name."""
    claims = map(view.table(CLAIMS).get, pod.claims)
    return {claim.selected_node for claim in claims if claim and not claim.bound}
