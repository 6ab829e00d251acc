"""The pods that are pending because of us. The verbs and the watch feed it; the controller acts on it."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from extender.controllers.context import Context
from extender.controllers.pending.state import MAX_NODES_TRIED, Event, PendingPod, Phase, State, our_node
from extender.model.kinds import KINDS, NODES, PODS, PRIORITY_CLASSES, AnyKind, Record
from extender.model.pod import NOMINATION, Pod
from extender.scheduling.choice import NodeChooser
from extender.scheduling.placement import triggers_of, unchecked
from extender.scheduling.preemption.patience import Delay, delay_of
from extender.scheduling.scheduler_message import preempt_failed, refused_by_us, skipped_filter
from extender.scheduling.triggers import Edit
from extender.scheduling.wake_index import WakeIndex
from extender.util.steps import Steps

CACHE_LAG = 5.0
"""How long an eviction may take to show in a cache that counts as fresh."""
UNSEEN_SECONDS = 60.0
"""A refused pod that the watch has not shown by now was deleted, or never existed."""


class PendingPods:
    def __init__(self, context: Context, held_back: Callable[[Pod], bool] = lambda _: False) -> None:
        self.held_back = held_back
        """`filter` would refuse the pod until a related pod's node shows."""
        self._store = store = context.store
        self._settings = context.settings
        self._now = context.clock.now
        self._unseen: dict[str, float] = {}
        self.entries: dict[str, PendingPod] = {}
        """By UID."""
        self.wake_index = WakeIndex(store.namespaces)
        self.chooser = NodeChooser(store, context.settings)
        self.on_change: Callable[[PendingPod], None] = lambda _: None
        self.choosing_victims = asyncio.Lock()
        """Held from choosing victims to recording them, so that no pod gets two sets."""
        store.subscribe(PODS, self._pod_changed)
        store.subscribe(NODES, lambda _before, _after: self._trigger(self.entries))
        for kind in KINDS:
            if kind not in (PODS, NODES):
                store.subscribe(kind, partial(self._edited, kind))

    def refused(self, pod: Pod, offered: Sequence[str]) -> PendingPod | None:
        """`filter` refused every node offered. Returns the pod's entry, if it is ours to look after."""
        if entry := self._admit(pod):
            # The cache's own strings, as thousands of entries would each keep a request's copies.
            known = tuple(node.key for node in map(self._store.nodes.get, offered) if node)
            entry.refused(pod, known if len(known) == len(offered) else tuple(offered), self._now())
            self.on_change(entry)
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
            self.on_change(entry)

    def preempt_called(self, pod: Pod, proposed: Collection[str]) -> PendingPod | None:
        """Returns the pod's entry if `filter` refused it in this cycle.

        The pod's version cannot tell, as the scheduler reads the pod again before it calls.
        """
        if not (entry := self._admit(pod)):
            return None
        entry.evidence.proposed = tuple(proposed)
        same_cycle, entry.evidence.offer.awaits_preempt = entry.evidence.offer.awaits_preempt, False
        entry.searched_at = None
        self.on_change(entry)
        return entry if same_cycle else None

    def granted(self, pod: Pod, nodes: Iterable[str]) -> None:
        """`preempt` gave the scheduler victims on these nodes."""
        if entry := self.entries.get(pod.uid):
            if entry.state is State.EVICTING:  # its victims have gone, or the verb would have held back
                entry.step(Event.LAPSED, self._now())
            entry.step(Event.GRANTED, self._now())
            entry.evidence.misprobes.forgive(nodes)
            self.on_change(entry)

    def find_node(self, entry: PendingPod, *, sample: int = 0) -> Steps[str | None]:
        """The best node that fits the pod, of those that the scheduler might accept."""
        evidence = entry.evidence
        failed = evidence.misfits.failed(self._now())
        names = list(evidence.offer.nodes) if self.trusts_only_offer(entry) else self.scope(entry)
        # Stock would have counted the pods that were woken just before this one.
        woken = [
            e.pod.on(e.phase.node) for e in self.entries.values() if e.state is State.WOKEN and e is not entry
        ]
        among = [name for name in names if name not in failed] if failed else names
        found = yield from self.chooser.choose(entry.pod, among, sample=sample, assumed=woken)
        return found.node

    def delay(self, pod: Pod, now: float) -> Delay | None:
        """How long it may not evict."""
        if entry := self.entries.get(pod.uid):
            return delay_of(entry.pod, self._store, now, was_held_up=entry.was_held_up)
        return delay_of(pod, self._store, now)

    def trusts_only_offer(self, entry: PendingPod) -> bool:
        """The scheduler knows more than we do, so a node that it did not offer is not worth a try."""
        evidence = entry.evidence
        saw_all_nodes = evidence.offer.complete or skipped_filter(entry.pod.scheduling_failure)
        if saw_all_nodes and (evidence.unmodelled or unchecked(entry.pod, self._store)):
            return True
        return len(evidence.misfits.failed(self._now())) >= MAX_NODES_TRIED

    def scope(self, entry: PendingPod) -> list[str]:
        """The nodes worth looking at."""
        since = entry.searched_at
        return list(self._store.nodes) if since is None else self._store.changed_nodes(since)

    def our_victims_are_leaving(self, pod: Pod) -> bool:
        entry = self.entries.get(pod.uid)
        if entry and entry.state is State.EVICTING:
            recent = self._now() - entry.phase.since < CACHE_LAG
            for victim in entry.phase.victims:
                left = self._store.current(victim.key, victim.uid)
                if left and (left.terminating or recent):
                    return True
        return self._has_victims_on(pod, our_node(pod))  # all that a restart leaves us is the annotation

    def awaits_victims(self, pod: Pod) -> bool:
        """Pods are on their way out for this one, whoever evicted them."""
        entry = self.entries.get(pod.uid)
        if entry and entry.state is State.PREEMPTING and self._now() - entry.phase.since < CACHE_LAG:
            return True
        return self._has_victims_on(pod, pod.nominated_node) or self.our_victims_are_leaving(pod)

    def forget_unseen(self) -> None:
        for uid, since in list(self._unseen.items()):
            if self._now() - since > UNSEEN_SECONDS:
                self._forget(uid)

    def _has_victims_on(self, pod: Pod, node: str) -> bool:
        """As for the scheduler, a pod that terminates for any other reason is nobody's victim."""
        residents = self._store.residents(node).values()
        return any(other.preempted and other.spec.priority < pod.spec.priority for other in residents)

    def _admit(self, pod: Pod) -> PendingPod | None:
        cached = self._store.current(pod.key, pod.uid)
        if pod.spec.scheduler not in self._settings.scheduler_names or (cached and cached.node):
            return None
        newest = cached if cached and not pod.is_newer_than(cached) else pod
        entry = self.entries.get(pod.uid)
        if entry is None or entry.pod.likeness != newest.likeness:
            self.wake_index.add(
                newest, triggers_of(newest, self._store, self._settings) | {Edit(PRIORITY_CLASSES)}
            )
        if entry is None:
            entry = self.entries[pod.uid] = PendingPod(newest, Phase(State.WAITING, self._now()))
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
            self._unseen.pop(uid, None)
            if not self.entries:
                self.chooser.verdicts.clear()

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if after and not (after.node or after.terminating):
            if (after.uid in self.entries or _bears_our_mark(after)) and (entry := self._admit(after)):
                self.on_change(entry)
        elif pod := after or before:
            self._forget(pod.uid)
        if not self.entries or (before and after and before.footprint == after.footprint):
            return
        if before and (node := before.node or before.nominated_node):
            self._trigger(self.wake_index.helped_by_departure(before))
            for uid in self.wake_index.helped_by_room_on(node):
                self.on_change(self.entries[uid])
        if after and after.node:
            self._trigger(self.wake_index.helped_by_arrival(after))

    def _edited(self, kind: AnyKind, before: Record | None, after: Record | None) -> None:
        if self.entries:
            record = after or before
            self._trigger(self.wake_index.helped_by_edit(kind, record.key) if record else self.entries)

    def _trigger(self, uids: Iterable[str]) -> None:
        for entry in map(self.entries.__getitem__, uids):
            entry.searched_at = None
            entry.triggered_at = self._store.revision
            self.on_change(entry)


def _bears_our_mark(pod: Pod) -> bool:
    """Nothing that we can write makes the scheduler call `preempt` again soon, so such a pod is ours too."""
    failure = pod.scheduling_failure
    return refused_by_us(failure) or preempt_failed(failure) or NOMINATION in pod.annotations
