"""The pods that wait because of us. The verbs and the watch feed it; the controllers act on it."""

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence

from extender.cluster.store import Cluster
from extender.config import Settings
from extender.controllers.pending.state import Waiter, our_node, victims_terminating
from extender.controllers.pending.wake_index import Interests
from extender.model.kinds import Record
from extender.model.node import Namespace, Node
from extender.model.pod import Pod
from extender.model.priority_class import PriorityClass
from extender.model.runtime_class import RuntimeClass
from extender.scheduling.placement import Placement
from extender.scheduling.refusal import SIGNATURE

CYCLE_SECONDS = 2.0
"""A `preempt` call this soon after a refusal belongs to the same scheduling cycle."""
CACHE_LAG = 5.0
"""How long an eviction may take to show in a cache that counts as fresh."""
UNSEEN_SECONDS = 60.0
"""A refused pod that the watch has not shown by now was deleted, or never existed."""
PREEMPT_FAILED = ("preemption: Post ", "no candidate node for preemption")
"""How the scheduler reports that `preempt` could not be reached, and that it gave no victims.
Nothing that we can write makes it ask again for five minutes, so such a pod waits with us too."""


class Waitlist:
    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster = cluster
        self._settings = settings
        self._unseen: set[str] = set()
        self.waiters: dict[str, Waiter] = {}
        """By UID."""
        self.interests = Interests(cluster)
        self.on_change: Callable[[Waiter], None] = lambda _: None
        self.choosing_victims = asyncio.Lock()
        """Held from choosing victims to recording them, so that no pod gets two sets."""
        cluster.listeners.append(self._changed)

    def refused(self, pod: Pod, offered: Sequence[str]) -> None:
        if waiter := self._admit(pod):
            nodes = self._cluster.nodes
            # The cache's own strings, as thousands of waiters would each keep a request's copies.
            known = tuple(node.key for node in map(nodes.get, offered) if node)
            waiter.refused(pod, known if len(known) == len(offered) else tuple(offered), time.monotonic())
            self.on_change(waiter)

    def forget(self, uid: str) -> None:
        if self.waiters.pop(uid, None):
            self.interests.remove(uid)
            self._unseen.discard(uid)

    def forget_unseen(self) -> None:
        for uid in list(self._unseen):
            if time.monotonic() - self.waiters[uid].refused_at > UNSEEN_SECONDS:
                self.forget(uid)

    def refused_in_this_cycle(self, pod: Pod) -> Waiter | None:
        """For `preempt`, which comes once in a cycle and so uses the refusal up."""
        waiter = self.waiters.get(pod.uid)
        if waiter is None or waiter.refused_version != pod.version:
            return None
        waiter.refused_version = None
        return waiter if time.monotonic() - waiter.refused_at < CYCLE_SECONDS else None

    def has_untried_node(self, waiter: Waiter) -> bool:
        return any(waiter.fitting(Placement(waiter.pod, self._cluster, self._settings), time.monotonic()))

    def scheduler_preempts(self, pod: Pod) -> None:
        if waiter := self._admit(pod):
            waiter.scheduler_preempts_until = time.monotonic() + CACHE_LAG

    def our_victims_are_leaving(self, pod: Pod) -> bool:
        if waiter := self.waiters.get(pod.uid):
            recent = time.monotonic() - waiter.evicted_at < CACHE_LAG
            for victim in waiter.victims:
                left = self._cluster.current(victim.key, victim.uid)
                if left and (left.terminating or recent):
                    return True
        # All that a restart leaves us is the annotation.
        residents = self._cluster.occupancy.residents(our_node(pod)).values()
        return any(other.preempted and other.spec.priority < pod.spec.priority for other in residents)

    def awaits_victims(self, pod: Pod) -> bool:
        """Pods are on their way out for this one, whoever evicted them."""
        waiter = self.waiters.get(pod.uid)
        return (
            (waiter is not None and time.monotonic() < waiter.scheduler_preempts_until)
            or victims_terminating(pod, pod.nominated_node, self._cluster)
            or self.our_victims_are_leaving(pod)
        )

    def _admit(self, pod: Pod) -> Waiter | None:
        cached = self._cluster.current(pod.key, pod.uid)
        if pod.spec.scheduler not in self._settings.scheduler_names or (cached and cached.node):
            return None
        waiter = self.waiters.setdefault(pod.uid, Waiter(pod, time.monotonic()))
        waiter.pod = cached if cached and not pod.is_newer_than(cached) else pod
        self.interests.add(waiter.pod)
        (self._unseen.discard if cached else self._unseen.add)(pod.uid)
        return waiter

    def _changed(self, before: Record | None, after: Record | None) -> None:
        record = after or before
        if isinstance(record, Pod):
            self._pod_changed(
                before if isinstance(before, Pod) else None, record if after else None, record.uid
            )
        elif isinstance(record, RuntimeClass):
            self._reconsider(self.interests.of_runtime_class(record.key))
        elif isinstance(record, Node | Namespace | PriorityClass):
            self._reconsider(self.waiters)

    def _pod_changed(self, before: Pod | None, after: Pod | None, uid: str) -> None:
        if after is None or after.node or after.terminating:
            self.forget(uid)
        elif (uid in self.waiters or _bears_our_mark(after)) and (waiter := self._admit(after)):
            self.on_change(waiter)
        if not self.waiters or (before and after and _footprint(before) == _footprint(after)):
            return
        if before and (node := before.node or before.nominated_node):
            self._reconsider(self.interests.helped_by_departure(before, node))
        if after and after.node:
            self._reconsider(self.interests.helped_by_arrival(after))

    def _reconsider(self, uids: Iterable[str]) -> None:
        for uid in uids:
            self.on_change(self.waiters[uid])


def _bears_our_mark(pod: Pod) -> bool:
    failure = pod.scheduling_failure
    return SIGNATURE in failure or any(sign in failure for sign in PREEMPT_FAILED) or bool(our_node(pod))


def _footprint(pod: Pod) -> tuple[object, ...]:
    """All of a pod that bears on others."""
    return pod.node or pod.nominated_node, bool(pod.node), pod.labels, pod.spec, pod.requests, pod.terminating
