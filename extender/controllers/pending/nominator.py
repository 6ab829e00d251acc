"""Wakes pods. Changing our annotation does that on every release, and it marks a nomination as ours."""

import secrets

from extender.controllers.context import Context
from extender.controllers.pending.state import Event, PendingPod, has_foreign_nomination
from extender.kube.errors import KubeError
from extender.model.pod import NOMINATION, Pod
from extender.scheduling.choice import SMALLEST_SAMPLE


class Nominator:
    """Never puts a nomination of ours in place of someone else's."""

    def __init__(self, context: Context) -> None:
        self._context = context

    async def attempt(self, entry: PendingPod, event: Event, node: str, *, nominate: bool = True) -> None:
        """Have the scheduler try the node.

        A nominated node is not scored. So where the scheduler will look at every node, it gets no
        nomination and makes its own choice.
        """
        sees_all = entry.evidence.offer.complete or len(self._context.store.nodes) <= SMALLEST_SAMPLE
        keeps = node == entry.pod.nominated_node or node == entry.evidence.evicted_on
        token = _token(entry.pod, node if nominate and (keeps or not sees_all) else "")
        # First, since the scheduler's answer can overtake the API server's.
        entry.step(event, self._context.clock.now(), node, token)
        try:
            await self._write(entry.pod, token)
        except KubeError:
            if entry.phase.token == token:
                entry.step(Event.LAPSED, self._context.clock.now())
            raise

    async def nominate(self, pod: Pod, node: str) -> int:
        """Keep room on the node while victims leave it. Returns the pod's new version."""
        return await self._write(pod, _token(pod, node))

    async def withdraw(self, pod: Pod) -> None:
        if NOMINATION in pod.annotations:
            await self._write(pod, None)

    async def clear(self, pod: Pod) -> None:
        """Even the scheduler's own, which it leaves in place when `preempt` allows no victims."""
        await self._context.writes.nominate(pod, None, "")

    async def _write(self, pod: Pod, token: str | None) -> int:
        node = pod.nominated_node if has_foreign_nomination(pod) else (token or "").partition("/")[0]
        return await self._context.writes.nominate(pod, token, node)


def _token(pod: Pod, node: str) -> str:
    return f"{'' if has_foreign_nomination(pod) else node}/{secrets.token_hex(4)}"
