"""Writes nominations. The annotation marks one as ours, and changing it wakes the pod on every release."""

import secrets

from extender.controllers.context import Context
from extender.controllers.pending.state import has_foreign_nomination
from extender.controllers.rate_limit import RateLimit
from extender.kube.client import MERGE_PATCH
from extender.model.pod import NOMINATION, Pod

PER_SECOND, BURST = 50, 100


class Nominator:
    def __init__(self, context: Context) -> None:
        self._writer = context.writer
        self._limit = RateLimit(PER_SECOND, BURST)

    async def nominate(self, pod: Pod, node: str) -> str:
        """Wake the pod and, unless someone else has nominated one, nominate the node. Returns the mark."""
        foreign = has_foreign_nomination(pod)
        token = f"{'' if foreign else node}/{secrets.token_hex(4)}"
        await self._patch(pod, token, {} if foreign else {"nominatedNodeName": node or None})
        return token

    async def withdraw(self, pod: Pod) -> None:
        await self._patch(pod, None, {} if has_foreign_nomination(pod) else {"nominatedNodeName": None})

    async def _patch(self, pod: Pod, token: str | None, status: dict[str, str | None]) -> None:
        # A bound pod would accept this too; the version makes sure that it is still the pending one.
        patch = {
            "metadata": {"resourceVersion": pod.version, "annotations": {NOMINATION: token}},
            "status": status,
        }
        try:
            await self._writer.patch_pod("waiting", pod, patch, MERGE_PATCH, "status")
        finally:
            await self._limit.wait()
