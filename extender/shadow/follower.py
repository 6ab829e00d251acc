"""Turns changes of pods into decisions, and counts how each was judged."""

from collections import Counter
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from extender.cluster.store import Store
from extender.config import Settings, kinds_needed
from extender.model.kinds import PODS, RUNTIME_CLASSES, AnyKind
from extender.model.pod import Pod
from extender.scheduling.choice import NodeChooser
from extender.scheduling.wake_index import WaitingPods
from extender.shadow.bindings import judge_binding
from extender.shadow.case import FINDINGS, Case, Decision, Finding, Outcome, Scene
from extender.shadow.history import Change, History
from extender.shadow.unschedulable import is_left, judge_again, judge_unschedulable
from extender.shadow.victims import judge_victim
from extender.util import metrics
from extender.util.clock import Clock

STALE_AFTER = 30.0
"""A case is given up if the watches have not caught up with it by then."""
LOOK_AGAIN_EVERY = 5.0


class ListedStore(Store):
    """A store that knows which kinds are being listed again. Their changes then arrive in no order."""

    def __init__(self) -> None:
        super().__init__()
        self.relisting: set[AnyKind] = set()

    def begin_relist(self, kind: AnyKind, version: int) -> None:
        self.relisting.add(kind)
        super().begin_relist(kind, version)

    def observe(self, kind: AnyKind, version: int) -> None:
        self.relisting.discard(kind)
        super().observe(kind, version)


class Follower:
    """Make it once the store is filled. With no `schedulers`, it follows all."""

    def __init__(
        self,
        store: ListedStore,
        settings: Settings,
        clock: Clock,
        schedulers: Collection[str],
        on_finding: Callable[[Finding], None],
    ) -> None:
        self._store, self._clock, self._schedulers, self._on_finding = store, clock, schedulers, on_finding
        settings, now = settings.in_full_mode(), clock.now()
        chooser = NodeChooser(store, settings, warms_up=False)
        self._scene = Scene(store, settings, History(now), chooser, WaitingPods(store, settings))
        self._cases: dict[tuple[Decision, str], Case] = {}
        self._reported: set[str] = set()
        """The pending pods that we would have placed."""
        self._woken: list[list[Pod]] = []
        """The pods still to be looked at again in this round, in sets of replicas."""
        self._next_round, self._round_revision = 0.0, store.revision
        self.counts: Counter[tuple[Decision, Outcome]] = Counter()
        for decision in Decision:
            for outcome in Outcome:
                metrics.SHADOW_DECISIONS.labels(decision, outcome)
        self._scene.pending_since = {pod.uid: now for pod in store.pending()}
        for pod in filter(is_left, store.pending()):
            self._judge_unschedulable(pod, fresh=False)
        for kind in kinds_needed(settings):
            store.subscribe(kind, partial(self._changed, kind))

    @property
    def waiting(self) -> bool:
        return bool(self._cases)

    def close_cases(self, confirmed_at: float) -> None:
        """Every watch has delivered the changes from before `confirmed_at`."""
        now = self._clock.now()
        for key, case in list(self._cases.items()):
            result: Finding | Outcome | None = None
            if case.due <= now and case.opened < confirmed_at:
                result = case.close(now)
            elif confirmed_at <= case.opened < now - STALE_AFTER:
                result = Outcome.GAP
            if result is not None:
                self._close(key, result)

    def look_again(self) -> None:
        """Judge the unschedulable pods that a change may have helped, as a scheduler can fail to wake them.

        One set of replicas a call, so that thousands of pending pods never delay the watches.
        """
        store, scene, now = self._store, self._scene, self._clock.now()
        if not self._woken and now >= self._next_round and store.revision != self._round_revision:
            alike: dict[object, list[Pod]] = {}
            for pod in filter(is_left, store.pending()):
                alike.setdefault(pod.likeness, []).append(pod)
            self._woken = [pods for pods in alike.values() if not any(p.uid in scene.waiting for p in pods)]
            self._next_round, self._round_revision = now + LOOK_AGAIN_EVERY, store.revision
        for seen in self._woken.pop() if self._woken else ():
            current = store.current(seen.key, seen.uid)
            if current and is_left(current) and self._may_judge(current):
                if (case := judge_again(current, scene, now, self._clock.wall())) is None:
                    break
                self._open(case.decision, case)

    def give_up(self) -> None:
        for key in list(self._cases):
            self._close(key, Outcome.GAP)

    def _changed(self, kind: AnyKind, before: Any, after: Any) -> None:
        now, history = self._clock.now(), self._scene.history
        if kind in self._store.relisting or not (before or after):
            history.complete_since = now
        if kind is PODS:
            self._pod_changed(before, after, now)
            return
        history.add(Change(now, kind, before, after))
        if kind is RUNTIME_CLASSES and after:  # stock does not look again, and we would
            for pod in filter(is_left, self._store.pending()):
                if pod.spec.runtime_class == after.key:
                    self._judge_unschedulable(pod, fresh=False)

    def _pod_changed(self, before: Pod | None, after: Pod | None, now: float) -> None:
        scene = self._scene
        if after and not after.node:
            scene.pending_since.setdefault(after.uid, now)
        if after and self._follows(after):
            self._decided(before, after, now)
        if not (
            before
            and after
            and before.footprint == after.footprint
            and (after.node or before.likeness == after.likeness)
        ):
            scene.history.add(Change(now, PODS, before, after))
        if before and (after is None or after.node):
            scene.pending_since.pop(before.uid, None)
            self._reported.discard(before.uid)

    def _decided(self, before: Pod | None, pod: Pod, now: float) -> None:
        scene, listed = self._scene, PODS in self._store.relisting
        if pod.node and not (before and before.node) and pod.owner_kind != "Node":
            result = Outcome.GAP if listed else judge_binding(pod, scene, now, scheduled=before is not None)
            self._open(Decision.BINDING, result)
        if pod.victim and not (before and before.victim):
            self._open(
                Decision.VICTIM, Outcome.GAP if listed else judge_victim(pod, scene, now, self._clock.wall())
            )
        said_before = before and before.unschedulable and before.scheduling_failure == pod.scheduling_failure
        if pod.unschedulable and not pod.node and not said_before:
            if listed:
                self._count(Decision.UNSCHEDULABLE, Outcome.GAP)
            else:
                self._judge_unschedulable(pod, fresh=True)

    def _follows(self, pod: Pod) -> bool:
        return not self._schedulers or pod.spec.scheduler in self._schedulers

    def _may_judge(self, pod: Pod) -> bool:
        is_open = (Decision.UNSCHEDULABLE, pod.uid) in self._cases
        return self._follows(pod) and pod.uid not in self._reported and not is_open

    def _judge_unschedulable(self, pod: Pod, *, fresh: bool) -> None:
        decision, clock = Decision.UNSCHEDULABLE, self._clock
        if (case := self._cases.get((decision, pod.uid))) and case.is_second_look:
            del self._cases[decision, pod.uid]
        if self._may_judge(pod):
            self._open(
                decision, judge_unschedulable(pod, self._scene, clock.now(), clock.wall(), fresh=fresh)
            )

    def _open(self, decision: Decision, result: Case | Outcome) -> None:
        if isinstance(result, Case):
            self._cases[decision, result.pod.uid] = result
        else:
            self._count(decision, result)

    def _close(self, key: tuple[Decision, str], result: Finding | Outcome) -> None:
        case = self._cases.pop(key)
        if isinstance(result, Finding) or not case.is_second_look:
            self._count(case.decision, result)

    def _count(self, decision: Decision, result: Finding | Outcome) -> None:
        if isinstance(result, Finding):
            if decision is Decision.UNSCHEDULABLE:
                self._reported.add(result.pod.uid)
            metrics.SHADOW_FINDINGS.labels(FINDINGS[decision], result.rule or "").inc()
            self._on_finding(result)
            result = Outcome.DISAGREED
        self.counts[decision, result] += 1
        metrics.SHADOW_DECISIONS.labels(decision, result).inc()
