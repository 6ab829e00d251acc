"""Keeps one kind of the cluster equal to the API server's: list, watch, resume, relist."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

import aiohttp

from extender.cluster.store import Cluster
from extender.kube.client import Api
from extender.kube.errors import ApiError, Expired, KubeError, NotFound, Unreachable, api_error
from extender.kube.freshness import PROBE_SECONDS, STALE_AFTER, WATCH_SECONDS, Freshness
from extender.kube.listing import RawHead, pages, read_record, report_unreadable, selection
from extender.model.kinds import Kind, Record
from extender.model.pod import Pod
from extender.model.shape import Shape
from extender.runtime import metrics
from extender.util.codec import Raw, decode, read_shape
from extender.util.errors import BadInput
from extender.util.pacing import paced

log = logging.getLogger(__name__)

FIRST_BACKOFF, MAX_BACKOFF = 0.1, 3.0
"""Short, because nothing is scheduled while we are stale: at most one request a kind every 1.5 s."""
MAX_RETRY_AFTER = 30.0
ABSENT_POLL = 2.0
"""How often to look for a custom resource that is not installed."""
APPLY_AT_ONCE = 500
"""A relist with more changes than this is applied in turns, during which the cache is not ready."""


class _RawEvent(Shape):
    type: str
    object: Raw


@dataclass
class _Position:
    path: str
    version: str
    missed_event: bool = False


class Informer:
    def __init__(
        self, api: Api, kind: Kind, cluster: Cluster, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._api = api
        self._kind = kind
        self._cluster = cluster
        self._clock = clock
        self._position: _Position | None = None
        self._complaint = ""
        self.freshness = Freshness(clock)

    async def run(self) -> None:
        backoff = FIRST_BACKOFF
        while True:
            try:
                self._position = self._position or await self._list()
                if self._position:
                    await self._watch(self._position)
                else:
                    self.freshness.watch_opened(0)  # of an absent kind, the list is all there is to know
                self._recovered()
                backoff = FIRST_BACKOFF
                if not self._position:
                    await asyncio.sleep(ABSENT_POLL)
            except KubeError as error:
                self._failed(error)
                asked = min(error.retry_after, MAX_RETRY_AFTER) if isinstance(error, ApiError) else 0
                await asyncio.sleep(max(asked, backoff * random.uniform(0.5, 1)))
                backoff = min(backoff * 2, MAX_BACKOFF)

    def _recovered(self) -> None:
        self.freshness.watch_completed()
        if self._complaint:
            log.info("watching %s again", self._kind.plural)
            self._complaint = ""

    def _failed(self, error: KubeError) -> None:
        self.freshness.failed()
        metrics.WATCH_ERRORS.labels(self._kind.name).inc()
        if str(error) != self._complaint:
            self._complaint = str(error)
            phase = "watching" if self._position else "listing"
            level = logging.INFO if isinstance(error, Expired) else logging.WARNING
            log.log(level, "%s %s: %s", phase, self._kind.plural, error)
        if isinstance(error, Expired | NotFound):
            self._position = None

    async def _list(self) -> _Position | None:
        started, position = self._clock(), None
        unseen = dict(self._cluster.table(self._kind))
        changed: list[Record] = []
        async for page in pages(self._api, self._kind):
            if position is None and self.freshness.synced:
                metrics.RELISTS.labels(self._kind.name).inc()
            position = _Position(page.path, page.version)
            async for item in paced(page.items):
                if record := self._if_changed(item, unseen):
                    changed.append(record)
        await self._apply(changed, list(unseen))
        self.freshness.listed(as_of=started)
        return position

    def _if_changed(self, item: Raw, unseen: dict[str, Record]) -> Record | None:
        known = None
        if unseen:
            try:
                identity = decode(item, RawHead).metadata
            except BadInput:
                return read_record(self._kind, item)
            known = unseen.pop(identity.key, None)
            if isinstance(known, Pod) and (known.uid, known.version) == (
                identity.uid,
                identity.resource_version,
            ):
                return None
        record = read_record(self._kind, item)
        if known and record is None and self._kind.optional:
            unseen[known.key] = known
        return None if record == known else record

    async def _apply(self, changed: list[Record], gone: list[str]) -> None:
        def apply(change: Record | str) -> None:
            if isinstance(change, str):
                self._cluster.delete(self._kind, change)
            else:
                self._cluster.put(change)

        changes: list[Record | str] = [*gone, *changed]
        if len(changes) <= APPLY_AT_ONCE:
            for change in changes:
                apply(change)
            return
        self.freshness.synced = False
        async for change in paced(changes):
            apply(change)

    async def _watch(self, position: _Position) -> None:
        seconds = PROBE_SECONDS if self.freshness.in_doubt else WATCH_SECONDS
        params = {
            **selection(self._kind),
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": position.version,
            "timeoutSeconds": seconds,
        }
        opened = self._clock()
        async with self._api.stream(position.path, params, silence=seconds + STALE_AFTER) as body:
            self.freshness.watch_opened(seconds)
            async for lines in _lines(body):
                async for line in paced(lines):
                    self._handle(line, position)
                self.freshness.heard()
        if position.missed_event:
            raise Expired(410, "an event was unreadable, so only a new list can tell what changed")
        # The server also ends a watch early, and cleanly, when it shuts down or we fall behind.
        if self._clock() - opened < seconds * 0.9:
            raise Unreachable("the API server ended the watch early")

    def _handle(self, line: bytes, position: _Position) -> None:
        document = None
        try:
            event = decode(line, _RawEvent)
            action, document = event.type, event.object
            if action == "ERROR":
                status = decode(document, dict[str, Any])
                raise api_error(f"watch {position.path}", read_shape(status.get("code") or 500, int), status)
            identity = decode(document, RawHead).metadata
        except BadInput as error:
            report_unreadable(self._kind, document, error)
            position.missed_event = True
            return
        if action == "DELETED":
            self._cluster.delete(self._kind, identity.key)
        elif action != "BOOKMARK" and (record := read_record(self._kind, document)):
            self._cluster.put(record)
        elif action != "BOOKMARK" and self._kind.optional:
            self._cluster.delete(self._kind, identity.key)  # no pod is given a flavor's outdated version
        position.version = identity.resource_version or position.version


async def _lines(body: aiohttp.StreamReader) -> AsyncIterator[list[bytes]]:
    """Whole lines of any length, as they arrive."""
    partial = b""
    async for chunk in body.iter_any():
        *lines, partial = (partial + chunk).split(b"\n")
        yield [line for line in lines if line.strip()]
    if partial.strip():
        raise Unreachable("the watch ended in the middle of an event")
