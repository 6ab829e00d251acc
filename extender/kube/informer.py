"""Keeps one kind of the cluster equal to the API server's: list, watch, resume, relist."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any

import aiohttp

from extender.cluster.store import Store
from extender.kube.client import Api
from extender.kube.errors import Expired, Forbidden, KubeError, NotFound, Unreachable, api_error
from extender.kube.freshness import PROBE_SECONDS, STALE_AFTER, WATCH_SECONDS, Freshness
from extender.kube.listing import RawHead, pages, read_record, report_unreadable, selection
from extender.model.kinds import AnyKind, Record
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.model.shape import Shape
from extender.runtime import metrics
from extender.util.codec import Raw, decode, read_shape
from extender.util.errors import BadInput
from extender.util.pacing import paced
from extender.util.workqueue import MAX_ASKED, Backoff

log = logging.getLogger(__name__)

BACKOFF = Backoff(longest=3.0)
"""Short, because nothing is scheduled while we are stale: at most one request a kind every 1.5 s."""
ABSENT_POLL = 2.0
"""How often to look for a custom resource that is not installed."""
DISPENSABLE_POLL = 10.0
"""The same for a kind that we can do without, and may not list or the cluster does not serve."""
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
        self, api: Api, kind: AnyKind, store: Store, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._api = api
        self._kind = kind
        self._store = store
        self._clock = clock
        self._position: _Position | None = None
        self._complaint = ""
        self.freshness = Freshness(clock)
        self.tried = asyncio.Event()
        """The first list has ended, whether or not it succeeded."""
        self.forbidden = False
        self._report()

    async def run(self) -> None:
        failures = 0
        while True:
            try:
                self._position = self._position or await self._list()
                self._report()
                self.tried.set()
                if self._position:
                    await self._watch(self._position)
                else:
                    self.freshness.watch_opened(0)  # of an absent kind, the list is all there is to know
                self._recovered()
                failures = 0
                if not self._position:
                    await asyncio.sleep(DISPENSABLE_POLL if self._kind.dispensable else ABSENT_POLL)
            except KubeError as error:
                self.forbidden = self._kind.dispensable and isinstance(error, Forbidden)
                self._failed(error)
                self._report()
                self.tried.set()
                if self.forbidden:
                    await asyncio.sleep(DISPENSABLE_POLL)
                failures += 1
                jittered = BACKOFF.delay(failures) * random.uniform(0.5, 1)
                await asyncio.sleep(max(jittered, min(error.retry_after, MAX_ASKED)))

    def _report(self) -> None:
        if self._kind.dispensable:
            self._store.set_read(self._kind, self.freshness.fresh and not self.forbidden)

    def _recovered(self) -> None:
        self.freshness.watch_completed()
        self.forbidden = False
        self._report()
        if self._complaint:
            log.info("watching %s again", self._kind.plural)
            self._complaint = ""

    def _failed(self, error: KubeError) -> None:
        self.freshness.failed()
        if self.forbidden:
            return  # an older role, of which the owner of all the informers warns once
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
        unseen = dict(self._store.table(self._kind))
        changed: list[Record] = []
        async for page in pages(self._api, self._kind):
            self.freshness.page_read()
            if position is None and self.freshness.synced:
                metrics.RELISTS.labels(self._kind.name).inc()
            position = _Position(page.path, page.version)
            async for item in paced(page.items):
                if record := self._if_changed(item, unseen):
                    changed.append(record)
        await self._apply(changed, list(unseen), parse_integer(position.version) if position else None)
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

    async def _apply(self, changed: list[Record], gone: list[str], version: int | None) -> None:
        def apply(change: Record | str) -> None:
            if isinstance(change, str):
                self._store.delete(self._kind, change, version)
            else:
                self._store.put(change, version)

        changes: list[Record | str] = [*gone, *changed]
        self._store.begin_relist(self._kind, version or 0)
        if len(changes) <= APPLY_AT_ONCE:
            for change in changes:
                apply(change)
        else:
            self.freshness.synced = False
            self._report()
            async for change in paced(changes):
                apply(change)
        self._store.observe(self._kind, version or 0)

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
                if not position.missed_event:
                    self._store.observe(self._kind, parse_integer(position.version) or 0)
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
        version = parse_integer(identity.resource_version)
        if action == "DELETED":
            self._store.delete(self._kind, identity.key, version)
        elif action != "BOOKMARK" and not self._store.is_ahead_of(self._kind, identity.key, version):
            if record := read_record(self._kind, document):
                self._store.put(record, version)
            elif self._kind.optional:
                self._store.delete(self._kind, identity.key, version)  # no pod is given an outdated flavor
        position.version = identity.resource_version or position.version


async def _lines(body: aiohttp.StreamReader) -> AsyncIterator[list[bytes]]:
    """Whole lines of any length, as they arrive."""
    partial = b""
    async for chunk in body.iter_any():
        *lines, partial = (partial + chunk).split(b"\n")
        yield [line for line in lines if line.strip()]
    if partial.strip():
        raise Unreachable("the watch ended in the middle of an event")
