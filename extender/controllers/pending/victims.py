"""Whether victims are on their way out for a pod, and which node it should be nominated to meanwhile.

The nomination cannot be the record of that: it shows late, and any failed call to us erases it. So we
remember what we granted. After a restart we go by the victims' own status, which no tenant can write.
"""

import asyncio
from collections.abc import Callable, Collection, Iterable, Iterator
from math import inf
from typing import NamedTuple

from extender.cluster.index.counts import file_under
from extender.cluster.reservations import WRITE_TIMEOUT
from extender.cluster.view import View
from extender.controllers.context import Context
from extender.controllers.pending.state import PendingPod, Preemption, has_foreign_nomination, our_node
from extender.model.kinds import PODS
from extender.model.pod import Pod
from extender.scheduling.placement import Placement, unchecked
from extender.scheduling.preemption.nomination import Prospect, prospect_on
from extender.scheduling.preemption.victims import Eviction

CACHE_LAG = 5.0
"""How long a write may take to show in a cache that counts as fresh."""
CLOCK_SKEW = 1.0
"""Between the API server, which dates a pod, and the scheduler, which dates a victim."""
CHOICE_SECONDS = 0.5
"""The scheduler writes a nomination before its next cycle, so only our watch has to catch up."""
MAX_NODES_RECALLED = 64
MAX_RESTORED = 5
"""A scheduler that erases a nomination this often knows something against the node."""


class Awaited(NamedTuple):
    nomination: str
    """Empty if the node could not take the pod as things stand."""


class Victims:
    def __init__(self, context: Context, settled_view: Callable[[], View]) -> None:
        """`settled_view` leaves out the places that are kept for a moment."""
        self._context = context
        self._store, self._now = context.store, context.clock.now
        self._settled_view = settled_view
        self._leaving: dict[str, set[str]] = {}
        """By node, the UIDs of the victims that are terminating."""
        self._granted: dict[str, Preemption] = {}
        """By the preemptor's UID, until no victim can still be about to show."""
        self._unchosen: dict[str, tuple[asyncio.Event, float]] = {}
        """Those of them whose nomination has yet to show. Each has an event for that, and a deadline."""
        self.choosing = asyncio.Lock()
        """Held from asking `awaited` to recording a new set."""
        for pod in self._store.pods.values():
            self._pod_changed(None, pod)
        self._store.subscribe(PODS, self._pod_changed)

    def record(self, entry: PendingPod, alternatives: Iterable[Eviction], *, ours: bool = False) -> None:
        """The scheduler, or we, will now evict one of these sets."""
        if self._context.live:
            granted = {each.node: each.victims for each in alternatives}
            node = next(iter(granted)) if len(granted) == 1 else ""
            entry.preemption = Preemption(granted, inf if ours else self._now(), node)
            entry.evidence.misprobes.forgive(granted)
            self._granted[entry.pod.uid] = entry.preemption
            if not ours and entry.pod.nominated_node not in granted:
                self._unchosen[entry.pod.uid] = asyncio.Event(), self._now() + CHOICE_SECONDS

    async def wait_for_nominations(self) -> None:
        """The scheduler already counts the last preemptor on its node. So must we, to judge the next pod."""
        for shown, deadline in list(self._unchosen.values()):
            if deadline > self._now():
                await self._context.clock.wait(shown, deadline - self._now())

    def forget_old(self) -> None:
        for uid, preemption in list(self._granted.items()):
            if self._now() - preemption.granted_at > WRITE_TIMEOUT + CACHE_LAG:
                del self._granted[uid]
                self._unchosen.pop(uid, None)
                preemption.granted = {}

    def awaited(self, entry: PendingPod) -> Awaited | None:
        """None if no victims are leaving for the pod, so that it may have new ones."""
        pod, preemption = entry.pod, entry.preemption
        if not (self._leaving or preemption.granted):
            return None
        schedulers_node = pod.nominated_node if has_foreign_nomination(pod) else ""
        for node in dict.fromkeys(filter(None, (preemption.node, schedulers_node))):
            if awaited := self._awaited_on(node, entry):
                return awaited
        if not preemption.node and self.may_yet_show(entry):
            return Awaited(pod.nominated_node)  # the scheduler's choice of node has yet to show
        if node := self._recall(entry):
            preemption.move_to(node)
            return Awaited(node)
        return None

    def may_yet_show(self, entry: PendingPod) -> bool:
        """Some victim that we granted is not terminating, and it is too early to give up on that."""
        preemption = entry.preemption
        nodes = [preemption.node] if preemption.node else preemption.granted
        return any(self._condemned(node, entry) for node in nodes)

    def just_left(self, entry: PendingPod) -> bool:
        """Whether the victims left so recently that the scheduler's cache may still have them."""
        recent = self._now() - entry.preemption.granted_at < CACHE_LAG
        return recent and not unchecked(entry.pod, self._store)

    def preempt_called(self, entry: PendingPod, seen: Pod, offered: Collection[str]) -> None:
        """The scheduler preempts past a nominated node's victims only if no eviction would open that node.

        If it offered us the node in this cycle, it has merely seen the victims go before we have.
        """
        node, waited = entry.preemption.node, self._now() - entry.preemption.nominated_at > CACHE_LAG
        if (
            waited
            and seen.nominated_node == node
            and node not in offered
            and any(self._terminating(node, seen))
        ):
            entry.evidence.misprobes.add(node, self._now(), surely=True)

    def _awaited_on(self, node: str, entry: PendingPod) -> Awaited | None:
        pod, preemption = entry.pod, entry.preemption
        condemned, terminating = self._condemned(node, entry), any(self._terminating(node, pod))
        if not (condemned or terminating) or node in entry.evidence.misprobes.failed(self._now()):
            return None
        placement = Placement.of(pod, self._settled_view(), self._context.settings)
        prospect = prospect_on(node, placement, condemned)
        if prospect is Prospect.LOST:
            return None
        preemption.move_to(node)
        blocks_preemption = terminating and pod.nominated_node == node
        preemption.nominated_at = min(preemption.nominated_at, self._now()) if blocks_preemption else inf
        if prospect is Prospect.BLOCKED or preemption.restored > MAX_RESTORED:
            return Awaited("")
        begun = terminating or any(victim.victim for victim in condemned)
        return Awaited(node if begun else pod.nominated_node)

    def _condemned(self, node: str, entry: PendingPod) -> list[Pod]:
        """Those of the victims granted on the node whose deletion may be about to show."""
        age = self._now() - entry.preemption.granted_at
        granted = entry.preemption.granted.get(node, ())
        found = (self._store.current(victim.key, victim.uid) for victim in granted)
        running = [pod for pod in found if pod and not pod.terminating]
        # Once it has begun, an eviction can spend long in admission webhooks.
        begun = entry.pod.nominated_node == node and has_foreign_nomination(entry.pod)
        begun = begun or any(pod.victim for pod in running)
        return running if age < CACHE_LAG + (WRITE_TIMEOUT if begun else 0) else []

    def _terminating(self, node: str, preemptor: Pod) -> Iterator[Pod]:
        """As for the scheduler, a pod that terminates for any other reason is nobody's victim."""
        victims = map(self._store.residents(node).get, self._leaving.get(node, ()))
        return (each for each in victims if each and each.spec.priority < preemptor.spec.priority)

    def _recall(self, entry: PendingPod) -> str:
        """A node whose victims may be the pod's, although we have no record: they leave it enough room."""
        pod, store, now = entry.pod, self._store, self._now()
        lost_track = entry.tried_unseen or (entry.preemption.granted and not entry.preemption.node)
        if not (lost_track and pod.spec.may_preempt) or entry.delay(store, self._context.clock.wall()):
            return ""
        since = pod.created_at - CLOCK_SKEW
        nodes = {
            node
            for node in self._leaving
            if any((each.disrupted_at or inf) >= since for each in self._terminating(node, pod))
        }
        nodes -= entry.evidence.misprobes.failed(now)
        for other in self._granted.values() if nodes else ():
            if other is not entry.preemption and now - other.granted_at < CACHE_LAG:
                nodes.difference_update([other.node] if other.node else other.granted)
        if not nodes:
            return ""
        placement, nominees = Placement.of(pod, store, self._context.settings), store.nominees()
        nodes -= placement.unresolvable(list(nodes))
        if unchecked(pod, store):  # we cannot tell whether there is room for two
            nodes = {node for node in nodes if all(each.uid == pod.uid for each in nominees.get(node, ()))}
        else:
            nodes.difference_update(placement.feasible(list(nodes)))  # it needed no victims there
        likeliest = sorted(nodes, key=lambda node: (node != our_node(pod), node in nominees, node))
        fitting = (n for n in likeliest[:MAX_NODES_RECALLED] if prospect_on(n, placement) is Prospect.FITS)
        return next(fitting, "")

    def _pod_changed(self, before: Pod | None, after: Pod | None) -> None:
        if before and before.uid in self._unchosen and (after is None or after.footprint != before.footprint):
            self._unchosen.pop(before.uid)[0].set()
        if before and before.victim:
            file_under(self._leaving, before.node, before.uid, -1)
        if after and after.victim and after.terminating and after.node:
            file_under(self._leaving, after.node, after.uid, 1)
