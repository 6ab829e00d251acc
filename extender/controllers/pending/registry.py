"""The pods that are pending because of us. The verbs and the watch feed it; the controller acts on it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from extender.config import PROBE_SCHEDULER, Settings
from extender.controllers.context import Context
from extender.controllers.pending.places import Places
from extender.controllers.pending.state import Event, PendingPod, Phase, State
from extender.model.kinds import KINDS, NODES, PODS, PRIORITY_CLASSES, AnyKind, Record
from extender.model.pod import NOMINATION, Pod
from extender.scheduling.placement import triggers_of
from extender.scheduling.scheduler_message import filter_failed, left_to_us, was_gated
from extender.scheduling.triggers import Edit
from extender.scheduling.wake_index import WakeIndex

UNSEEN_SECONDS = 60.0
"""A refused pod that the watch has not shown by now was deleted, or never existed."""


class PendingPods:
    def __init__(
        self, context: Context, awaits_related: Callable[[Pod, Settings], bool] = lambda *_: False
    ) -> None:
        self.awaits_related = awaits_related
        """`filter` would refuse the pod until a related pod's node shows."""
        self._store = store = context.store
        self._settings = context.settings
        self._now, self._wall = context.clock.now, context.clock.wall
        self._unseen: dict[str, float] = {}
        self.entries: dict[str, PendingPod] = {}
        """By UID."""
        self.wake_index = WakeIndex(store.namespaces)
        self.places = Places(context)
        self.chooser, self.victims = self.places.chooser, self.places.victims
        self.on_change: Callable[[PendingPod], None] = lambda _: None
        store.subscribe(PODS, self._pod_changed)
        store.subscribe(NODES, lambda _before, _after: self._trigger(self.entries))
        for kind in KINDS:
            if kind not in (PODS, NODES):
                store.subscribe(kind, partial(self._edited, kind))

    def settings_of(self, entry: PendingPod) -> Settings:
        """In the pod's own mode, for telling our rules from the scheduler's."""
        return self._settings.in_full_mode() if entry.full_mode else self._settings

    def refused(self, pod: Pod, offered: Sequence[str], *, full_mode: bool) -> PendingPod | None:
        """`filter` refused every node offered. Returns the pod's entry, unless it is placed or made up."""
        if entry := self._admit(pod):
            entry.full_mode = full_mode
            # The cache's own strings, as thousands of entries would each keep a request's copies.
            known = tuple(node.key for node in map(self._store.nodes.get, offered) if node)
            entry.refused(pod, known if len(known) == len(offered) else tuple(offered), self._now())
            self._changed(entry)
        return entry

    def probed_node(self, pod: Pod) -> str:
        """The node that we woke the pod to ask about, if this cycle is the answer."""
        entry = self.entries.get(pod.uid)
        return entry.phase.node if entry and entry.state is State.PROBING and entry.answers_us(pod) else ""

    def passed(self, pod: Pod) -> None:
        if entry := self.entries.get(pod.uid):
            # The attempt is kept: another extender, or a later step of the cycle, may still fail the pod.
            node, token = (entry.phase.node, entry.phase.token) if entry.answers_us(pod) else ("", "")
            entry.step(Event.PASSED, self._now(), node, token)
            entry.evidence.offer.awaits_preempt = False
            self.places.release(pod.uid)
            self.on_change(entry)

    def preempt_called(
        self, pod: Pod, proposed: Collection[str], *, full_mode: bool
    ) -> tuple[PendingPod | None, bool]:
        """Returns the pod's entry, and whether `filter` refused it in this cycle.

        The pod's version cannot tell, as the scheduler reads the pod again before it calls.
        """
        if not (entry := self._admit(pod)):
            return None, False
        entry.full_mode, entry.evidence.proposed = full_mode, tuple(proposed)
        same_cycle, entry.evidence.offer.awaits_preempt = entry.evidence.offer.awaits_preempt, False
        entry.searched_at = None
        self.victims.preempt_called(entry, pod, entry.evidence.offer.nodes if same_cycle else ())
        self._changed(entry)
        return entry, same_cycle

    def sweep(self) -> None:
        """Let go of what time alone has made useless."""
        for uid, since in list(self._unseen.items()):
            if self._now() - since > UNSEEN_SECONDS:
                self._forget(uid)
        self.places.release_overdue()
        self.victims.forget_old()

    def _admit(self, pod: Pod) -> PendingPod | None:
        cached = self._store.watched(pod.key, pod.uid)
        if pod.uid in self._store.reservations or (cached and cached.node):
            return None
        if pod.spec.scheduler == PROBE_SCHEDULER:
            return None
        newest = cached if cached and not pod.is_newer_than(cached) else pod
        entry = self.entries.get(pod.uid)
        if entry is None or entry.pod.likeness != newest.likeness:
            self.wake_index.add(
                newest, triggers_of(newest, self._store, self._settings) | {Edit(PRIORITY_CLASSES)}
            )
        if entry is None:
            entry = self.entries[pod.uid] = PendingPod(newest, Phase(State.WAITING, self._now()))
            if was_gated(pod.scheduling_failure):
                entry.ungated_at = self._wall()
            else:
                entry.tried_unseen = bool(pod.scheduling_failure)
        entry.update(newest)
        entry.was_held_up |= any(p.scheduling_failure and not p.unschedulable for p in (pod, newest))
        if cached:
            self._unseen.pop(pod.uid, None)
        else:
            self._unseen[pod.uid] = self._now()
        return entry

    def _forget(self, uid: str) -> None:
        if self.entries.pop(uid, None):
            self.wake_index.remove(uid)
            self.places.forget(uid)
            self._unseen.pop(uid, None)
            if not self.entries:
                self.chooser.verdicts.clear()

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if after and not (after.node or after.terminating):
            watched = self._store.watched(after.key, after.uid)  # without the room that we keep for it
            known = self.entries.get(after.uid)
            is_news = watched is not known.pod if known else self._bears_our_mark(after)
            if watched and is_news and (entry := self._admit(watched)):
                self._changed(entry)
        elif pod := after or before:
            self._forget(pod.uid)
        if not self.entries or (before and after and before.footprint == after.footprint):
            return
        if before and (node := before.node or before.nominated_node):
            self._trigger(self.wake_index.helped_by_departure(before))
            for uid in self.wake_index.helped_by_room_on(node):
                self.places.may_have_opened(self.entries[uid])
                self.on_change(self.entries[uid])
        if after and after.node:
            self._trigger(self.wake_index.helped_by_arrival(after))
        for rival in self._store.nominees().get(after.node or after.nominated_node, ()) if after else ():
            if entry := self.entries.get(rival.uid):
                self.on_change(entry)

    def _edited(self, kind: AnyKind, before: Record | None, after: Record | None) -> None:
        if self.entries:
            record = after or before
            self._trigger(self.wake_index.helped_by_edit(kind, record.key) if record else self.entries)

    def _trigger(self, uids: Iterable[str]) -> None:
        for entry in map(self.entries.__getitem__, uids):
            entry.searched_at = None
            entry.triggered_at = self._store.revision
            self._changed(entry)

    def _changed(self, entry: PendingPod) -> None:
        if entry.searched_at is None:
            self.places.may_have_opened(entry)
        self.on_change(entry)

    def _bears_our_mark(self, pod: Pod) -> bool:
        """Another installation leaves the same marks, so without a call we go by the scheduler's name."""
        failure = pod.scheduling_failure
        marked = left_to_us(failure) or filter_failed(failure) or NOMINATION in pod.annotations
        return marked and pod.spec.scheduler in self._settings.scheduler_names
