"""Kubernetes Events about pods. They are sent in the background, and dropped rather than delay anything."""

import asyncio
from contextlib import suppress

from cachetools import TTLCache

from extender.kube.errors import KubeError
from extender.kube.writes import Writes
from extender.model.pod import Pod
from extender.util.clock import Clock
from extender.util.text import printable

BACKLOG = 5000
REPEAT_AFTER = 600.0
"""The same message about the same pod is recorded again only after this long."""
REMEMBERED = 10_000
MAX_MESSAGE = 1024


class Events:
    def __init__(self, writes: Writes, clock: Clock) -> None:
        self._writes = writes
        self._queue: asyncio.Queue[tuple[Pod, str, str, bool]] = asyncio.Queue(BACKLOG)
        self._recorded: TTLCache[int, None] = TTLCache(REMEMBERED, REPEAT_AFTER, clock.now)

    def record(self, pod: Pod, reason: str, message: str, *, warning: bool = False) -> None:
        fingerprint = hash((pod.uid, reason, message))
        if not self._queue.full() and fingerprint not in self._recorded:
            self._recorded[fingerprint] = None
            self._queue.put_nowait((pod, reason, printable(message)[:MAX_MESSAGE], warning))

    async def run(self) -> None:
        while True:
            pod, reason, message, warning = await self._queue.get()
            with suppress(KubeError):
                await self._writes.create_event(pod, reason, message, warning=warning)
