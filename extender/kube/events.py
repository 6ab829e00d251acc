"""Kubernetes Events about pods. They are sent in the background, and dropped rather than delay anything."""

import asyncio
import time
from collections import OrderedDict
from contextlib import suppress
from datetime import UTC, datetime

from extender.controllers.rate_limit import RateLimit
from extender.kube.client import namespaced_path
from extender.kube.errors import KubeError
from extender.kube.writes import Writer
from extender.model.pod import Pod
from extender.util.text import printable

PER_SECOND, BURST, BACKLOG = 20, 100, 5000
REPEAT_AFTER = 600.0
"""The same message about the same pod is recorded again only after this long."""
REMEMBERED = 10_000
MAX_MESSAGE = 1024


class Events:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._queue: asyncio.Queue[tuple[str, dict[str, object]]] = asyncio.Queue(BACKLOG)
        self._recorded: OrderedDict[int, float] = OrderedDict()

    def record(self, pod: Pod, reason: str, message: str, *, warning: bool = False) -> None:
        fingerprint, now = hash((pod.uid, reason, message)), time.monotonic()
        if self._queue.full() or now < self._recorded.get(fingerprint, now):
            return
        self._recorded[fingerprint] = now + REPEAT_AFTER
        self._recorded.move_to_end(fingerprint)
        if len(self._recorded) > REMEMBERED:
            self._recorded.popitem(last=False)
        self._queue.put_nowait((pod.namespace, _event(pod, reason, message, warning)))

    async def run(self) -> None:
        limit = RateLimit(PER_SECOND, BURST)
        while True:
            namespace, event = await self._queue.get()
            await limit.wait()
            with suppress(KubeError):
                await self._writer.send("events", "POST", namespaced_path(namespace, "events"), event)


def _event(pod: Pod, reason: str, message: str, warning: bool) -> dict[str, object]:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {
        "metadata": {"name": f"{pod.name[:200].rstrip('.-')}.{time.time_ns():x}"},
        "involvedObject": {
            "apiVersion": "v1",
            "kind": "Pod",
            "namespace": pod.namespace,
            "name": pod.name,
            "uid": pod.uid,
        },
        "type": "Warning" if warning else "Normal",
        "reason": reason,
        "message": printable(message)[:MAX_MESSAGE],
        "source": {"component": "kube-extender"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
