"""Writes nominations, and wakes pods by changing our annotation, which works on every release."""

import secrets

from extender.controllers.context import Context
from extender.controllers.pending.state import Event, PendingPod, has_foreign_nomination
from extender.controllers.pending.victims import Victims
from extender.kube.errors import KubeError
from extender.model.pod import NOMINATION, Pod
from extender.scheduling.choice import SMALLEST_SAMPLE
from extender.scheduling.placement import fits
from extender.scheduling.scheduler_message import found_no_node


class Nominator:
    def __init__(self, context: Context, victims: Victims) -> None:
        self._context = context
        self._victims = victims

    async def attempt(self, entry: PendingPod, event: Event, node: str, *, nominate: bool = True) -> None:
        """Have the scheduler try the node.

        A nominated node is not scored. So where the scheduler will look at every node, it gets no
        new nomination and makes its own choice.
        """
        pod = entry.pod
        sees_all = entry.evidence.offer.complete or len(self._context.store.nodes) <= SMALLEST_SAMPLE
        its_own = node in (pod.nominated_node, entry.preemption.node)
        nomination = node if nominate and (its_own or not sees_all) else self._standing(entry)
        token = _token(pod, nomination)
        # First, since the scheduler's answer can overtake the API server's.
        entry.step(event, self._context.clock.now(), node, token)
        try:
            await self._context.writes.nominate(pod, token, nomination)
        except KubeError:
            if entry.phase.token == token:
                entry.step(Event.LAPSED, self._context.clock.now())
            raise

    async def nominate(self, pod: Pod, node: str) -> int:
        """Keep room on the node while victims leave it. Returns the pod's new version."""
        return await self._context.writes.nominate(pod, _token(pod, node), node)

    async def settle(self, entry: PendingPod) -> None:
        """For a pod with no attempt under way: restore the nomination that it should have, or clear it."""
        pod, node = entry.pod, self._standing(entry)
        if node and node != pod.nominated_node:
            entry.preemption.restored += found_no_node(pod.scheduling_failure)
            await self.nominate(pod, node)
        elif not node and (pod.nominated_node or NOMINATION in pod.annotations):
            await self._context.writes.nominate(pod, None, "")

    def _standing(self, entry: PendingPod) -> str:
        """The one node that the pod may be nominated to without an attempt, if any."""
        context, node = self._context, entry.pod.nominated_node
        if awaited := self._victims.awaited(entry):
            return awaited.nomination
        if entry.pod.spec.gang and has_foreign_nomination(entry.pod):
            return node  # the scheduler preempts for a gang as a whole, without asking us
        doubted = node in entry.evidence.misfits.failed(context.clock.now())
        return node if node and not doubted and fits(entry.pod, node, context.store, context.settings) else ""


def _token(pod: Pod, node: str) -> str:
    """A nomination that the scheduler made does not become ours by being kept."""
    schedulers = node == pod.nominated_node and has_foreign_nomination(pod)
    return f"{'' if schedulers else node}/{secrets.token_hex(4)}"
