"""Keeps one kind of the cluster equal to the API server's: list, watch, resume, relist."""

import asyncio
import logging
import math
import random
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import aiohttp

from extender.cluster.store import Store
from extender.kube.client import Api
from extender.kube.errors import Expired, Forbidden, KubeError, NotFound, Unreachable, api_error
from extender.kube.freshness import IDLE_WATCH_SECONDS, PROBE_SECONDS, STALE_AFTER, WATCH_SECONDS, Freshness
from extender.kube.listing import RawHead, pages, read_record, report_unreadable, selection
from extender.model.kinds import DEVICES, MUST_BE_FRESH, AnyKind, Record
from extender.model.pod import Pod
from extender.model.quantity import parse_integer
from extender.model.shape import Shape
from extender.util import metrics
from extender.util.codec import Raw, decode, read_shape
from extender.util.errors import BadInput
from extender.util.pacing import paced
from extender.util.workqueue import MAX_ASKED, Backoff

log = logging.getLogger(__name__)

BACKOFF = Backoff(longest=3.0)
"""Short, because nothing is scheduled while we are stale: at most one request a kind every 1.5 s."""
FIRST_ABSENT_POLL = 2.0
"""A missing ResourceFlavor definition is often about to be installed. Each later wait is twice as long."""
IN_USE_SECONDS = 15.0
"""Watches stay short for this long after a use. It outlasts the scheduler's longest backoff, 10 s."""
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
    """`on_failure` is called when a list or a watch fails."""

    def __init__(
        self,
        api: Api,
        kind: AnyKind,
        store: Store,
        *,
        may_idle: bool = False,
        on_failure: Callable[[], None] = lambda: None,
    ) -> None:
        self._api = api
        self._kind = kind
        self._store = store
        self._on_failure = on_failure
        self._position: _Position | None = None
        self._complaint = ""
        self._started_at = time.monotonic()
        self._in_use_until = -math.inf if may_idle else math.inf
        self._idle_wait: asyncio.Timeout | None = None
        self.freshness = Freshness(time.monotonic)
        self.established = False
        """The kind has been listed and a watch has opened, or the cluster does not serve it."""
        self.forbidden = False
        self._report()

    def note_use(self) -> None:
        """An idle watch may have been silent for a minute, so a probe replaces it at once."""
        self._in_use_until = max(self._in_use_until, time.monotonic() + IN_USE_SECONDS)
        wait, self._idle_wait = self._idle_wait, None
        if wait and not wait.expired():
            self.freshness.failed()
            wait.reschedule(0)

    async def run(self) -> None:
        failures = 0
        while True:
            try:
                self._position = self._position or await self._list()
                self._report()
                await (self._follow(self._position) if self._position else self._wait_while_absent())
                failures = 0
            except KubeError as error:
                self._failed(error)
                failures += 1
                jittered = BACKOFF.delay(failures) * random.uniform(0.5, 1)
                await asyncio.sleep(max(jittered, min(error.retry_after, MAX_ASKED)))

    async def _follow(self, position: _Position) -> None:
        seconds = self._next_watch_seconds()
        if seconds <= WATCH_SECONDS:
            await self._watch(position, seconds)
            return
        opened = time.monotonic()
        try:
            async with self._until_used() as wait:
                # Until the server answers, it gets no more time than for a short watch.
                wait.reschedule(asyncio.get_running_loop().time() + WATCH_SECONDS + STALE_AFTER)
                await self._watch(position, seconds)
        except Unreachable:
            if time.monotonic() - opened < WATCH_SECONDS:
                raise
            self.freshness.failed()  # load balancers cut quiet connections; the probe tells if it was more

    async def _wait_while_absent(self) -> None:
        """Of a kind that the cluster does not serve, the list is all there is to know."""
        self._opened(0)
        self._recovered()
        seconds: float = self._next_watch_seconds()
        if not self._kind.dispensable:
            seconds = min(seconds, max(FIRST_ABSENT_POLL, time.monotonic() - self._started_at))
        self._opened(seconds)
        async with self._until_used() if seconds > WATCH_SECONDS else nullcontext():
            await asyncio.sleep(seconds)

    def _next_watch_seconds(self) -> int:
        if self.freshness.in_doubt:
            return PROBE_SECONDS
        if time.monotonic() < self._in_use_until:
            return WATCH_SECONDS
        return IDLE_WATCH_SECONDS * (2 if self._kind in DEVICES else 1)

    @asynccontextmanager
    async def _until_used(self) -> AsyncIterator[asyncio.Timeout]:
        try:
            async with asyncio.timeout(None) as self._idle_wait:
                yield self._idle_wait
        except TimeoutError:
            self.freshness.failed()
        finally:
            self._idle_wait = None

    def _report(self) -> None:
        if self._kind.dispensable and self._kind not in MUST_BE_FRESH:
            self._store.set_read(self._kind, self.freshness.fresh)

    def _opened(self, seconds: float) -> None:
        self.freshness.watch_opened(seconds)
        self.established, self.forbidden = True, False
        if self._idle_wait and not self._idle_wait.expired():
            self._idle_wait.reschedule(None)

    def _recovered(self) -> None:
        self.freshness.watch_completed()
        self._report()
        if self._complaint:
            log.info("watching %s again", self._kind.plural)
            self._complaint = ""

    def _failed(self, error: KubeError) -> None:
        self.freshness.failed()
        self.forbidden |= isinstance(error, Forbidden)
        self._report()
        self._on_failure()
        metrics.WATCH_ERRORS.labels(self._kind.name).inc()
        if str(error) != self._complaint:
            self._complaint = str(error)
            phase = "watching" if self._position else "listing"
            level = logging.INFO if isinstance(error, Expired) else logging.WARNING
            log.log(level, "%s %s: %s", phase, self._kind.plural, error)
        if isinstance(error, Expired | NotFound):
            self._position = None

    async def _list(self) -> _Position | None:
        started, position = time.monotonic(), None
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
            listed = identity.uid, identity.resource_version
            if isinstance(known, Pod) and (known.uid, known.version) == listed:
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

    async def _watch(self, position: _Position, seconds: int) -> None:
        params = {
            **selection(self._kind),
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": position.version,
            "timeoutSeconds": seconds,
        }
        opened = time.monotonic()
        async with self._api.stream(position.path, params, silence=seconds + STALE_AFTER) as body:
            self._opened(seconds)
            async for lines in _lines(body):
                async for line in paced(lines):
                    self._handle(line, position)
                self.freshness.heard()
                if not position.missed_event:
                    self._store.observe(self._kind, parse_integer(position.version) or 0)
        if position.missed_event:
            raise Expired(410, "an event was unreadable, so only a new list can tell what changed")
        # The server also ends a watch early, and cleanly, when it shuts down or we fall behind.
        if time.monotonic() - opened < seconds * 0.9:
            raise Unreachable("the API server ended the watch early")
        self._recovered()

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
